package engine

import (
	"maps"
	"slices"
	"time"

	"github.com/throttle/throttle/internal/link/control"
	"github.com/throttle/throttle/queue"
)

// A Hold is what keeps calls from going. The zero Hold holds nothing.
type Hold struct {
	Cause  Cause
	Source Source
	At     control.Scope // see [Destination.Place]
	Until  Instant       // see [Destination.Time]; zero if it is not known
}

// Holds reports whether h holds anything.
func (h Hold) Holds() bool { return h.Cause != noCause }

// atLeast replaces h with a hold that lasts longer, or with any if h holds nothing.
func (h *Hold) atLeast(other Hold) {
	if !h.Holds() || other.Until > h.Until {
		*h = other
	}
}

// ifAhead returns end if that is after now, and otherwise zero.
func ifAhead(end, now Instant) Instant {
	if end <= now {
		return 0
	}
	return end
}

// Time returns what the wall clock will show at i, or the zero Time if i is zero.
func (d *Destination) Time(i Instant) time.Time {
	if i == 0 {
		return time.Time{}
	}
	return d.clock.timeOf(i)
}

// pauseAt returns the pause that the provider has brought about at g, if any.
func (t *table) pauseAt(g *gate, now Instant) Hold {
	if g == nil || g.learned == nil {
		return Hold{}
	}
	p := g.learned.Pause(now)
	switch {
	case p.StatedUntil > now:
		return Hold{CausePause, Stated, t.placeOf(g), max(p.Until, p.StatedUntil)}
	case p.Until > now:
		return Hold{CausePause, Guessed, t.placeOf(g), p.Until}
	}
	return Hold{}
}

// explain returns what holds w longest. lane counts the calls in its lane up to and including w.
func (w *waiter) explain(lane *laneTotal, now Instant) Hold {
	c := w.call
	longest := c.longestObstacle(now)
	switch {
	case w.claiming:
		return Hold{CauseStore, Configured, c.placeOf(&c.charges[c.lane]), 0}
	case longest.cause == noCause:
		return Hold{CauseTurn, Configured, c.placeOf(&c.charges[c.lane]), 0}
	case longest.cause == CausePause && longest.source == Configured:
		return c.longestOperatorPause()
	}

	// Those ahead make the wait longer, but are no reason to blame a budget that has room.
	i, until := longest.charge, longest.expected
	ahead := queue.Backlog{Calls: lane.calls - 1, Units: lane.units[i] - c.charges[i].units}
	c.eachObstacle(i, ahead, now, func(o obstacle) {
		if o.cause == longest.cause {
			until = max(until, o.expected)
		}
	})
	return Hold{longest.cause, longest.source, c.placeOf(&c.charges[i]), ifAhead(until, now)}
}

// longestObstacle returns the one that is expected to end last, of those that hold the call now.
func (c *Call) longestObstacle(now Instant) (longest obstacle) {
	for i := range c.charges {
		c.eachObstacle(i, noneAhead, now, func(o obstacle) {
			lastsLonger := longest.cause == noCause || o.expected > max(now, longest.expected)
			if o.until > now && lastsLonger {
				longest = o
			}
		})
	}
	return longest
}

// longestOperatorPause returns that pause as the operator named it, which may be wider than a gate.
func (c *Call) longestOperatorPause() (longest Hold) {
	for i := range c.charges {
		pause := c.dest.operatorPause(c.scopeOf(&c.charges[i]))
		longest.atLeast(Hold{CausePause, Configured, pause.Scope, pause.Until})
	}
	return longest
}

func (c *Call) placeOf(ch *charge) control.Scope {
	s := ch.rule.placeOf(ch.gate)
	if ch.rule == c.dest.lanes && s.Rule == "" && c.lane > 0 {
		s = c.budgets()[0]
	}
	return s
}

// eachPause visits the pauses in force, each with its gate unless it is an operator's.
// It needs the lock, and gives it up between batches.
func (d *Destination) eachPause(visit func(Hold, *gate)) {
	step := 0
	for scope, until := range d.operatorPauses.All() {
		step++
		now := d.yieldLock(step)
		if until > now {
			visit(Hold{CausePause, Configured, scope, until}, nil)
		}
	}
	for _, t := range slices.Collect(maps.Values(d.tables)) {
		for id, g := range t.paused {
			step++
			now := d.yieldLock(step)
			if g.learned == nil || !g.learned.Paused(now) {
				t.forgetPause(id)
			} else if h := t.pauseAt(g, now); h.Holds() {
				visit(h, g)
			}
		}
	}
}

func (t *table) forgetPause(id uint64) {
	delete(t.paused, id)
	if len(t.paused) == 0 {
		t.paused = nil // a map never gives memory back
	}
}
