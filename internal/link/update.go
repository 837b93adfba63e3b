package link

import (
	"slices"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/store"
)

// updateDelay lets an update ride with the next claim, if one comes soon.
const updateDelay = 2 * time.Millisecond

// update queues u, to be sent by the given time. In an outage only an overrun is
// kept: the rest is told afresh afterwards, or is safe to leave out.
func (l *Link) update(u store.Update, by instant) {
	if l.down {
		l.updates = append(l.updates, overrunsIn([]store.Update{u})...)
		return
	}
	l.updates = append(l.updates, u)
	l.flushAt = min(l.flushAt, by)
}

// overrunsIn reduces updates to the units that they add. If the store has had
// them after all, a budget is charged twice, which errs on the safe side.
func overrunsIn(updates []store.Update) []store.Update {
	updates = slices.DeleteFunc(slices.Clone(updates), func(u store.Update) bool { return u.Op != store.Move || u.Used <= u.Units })
	for i := range updates {
		u := &updates[i]
		u.Units, u.Used = 0, u.Used-u.Units
	}
	return updates
}

// Pause tells the other replicas to hold a budget's calls for so long. Zero lifts the pause.
func (l *Link) Pause(key uint64, wait time.Duration, now budget.Instant) {
	l.update(store.Update{Op: store.Pause, Key: key, To: wait}, now)
}

// Reset tells the store when the provider resets a fixed window.
func (l *Link) Reset(key uint64, limit *budget.Limit, at, now budget.Instant) {
	l.update(store.Update{Op: store.Reset, Key: key, Limit: limit, To: at - now}, now+updateDelay)
}

// Report charges the store with all that m has spent or holds.
func (l *Link) Report(key uint64, m *budget.Meter, now budget.Instant) {
	m.Charges(now, func(term time.Duration, units int64) {
		if units > 0 {
			l.update(store.Update{Op: store.Move, Key: key, Limit: m.Limit(), To: term, Used: units}, now)
		}
	})
}

// Expect tells the store that a call in flight will have arrived by date.
func (l *Link) Expect(s *Stake, date, now budget.Instant) { l.move(s, date, s.Units, now) }

// Settle tells the store that a call had arrived by date, and cost used.
func (l *Link) Settle(s *Stake, date budget.Instant, used int64, now budget.Instant) {
	l.settleFallback(s, now, date, used)
	l.move(s, date, used, now)
	s.Units = used
}

func (l *Link) move(s *Stake, date instant, used int64, now instant) {
	if !s.claimed || s.slot || !s.precise && used == s.Units {
		return
	}
	limit := s.Budget.meter.Limit()
	if limit.Period() == 0 { // it has been replaced since the call went
		return
	}
	term := s.Budget.meter.Term(s.stampAt, date)
	l.update(store.Update{
		Op: store.Move, Key: s.Key, Limit: limit,
		Stamp: s.stamp, From: s.term, To: term, Units: s.Units, Used: used,
	}, now+updateDelay)
	if s.term = term; used < s.Units {
		l.freed(s.Budget, now)
	}
}

// Correct tells the store what a call that settled at date really cost. An
// overrun is charged now, since the call's own term may be over.
func (l *Link) Correct(s *Stake, date budget.Instant, used int64, now budget.Instant) {
	b, change := s.Budget, used-s.Units
	if b.meter.Limit().Period() == 0 {
		return
	}
	if l.sharing(now) && (change > 0 || !s.claimed) {
		l.fallbackOf(b, now).share.Adjust(now, date, change)
	}
	switch {
	case l.down && (change > 0 || !s.claimed):
		b.unreportedMeter(now).Adjust(now, date, change)
	case change > 0:
		l.overrun(s, change, now)
	default:
		l.move(s, date, used, now)
	}
	s.Units = used
}

func (l *Link) overrun(s *Stake, units int64, now instant) {
	if limit := s.Budget.meter.Limit(); limit.Period() > 0 {
		l.update(store.Update{Op: store.Move, Key: s.Key, Limit: limit, To: s.Budget.meter.Term(now, now), Used: units}, now)
	}
}

// giveBack undoes a claim that was granted after its call had been cancelled.
func (l *Link) giveBack(draws []store.Draw, stamp store.Stamp, now instant) {
	for _, d := range draws {
		switch {
		case d.Limit == nil:
		case d.Limit.CountsInFlight():
			l.recount(d.Key, now)
		default:
			l.update(store.Update{Op: store.Move, Key: d.Key, Limit: d.Limit, Stamp: stamp, From: d.Term, To: d.Term, Units: d.Units}, now)
		}
	}
}

// freed lets the budget's waiters ask again, behind the update that frees units.
func (l *Link) freed(b *Budget, now instant) {
	b.askAgainAt = 0
	l.flushSoon(now)
}

func (l *Link) flushSoon(now instant) {
	if !l.down {
		l.flushAt = min(l.flushAt, now)
	}
}
