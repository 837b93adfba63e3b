package ledger

import (
	"slices"
	"time"

	"github.com/throttle/throttle/store"
)

// A mark is a pause, or a lift of pauses. Nothing lists the paused budgets, so a
// lift is only noted, and each pause is checked against those that came after it.
type mark struct {
	group store.Group
	lifts int64 // how many there had been by then
	until instant
}

// pauseLeft returns how long a budget is still paused for.
func (x *exchange) pauseLeft(b *sharedBudget) time.Duration {
	lifted := func(lift mark) bool { return lift.lifts > b.pause.lifts && lift.group.Includes(b.pause.group) }
	if b.pause.until <= x.now || slices.ContainsFunc(x.dest.lifts, lifted) {
		return 0
	}
	return b.pause.until - x.now
}

// pause pauses a budget for u.To, unless it is paused for longer. That pause is
// doubtful unless a confirmed one covers half its length.
func (x *exchange) pause(b *sharedBudget, u *store.Update) {
	left := x.pauseLeft(b)
	var confirmed time.Duration
	if !b.doubtful {
		confirmed = left
	}
	if !u.Doubtful {
		confirmed = max(confirmed, u.To)
	}
	b.doubtful = confirmed < max(left, u.To)/2
	b.pause = mark{group: u.Group, lifts: x.dest.liftCount, until: max(x.now+left, x.after(u.To))}
	x.dest.lastPauseEnd = max(x.dest.lastPauseEnd, b.pause.until)
}

// unpause ends one budget's pause. Counting that as a lift makes the other replicas ask again.
func (x *exchange) unpause(b *sharedBudget) {
	if x.pauseLeft(b) > 0 {
		x.dest.liftCount++
	}
	b.pause = mark{}
}

// lift ends the pauses of a group of budgets.
func (x *exchange) lift(group store.Group) {
	d := &x.dest
	d.lifts = slices.DeleteFunc(d.lifts, func(lift mark) bool { return lift.until <= x.now || lift.group == group })
	d.liftCount++
	d.lifts = append(d.lifts, mark{group: group, lifts: d.liftCount, until: d.lastPauseEnd})
}
