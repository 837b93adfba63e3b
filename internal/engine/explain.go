package engine

import (
	"maps"
	"slices"
	"time"

	"github.com/throttle/throttle/internal/link/control"
	"github.com/throttle/throttle/queue"
)

// Cause is the kind of thing that holds a call.
type Cause uint8

// The causes, which package throttle explains.
const (
	noCause Cause = iota
	CauseBudget
	CausePause
	CauseQuota
	CausePace
	CauseRetry
	CauseTurn
	CauseStore
)

// Source says who set it.
type Source uint8

// The sources, which package throttle explains.
const (
	Configured Source = iota + 1
	Stated
	Guessed
)

// Hold is what holds calls back, in names and wall-clock time.
type Hold struct {
	Cause           Cause
	Source          Source
	Host, Rule, Key string
	Also            string
	Until           time.Time
}

// A hold is a Hold in the engine's terms. The zero hold holds nothing.
type hold struct {
	cause  Cause
	source Source
	at     control.Scope
	until  Instant // no later than now if it is not known
}

// atLeast replaces h with a hold that lasts longer, or with any if h holds nothing.
func (h *hold) atLeast(other hold) {
	if h.cause == noCause || other.until > h.until {
		*h = other
	}
}

func (d *Destination) export(h hold, now Instant) Hold {
	if h.cause == noCause {
		return Hold{}
	}
	exported := d.holdOn(h.at)
	exported.Cause, exported.Source = h.cause, h.source
	if h.until > now {
		exported.Until = d.clock.timeOf(h.until)
	}
	return exported
}

// pauseAt returns the pause that the provider has brought about at g, if any.
func (t *table) pauseAt(g *gate, now Instant) hold {
	if g == nil || g.learned == nil {
		return hold{}
	}
	switch p := g.learned.Pause(now); {
	case p.StatedUntil > now:
		return hold{CausePause, Stated, t.placeOf(g), max(p.Until, p.StatedUntil)}
	case p.Until > now:
		return hold{CausePause, Guessed, t.placeOf(g), p.Until}
	}
	return hold{}
}

// explain returns what holds w longest. lane counts the calls in its lane up to and including w.
func (w *waiter) explain(lane *laneTotal, now Instant) hold {
	c := w.call
	longest := obstacle{charge: c.lane}
	for i := range c.charges {
		c.eachObstacle(i, noneAhead, now, func(o obstacle) {
			if o.until > now && (longest.cause == noCause || o.expected > max(now, longest.expected)) {
				longest = o
			}
		})
	}
	switch {
	case w.claiming:
		return hold{CauseStore, Configured, c.placeOf(&c.charges[c.lane]), 0}
	case longest.cause == noCause:
		return hold{CauseTurn, Configured, c.placeOf(&c.charges[c.lane]), 0}
	case longest.cause == CausePause && longest.source == Configured:
		return c.longestOperatorPause()
	}

	// Those ahead make the wait longer, but are no reason to blame a budget that has room.
	i := longest.charge
	h := hold{longest.cause, longest.source, c.placeOf(&c.charges[i]), longest.expected}
	ahead := queue.Backlog{Calls: lane.calls - 1, Units: lane.units[i] - c.charges[i].units}
	c.eachObstacle(i, ahead, now, func(o obstacle) {
		if o.cause == h.cause {
			h.until = max(h.until, o.expected)
		}
	})
	return h
}

// longestOperatorPause returns that pause as the operator named it, which may be wider than a gate.
func (c *Call) longestOperatorPause() (longest hold) {
	for i := range c.charges {
		pause := c.dest.operatorPause(c.scopeOf(&c.charges[i]))
		longest.atLeast(hold{CausePause, Configured, pause.Scope, pause.Until})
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
func (d *Destination) eachPause(visit func(hold, *gate)) {
	step := 0
	for s, until := range d.operatorPauses.All() {
		step++
		if until > d.yieldLock(step) {
			visit(hold{CausePause, Configured, s, until}, nil)
		}
	}
	for _, t := range slices.Collect(maps.Values(d.tables)) {
		for id, g := range t.paused {
			step++
			now := d.yieldLock(step)
			if g.learned == nil || !g.learned.Paused(now) {
				t.forgetPause(id)
			} else if h := t.pauseAt(g, now); h.cause != noCause {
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
