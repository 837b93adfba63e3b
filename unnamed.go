package throttle

import (
	"fmt"
	"slices"

	"github.com/throttle/throttle/internal/keyhash"
	"github.com/throttle/throttle/internal/unnamed"
	"github.com/throttle/throttle/store"
)

// describeUnnamed returns what the rules with default names are recognised by.
// Stores keep these hashes, so they must be the same in every release.
func describeUnnamed(rules []Rule) (described []store.Rule) {
	for _, r := range rules {
		position, ok := unnamed.Parse(r.Name)
		onAnotherPlan := slices.ContainsFunc(described, func(other store.Rule) bool { return other.Position == position })
		if !ok || !r.limits() || onAnotherPlan {
			continue
		}
		counts := keyhash.Stable(0, fmt.Sprintf("%t %q %q", position < 0, r.Unit, r.Per))
		hash := func(format string, values ...any) uint32 {
			return uint32(keyhash.Stable(counts, fmt.Sprintf(format, values...)))
		}
		hours := r.During.span
		described = append(described, store.Rule{
			Calls:    hash("%q %t %d %d", slices.Sorted(slices.Values(r.Match)), r.When != nil, hours.From, hours.To),
			Period:   hash("%d", r.Limit.Period()),
			Limit:    hash("%d %d", r.Limit.Period(), r.Limit.Size()),
			Position: position, Number: position,
		})
	}
	return described
}
