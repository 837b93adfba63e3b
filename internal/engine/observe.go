package engine

import (
	"maps"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/link/control"
)

// A destination that only observes has two accounts at each gate. The usual one is
// spent by shadows, which wait as real calls would. The other has what the real calls
// have spent, without waiting. This file keeps that one.

// Observing reports whether d was made to observe. That never changes.
func (d *Destination) Observing() bool { return d.observing }

// Spending is what a call that did not wait has taken from the real accounts.
type Spending struct {
	attempt
	began Instant
	held  bool // enforcing would not have sent it when it went
}

// Spend takes the place of Admit, for a routed call that goes at once. It charges the real accounts.
func (c *Call) Spend() *Spending {
	now := c.dest.lock()
	defer c.dest.unlock()
	if c.lane >= len(c.charges) { // routing refused it before it had a lane
		c.addLane(0)
	}
	c.prepare(now)
	s := &Spending{began: now}
	for i := range c.charges {
		ch := &c.charges[i]
		ch.spent, ch.date = 0, now
		ch.gate.traffic.LastUsed = now
		if !ch.counts(now) || ch.gate.meter.Limit().Period() == 0 {
			continue
		}
		// What does not fit is no debt: the provider has either refused it, or has room to spare.
		account := c.dest.reallySpent(ch.gate, now)
		if account.ReadyAt(now, ch.units) > now {
			s.held = true
			continue
		}
		account.Charge(now, ch.units)
		ch.spent = ch.units
	}
	c.close()
	c.Identity()
	c.copyTo(&s.attempt, nil)
	return s
}

// reallySpent returns g's real account.
func (d *Destination) reallySpent(g *gate, now Instant) *budget.Meter {
	seen := g.see()
	if seen.spent == nil {
		seen.spent = new(budget.Meter)
	}
	seen.spent.SetWallClock(d.clock.wallAhead())
	if limit := g.meter.Limit(); seen.spent.Limit() != limit {
		seen.spent.SetLimit(now, limit)
	}
	return seen.spent
}

// Answer takes in the real call's answer, and reports whether it is a throttle that
// enforcing would have prevented. held says that the call would not have gone when it did.
func (s *Spending) Answer(v *Outcome, held bool) (prevented bool) {
	now := s.dest.lock()
	defer s.dest.unlock()
	s.open(now)
	defer s.close()
	if s.isEvidence(v) {
		s.gatherEvidence(v, now)
	}
	s.correct(v.Kind == Throttled, v.Used, now)
	if !v.Kind.pauses() {
		s.dest.answerTime = s.dest.answerTime.with(float64(now - s.began))
	}
	s.held = s.held || held
	return s.countPrevented(v)
}

// Amend is Answer, for what came to be known later, as at the end of a stream.
func (s *Spending) Amend(v *Outcome) (prevented bool) {
	now := s.dest.lock()
	defer s.dest.unlock()
	s.open(now)
	defer s.close()
	s.correct(false, v.Used, now)
	return s.countPrevented(v)
}

// countPrevented counts v if it is a throttle that enforcing would have prevented.
func (s *Spending) countPrevented(v *Outcome) (prevented bool) {
	if !v.Kind.pauses() || !s.held {
		return false
	}
	s.dest.total.Prevented++
	for i := range s.charges {
		s.charges[i].rule.tally.Prevented++
	}
	e := Event{Kind: EventThrottle, Status: v.Status, Wait: max(0, v.Wait), Detail: "enforcing would have prevented it"}
	s.emitAt(&s.charges[s.lane], e)
	return true
}

// UsualTime returns how long real calls have lately taken that were not throttled.
func (s *Spending) UsualTime() time.Duration {
	s.dest.lock()
	defer s.dest.unlock()
	return time.Duration(s.dest.answerTime)
}

// Cancel gives back what a call took that was never sent.
func (s *Spending) Cancel() {
	now := s.dest.lock()
	defer s.dest.unlock()
	s.open(now)
	defer s.close()
	s.correct(true, nil, now)
}

// correct replaces the estimates with what the call used.
func (s *Spending) correct(free bool, used []Cost, now Instant) {
	for i := range s.charges {
		ch := &s.charges[i]
		if ch.spent == 0 {
			continue
		}
		units := ch.reallyUsed(used)
		if free {
			units = 0
		}
		s.dest.reallySpent(ch.gate, now).Adjust(now, ch.date, units-ch.spent)
		ch.spent = units
	}
}

// Succeed makes d, which has no calls yet, the successor of a destination with the same
// rules, of which one observes and the other does not. It takes over what was really
// spent, and what an operator has set.
func (d *Destination) Succeed(old *Destination) {
	now := old.lock()
	defer old.unlock()
	ownNow := d.lock()
	defer d.unlock()
	now = max(now, ownNow)

	old.plans.byHost.Range(func(host, plan any) bool {
		d.plans.anyHost.Store(true)
		d.plans.byHost.Store(host, plan)
		return true
	})
	if d.link == nil { // with a store, the operator's pauses are kept there
		d.operatorPauses, d.operatorPausesEnd = old.operatorPauses, old.operatorPausesEnd
		old.operatorPauses, old.operatorPausesEnd = control.Pauses{}, 0
	}
	for id, from := range old.tables {
		to := d.tables[id]
		if to == nil || to.limit == nil {
			continue
		}
		to.overrides = maps.Clone(from.overrides)
		for key, g := range from.all() {
			d.succeedGate(g, to, key, now)
		}
	}
}

// succeedGate carries what real calls have spent at old over to the gate for key in a table of d.
func (d *Destination) succeedGate(old *gate, to *table, key uint64, now Instant) {
	spent := &old.meter
	if !d.observing {
		if old.seen == nil { // no real call has spent anything
			return
		}
		spent = old.seen.spent
	}
	if spent == nil || spent.Limit().Period() == 0 {
		return
	}
	g := to.openFor(old.host(), key, now)
	g.label = old.label
	g.meter.Absorb(now, spent)
	switch {
	case d.link == nil && d.observing:
		d.reallySpent(g, now).Absorb(now, spent)
	case d.link != nil && !d.observing:
		d.link.Report(to.key(key), &g.meter, now)
	}
}
