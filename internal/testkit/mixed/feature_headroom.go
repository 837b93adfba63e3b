package mixed

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/throttle/throttle"
)

// The user leaves a share of every reported quota to other programs.
var _ = newFeature("headroom", 0.1, func(w *world, _ dice) {
	w.headroom = 0.1
	w.onConfig(func(cfg *throttle.Config) {
		for i := range cfg.Destinations {
			cfg.Destinations[i].Headroom = w.headroom
		}
	})
})

// A report is what an answer's headers say of one quota.
type report struct {
	size, left int
	reset      instant // zero if they name none
}

// readReports returns those in a header that throttletest has just written.
func (w *world) readReports(h http.Header) []report {
	var reports []report
	if size := h.Get("X-RateLimit-Limit"); size != "" {
		r := report{size: number(size), left: number(h.Get("X-RateLimit-Remaining"))}
		if reset := h.Get("X-RateLimit-Reset"); reset != "" {
			r.reset = time.Unix(int64(number(reset)), 0).Sub(w.start)
		}
		reports = append(reports, r)
	}
	for i, policy := range h.Values("RateLimit-Policy") {
		var r report
		var name string
		var window, seconds int
		_, err := fmt.Sscanf(policy+" "+h.Values("RateLimit")[i], "%q;q=%d;w=%d %q;r=%d;t=%d", &name, &r.size, &window, &name, &r.left, &seconds)
		w.must(err)
		r.reset = w.now() + time.Duration(seconds)*time.Second
		reports = append(reports, r)
	}
	return reports
}

func number(text string) int {
	n, err := strconv.Atoi(text)
	if err != nil {
		panic(err) // the provider is ours
	}
	return n
}

// leavesHeadroom reports whether, during the wait, the process had been told that the call
// would eat into the headroom.
func (r *record) leavesHeadroom(w wait) bool {
	if r.headroom == 0 {
		return false
	}
	shares := r.sharesOf(w)
	alike := r.reportingTo(w)
	flying := 0
	for _, a := range alike {
		if a.overlaps(w.span) {
			flying++
		}
	}
	return slices.ContainsFunc(alike, func(a *attempt) bool {
		return slices.ContainsFunc(a.reports, func(told report) bool {
			kept := max(1, int(r.headroom*float64(told.size)))
			return told.left-flying <= kept && w.overlaps(told.current(a, shares))
		})
	})
}

// reportedSpent reports whether, at the end of the wait, the process had been told that a
// quota had nothing left, and no call had been sent since. It may be one that no rule states.
func (r *record) reportedSpent(w wait) bool {
	shares, alike := r.sharesOf(w), r.reportingTo(w)
	return slices.ContainsFunc(alike, func(a *attempt) bool {
		spent := slices.ContainsFunc(a.reports, func(told report) bool { return told.left == 0 && told.current(a, shares).has(w.to) })
		tested := slices.ContainsFunc(alike, func(later *attempt) bool { return later != a && span{a.to, w.to}.has(later.from) })
		return spent && !tested
	})
}

// reportingTo returns the attempts whose answers tell the waiting call's process of its quotas.
func (r *record) reportingTo(w wait) []*attempt {
	shares := r.sharesOf(w)
	return slices.DeleteFunc(r.attempts(), func(a *attempt) bool {
		sameQuota := a.route == w.route && len(shares) == 0 || drawsOn(shares, a.call, a.route)
		return a.call.process != w.call.process || !sameQuota
	})
}

// current returns the time for which the report in a's answer may be believed.
func (told report) current(a *attempt, shares []share) span {
	if told.reset != 0 {
		return span{a.to, told.reset + a.length()} // counted from the answer, it is later by the way back
	}
	// With no reset it lasts a second. Under a rule of that size it lasts until
	// that is full again, but one period at most.
	lasts := time.Second
	for _, s := range shares {
		if s.size == told.size {
			lasts = max(lasts, s.period*time.Duration(min(s.size, s.n))/time.Duration(s.n))
		}
	}
	return span{a.to, a.to + lasts}
}
