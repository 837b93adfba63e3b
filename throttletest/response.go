package throttletest

import (
	"cmp"
	"net/http"
	"strconv"
	"time"
)

// A Responder writes a response in a provider's own shape. It may read the
// request's body, and is called from many goroutines.
type Responder func(http.ResponseWriter, *http.Request, Verdict)

// A Verdict is what the provider decided about one call.
type Verdict struct {
	// Arrived is when the call was counted, on the provider's clock.
	Arrived time.Time
	// Wait is how long a refused call should stay away, and zero for an accepted one.
	// For a [Fault] that names no wait, it is a second.
	Wait time.Duration
	// RefusedBy is the limit that refused the call: of several, the one with the
	// longest wait. It is zero for an accepted call and for a [Fault].
	RefusedBy Quota
	// Quotas has the limits that apply to the call, in the order of Config.Limits.
	Quotas []Quota

	fault *Fault // the one that refused the call, if any
}

// A Quota is the state of one limit for one key, just after a call.
type Quota struct {
	// Name is the limit's name, and Key what its Key function returned.
	Name, Key string
	// Size is the most units that can be left: a window's n, a bucket's burst.
	Size int
	// Remaining is the units left.
	Remaining int
	// Window is how long the limit takes to grant Size units.
	Window time.Duration
	// More is when Remaining next rises, and Reset when all units will be back,
	// on the provider's clock.
	More, Reset time.Time
}

// RetryAfter returns Wait as the value of a Retry-After header: whole seconds,
// rounded up.
func (v Verdict) RetryAfter() string {
	return strconv.FormatInt(seconds(v.Wait), 10)
}

func (c *Config) respond(w http.ResponseWriter, r *http.Request, v Verdict) {
	h := w.Header()
	h.Set("Date", time.Now().Add(c.ClockSkew).UTC().Format(http.TimeFormat))
	if c.Headers != nil && len(v.Quotas) > 0 {
		c.Headers(h, v)
	}
	switch {
	case v.Wait == 0 && c.Accept != nil:
		c.Accept(w, r, v)
	case v.Wait == 0:
		w.WriteHeader(http.StatusOK)
	case c.Refuse != nil:
		c.Refuse(w, r, v)
	default:
		status, named := http.StatusTooManyRequests, !c.NoRetryAfter
		if v.fault != nil {
			status, named = cmp.Or(v.fault.status, status), v.fault.wait > 0
		}
		if named {
			h.Set("Retry-After", v.RetryAfter())
		}
		w.WriteHeader(status)
	}
}
