package mixed

import (
	"errors"
	"slices"

	"github.com/throttle/throttle"
)

// A reason is a kind of refusal.
type reason struct {
	err  error
	name string // in the Throttle-Reason header
	// founded reports whether the record has grounds to end the wait for this reason.
	founded func(*record, wait) bool
}

var reasons []*reason

// newReason tells the judge of a kind of refusal. Any other is a fault.
func newReason(err error, name string, founded func(*record, wait) bool) *reason {
	r := &reason{err, name, founded}
	reasons = append(reasons, r)
	return r
}

func reasonNamed(name string) *reason {
	return findReason(func(r *reason) bool { return r.name == name })
}

func reasonOf(err error) *reason {
	return findReason(func(r *reason) bool { return errors.Is(err, r.err) })
}

func findReason(match func(*reason) bool) *reason {
	if i := slices.IndexFunc(reasons, match); i >= 0 {
		return reasons[i]
	}
	return nil
}

func (c *call) refusedFor(err error) bool {
	return c.refusal != nil && c.refusal.reason != nil && errors.Is(c.refusal.reason.err, err)
}

var unfoundedRefusal = newCheck(doNoHarm, "refused for no reason", func(j *judge) {
	for _, c := range j.calls {
		if c.refusal != nil {
			j.expect(j.founded(c) || j.refusedWithItsJob(c), c, c.to, "no rule, pause or recent throttle accounts for that")
		}
	}
})

// founded reports whether the record has grounds for the refusal of c.
func (r *record) founded(c *call) bool {
	why := c.refusal.reason
	return why != nil && why.founded(r, c.lastWait())
}

// A wait that was stated for one route may be taken to bind others, but not for long without a new test.
var staleRefusal = newCheck(doNoHarm, "refused for another route's old throttle", func(j *judge) {
	all := j.attempts()
	for _, c := range j.calls {
		w := c.lastWait()
		stated := func(a *attempt) bool { return a.host == w.host && span{a.to, a.to + a.wait}.has(w.to) }
		concerns := func(a *attempt) bool { return stated(a) && (a.route == w.route || w.to < a.to+memory) }
		justRefused := func(a *attempt) bool {
			return a.route == w.route && !a.healthy() && span{a.to, a.to + memory}.has(w.to)
		}
		if slices.ContainsFunc(all, stated) && !slices.ContainsFunc(all, concerns) && !slices.ContainsFunc(all, justRefused) {
			j.expect(!c.refusedFor(throttle.ErrWaitTooLong) || j.ruledOut(w), c, c.to, "no call like it was throttled")
		}
	}
})

var _ = newReason(throttle.ErrWaitTooLong, "wait_too_long", func(r *record, w wait) bool {
	return r.ruledOut(w) || troubled(r.attempts(), w)
})

// ruledOut reports whether the user's own rules and pauses can account for a wait that is too long.
func (r *record) ruledOut(w wait) bool {
	all := r.attempts()
	lately := span{w.to - r.lag(), w.to}
	if r.held(w, paused) || r.held(w.atLongest(), forbiddenHours) {
		return true
	}
	if r.standsInLine(w.call) {
		return true
	}
	if r.storeWasDown(w) {
		return true // a process then keeps to its share
	}
	if r.leavesHeadroom(wait{w.call, w.route, lately}) || r.reportedSpent(w) {
		return true
	}
	shares := r.sharesOf(w)
	short := slices.ContainsFunc(shares, func(s share) bool { return !s.hasRoom(w.call, all, lately.from) || !s.hasRoom(w.call, all, lately.to) })
	behindOthers := slices.ContainsFunc(r.waits(), func(other wait) bool {
		return other.call != w.call && other.overlaps(lately) && drawsOn(shares, other.call, other.route)
	})
	return short || behindOthers
}

var _ = newReason(throttle.ErrQueueFull, "queue_full", func(r *record, w wait) bool {
	return slices.ContainsFunc(r.timesOfDrop(w), func(t instant) bool { return r.waitingBeside(w, t) >= r.maxQueue })
})

// timesOfDrop returns when the call may have been dropped from its queue. That can be well
// before it ends: a job then books its time in the store, and a call that chooses waits
// on for its other ways.
func (r *record) timesOfDrop(w wait) []instant {
	var times []instant
	if w.call.entrance.chooses { // the user hears nothing of one way's refusal
		for _, other := range r.everyWait() {
			times = append(times, other.from)
		}
	}
	for _, drop := range r.drops {
		if drop.host == w.host {
			times = append(times, drop.at)
		}
	}
	return slices.DeleteFunc(times, func(t instant) bool { return !w.touches(t) })
}

// waitingBeside returns how many other calls were in the same queue at t, if only for that instant.
func (r *record) waitingBeside(w wait, t instant) int {
	waiting := map[*call]bool{}
	for _, other := range r.everyWait() {
		samePool := other.call.entrance == w.call.entrance && w.call.entrance.isPool() // which has one line for all hosts
		sameQueue := other.call.process == w.call.process && (other.host == w.host || samePool)
		if sameQueue && other.call != w.call && other.touches(t) {
			waiting[other.call] = true
		}
	}
	return len(waiting)
}

var _ = newReason(throttle.ErrThrottled, "throttled", func(_ *record, w wait) bool {
	return slices.ContainsFunc(w.call.attempts, func(a *attempt) bool { return a.throttled() || a.answer == unavailable })
})

var _ = newReason(throttle.ErrNotInPlan, "not_in_plan", func(r *record, w wait) bool {
	// A call that could go only in forbidden hours may be refused before they begin.
	return r.held(w, forbidden) || r.held(w.atLongest(), forbiddenHours)
})
