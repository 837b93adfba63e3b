package engine

import (
	"time"

	"github.com/throttle/throttle/internal/learn"
	"github.com/throttle/throttle/queue"
)

// This file is the one place that says what keeps a call from going. Whether it
// goes, is refused or steps aside, and what a user is told, all come from one walk.
// Only a call for which clear.go has ruled out every obstacle skips it.

// An obstacle is one thing in a call's way. A time that is not after now says nothing.
type obstacle struct {
	cause  Cause
	source Source
	charge int // the one to blame

	until    Instant // it holds the call now; ask again then. never if only an answer ends it
	certain  Instant // the call cannot go sooner whatever happens, and may be refused for that
	expected Instant // when it is likely to end

	own     bool // it does not hold the calls behind this one
	guess   bool // a call that can wait no longer may go against it
	isMeter bool // it is the gate's own meter
}

// wall returns an obstacle whose end is known.
func wall(cause Cause, source Source, charge int, end Instant) obstacle {
	return obstacle{cause: cause, source: source, charge: charge, until: end, certain: end, expected: end}
}

// noneAhead is for a call that is first in its lane.
var noneAhead queue.Backlog

// eachObstacle visits what is in the call's way at its ith gate, behind the given
// calls. It visits nothing for a call that is free to go.
func (c *Call) eachObstacle(i int, ahead queue.Backlog, now Instant, visit func(obstacle)) {
	c.walk(i, ahead, now, func(o obstacle) {
		if o.isMeter {
			c.estimateEnd(&o, ahead, now)
		}
		visit(o)
	})
}

// walk is eachObstacle for those who ask only what holds the call now. It leaves out when
// the gate's own meter is certain or expected to have room, which is dear to work out.
func (c *Call) walk(i int, ahead queue.Backlog, now Instant, visit func(obstacle)) {
	ch := &c.charges[i]
	if now < c.dest.operatorPausesEnd {
		if end := c.pausedAt(i); end > now {
			visit(wall(CausePause, Configured, i, end))
		}
	}
	if ch.rule.Cap {
		return
	}
	if ch.gate.learned != nil {
		c.eachLesson(i, ahead, now, visit)
	}
	if c.dest.link != nil {
		c.eachStoreObstacle(i, now, visit)
	}
	if ch.counts(now) {
		ready := ch.gate.meter.ReadyAt(now, c.need(ch))
		if ready > now || ahead.Units > 0 {
			until := min(ready, ch.rule.During.End(now))
			visit(obstacle{cause: CauseBudget, source: ch.source(), charge: i, until: until, isMeter: true})
		}
		if ch.rule.During.Zone != nil && c.neverFits(ch) { // it was queued before the rule's hours began
			o := wall(CauseBudget, Configured, i, ch.rule.During.End(now))
			o.own = true
			visit(o)
		}
	}
	if i == c.lane && len(c.dest.watches) > 0 {
		if end := c.outageEnds(now); end > now {
			visit(obstacle{cause: CausePause, source: Guessed, charge: i, until: end, expected: end, own: true, guess: true})
		}
	}
	if c.restUntil > now {
		visit(c.restObstacle())
	}
}

// estimateEnd says when the meter that is in the way has room for the call.
func (c *Call) estimateEnd(o *obstacle, ahead queue.Backlog, now Instant) {
	ch := &c.charges[o.charge]
	meter, ruleEnds := &ch.gate.meter, ch.rule.During.End(now)
	need := c.need(ch)
	if meter.Limit().CountsInFlight() {
		return
	}
	if ch.unsized() || ch.rule.refunds { // the size or the costs are estimates
		need = min(need, meter.Limit().Size())
		ahead.SureUnits = 0
	}
	o.expected = min(meter.Earliest(now, need+ahead.Units), ruleEnds)
	switch {
	case ch.mayGrow(now):
	case ahead.SureUnits == ahead.Units:
		o.certain = o.expected
	default:
		o.certain = min(meter.Earliest(now, need+ahead.SureUnits), ruleEnds)
	}
}

// restObstacle is the wait that a throttle has left this one call with.
func (c *Call) restObstacle() obstacle {
	o := wall(CauseRetry, Guessed, c.lane, c.restUntil)
	o.own = true
	if c.statedUntil >= c.restUntil {
		o.source = Stated
	}
	return o
}

// eachStoreObstacle visits what the store has said of the ith gate.
func (c *Call) eachStoreObstacle(i int, now Instant, visit func(obstacle)) {
	ch, link := &c.charges[i], c.dest.link
	stake := c.stake(i, now)
	paused := link.PausedUntil(stake.Key)
	if paused > now {
		visit(wall(CausePause, Stated, i, paused))
	}
	if stake.Budget == nil {
		return
	}
	deadline, _ := c.deadline(now)
	ready, ruleEnds := link.ReadyAt(&stake, deadline > now, now), ch.rule.During.End(now)
	o := obstacle{cause: CauseBudget, source: ch.source(), charge: i, until: min(ready, ruleEnds)}
	sizeOnItsWay := stake.Unsized && ch.gate.traffic.Flying > 0
	if !sizeOnItsWay {
		o.certain = min(link.Earliest(&stake, now), ruleEnds)
	}
	if max(o.until, o.certain) <= max(now, paused) {
		return
	}
	switch spent := link.SpentUntil(&stake, now); {
	case spent <= now: // other calls are asking it
		o.cause, o.source = CauseStore, Configured
	case spent != never && !ch.gate.meter.Limit().CountsInFlight():
		o.expected = min(spent, ruleEnds)
	}
	visit(o)
}

var causes = map[learn.Why]Cause{
	learn.Wait: CausePause, learn.Backoff: CausePause, learn.Probing: CausePause, learn.Quota: CauseQuota,
	learn.Pace: CausePace, learn.InFlight: CausePace, learn.Slowdown: CausePace, learn.Order: CauseTurn,
}

// eachLesson visits what the provider's answers have taught about the ith gate.
func (c *Call) eachLesson(i int, ahead queue.Backlog, now Instant, visit func(obstacle)) {
	learned := c.charges[i].gate.learned
	hard, soft := learned.HardBlock(now, &c.attempt), learned.SoftBlock(now, &c.attempt)
	if max(hard.Until, soft.Until) <= now {
		return
	}
	if hard.Until > now {
		visit(wall(causes[hard.Why], Stated, i, hard.Until))
	}
	if soft.Until > now {
		visit(c.softObstacle(i, soft, ahead, now))
	}
	// This is a part of those two, which have said how firm it is.
	if own := learned.PerCallBlock(now, &c.attempt); own.Until > now {
		visit(obstacle{cause: causes[own.Why], source: Guessed, charge: i, until: own.Until, own: true, guess: true})
	}
}

// softObstacle describes advice, which can delay a call but never rule it out.
func (c *Call) softObstacle(i int, b learn.Block, ahead queue.Backlog, now Instant) obstacle {
	learned := c.charges[i].gate.learned
	o := obstacle{cause: causes[b.Why], source: Guessed, charge: i, until: b.Until, expected: b.Until}
	o.guess = !learned.Insists(now, &c.attempt)
	switch b.Why {
	case learn.Probing, learn.InFlight: // an answer ends it
		o.expected = 0
	case learn.Quota:
		o.source = Stated
		o.expected = learned.SpentUntil(now, &c.attempt)
	case learn.Backoff:
		if learned.Pause(now).StatedUntil > now {
			o.source = Stated
		}
	}
	if pace := learned.Pace(now); pace > 0 && ahead.Calls > 0 {
		o.expected = max(o.expected, now) + time.Duration(float64(ahead.Calls)/pace*float64(time.Second))
	}
	return o
}
