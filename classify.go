package throttle

import (
	"net/http"
	"time"

	"github.com/throttle/throttle/retryafter"
)

// Classify is the default classifier, whose verdict others can amend. A 429 is
// Throttled, and a 503 with Retry-After is Unavailable. It reads the wait and
// the quotas from the headers, and never the body.
func Classify(r *Reply) (v Verdict) {
	if r.StatusCode == http.StatusTooManyRequests {
		v.Kind = Throttled
	}
	if len(r.Header) == 0 {
		return v
	}
	if _, ok := r.Header["Retry-After"]; ok && r.StatusCode == http.StatusServiceUnavailable {
		v.Kind = Unavailable
	}
	if r.StatusCode >= 400 {
		v.Wait, _ = retryafter.Parse(r.Header, time.Now())
	}
	if !retryafter.HasQuotas(r.Header) { // which spares most responses a look at the clock
		return v
	}
	for _, quota := range retryafter.Quotas(r.Header, time.Now()) {
		v.Quotas = append(v.Quotas, Quota{Quota: quota})
	}
	return v
}
