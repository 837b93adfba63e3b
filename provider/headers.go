package provider

import (
	"strconv"
	"strings"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/retryafter"
)

// headerItem returns what follows prefix in one item of a response's header, in
// which commas or semicolons part the items.
func headerItem(r *throttle.Reply, header, prefix string) string {
	for item := range strings.FieldsFuncSeq(r.Header.Get(header), func(c rune) bool { return c == ',' || c == ';' }) {
		if value, ok := strings.CutPrefix(strings.TrimSpace(item), prefix); ok {
			return value
		}
	}
	return ""
}

// countIn reads a whole number that a budget could hold.
func countIn(text string) (int64, bool) {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil || n < 0 || n > budget.MaxUnits {
		return 0, false
	}
	return n, true
}

// rollingQuota reports on a sliding window. Its units return at unknown moments, so
// they are taken to return steadily, and no call waits for all of them.
func rollingQuota(rule string, limit, remaining int64, window time.Duration) throttle.Quota {
	return throttle.Quota{Rule: rule, Quota: retryafter.Quota{Name: rule, Limit: limit, Remaining: max(0, remaining), Window: window, Refills: true}}
}
