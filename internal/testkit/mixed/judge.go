package mixed

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// The promises.
const (
	stayInside   = "Stay inside"
	wasteNothing = "Waste nothing"
	loseNothing  = "Lose nothing"
	neverTwice   = "Never twice"
	noSecrets    = "No secrets"
	doNoHarm     = "Do no harm"
)

var promises = []string{stayInside, wasteNothing, loseNothing, neverTwice, noSecrets, doNoHarm}

// A check is one thing that a promise implies. It is named after the fault that it finds.
type check struct {
	promise, name string
	run           func(*judge)
}

var checks []*check

// newCheck has every record judged by run, which calls expect for each case that it meets.
func newCheck(promise, name string, run func(*judge)) *check {
	c := &check{promise, name, run}
	checks = append(checks, c)
	slices.SortStableFunc(checks, func(a, b *check) int { return slices.Index(promises, a.promise) - slices.Index(promises, b.promise) })
	return c
}

// A judge applies one check to one record.
type judge struct {
	*record
	check  *check
	cases  int
	faults []fault
}

type fault struct {
	at   instant
	call *call // nil if it concerns none
	text string
}

func (c *check) judge(r *record) *judge {
	j := &judge{record: r, check: c}
	c.run(j)
	return j
}

// expect judges one case, which concerns the call at the given time, unless it is excused.
func (j *judge) expect(ok bool, c *call, at instant, format string, args ...any) {
	if slices.ContainsFunc(j.excuses, func(e excuse) bool { return e.check == j.check && e.has(at) }) {
		return
	}
	j.cases++
	if !ok {
		j.faults = append(j.faults, fault{at, c, fmt.Sprintf(format, args...)})
	}
}

// attempts returns those of all the calls, in the order of their arrival.
func (r *record) attempts() []*attempt {
	var all []*attempt
	for _, c := range r.calls {
		all = append(all, c.attempts...)
	}
	slices.SortStableFunc(all, func(a, b *attempt) int { return cmp.Compare(a.service.from, b.service.from) })
	return all
}

// everyWait returns those of all the calls.
func (r *record) everyWait() []wait {
	var all []wait
	for _, c := range r.calls {
		all = append(all, c.waits()...)
	}
	return all
}

// waits returns those of all the calls, but for the ones that took no time.
func (r *record) waits() []wait {
	return slices.DeleteFunc(r.everyWait(), func(w wait) bool { return w.length() == 0 })
}

// lag returns how long the Transport may take to act on something.
func (r *record) lag() time.Duration {
	if r.shared {
		return 7 * time.Second // a place in the store's line lasts 5 s, and a slot's lease 6 s
	}
	return 500 * time.Millisecond // a leaky bucket adds up to 300 ms for jitter
}

// held reports whether a hold of one of the kinds may have covered the wait.
func (r *record) held(w wait, kinds ...holdKind) bool {
	return slices.ContainsFunc(r.holds, func(h hold) bool {
		atMost := span{h.from - r.lag(), h.to + r.lag()}
		return slices.Contains(kinds, h.kind) && h.covers(w.call, w.route) && atMost.overlaps(w.span)
	})
}
