package throttle

import (
	"slices"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/store"
)

// updateDelay lets an update ride with the next claim, if one comes soon.
const updateDelay = 2 * time.Millisecond

// update queues u, for the next batch or one of its own. In an outage only an
// overrun is kept: the rest is told afresh afterwards, or is safe to leave out.
func (l *link) update(u store.Update, within time.Duration) {
	if l.down {
		l.updates = append(l.updates, overrunsIn([]store.Update{u})...)
		return
	}
	l.updates = append(l.updates, u)
	l.flushAt = min(l.flushAt, l.dest.now+within)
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

// report charges the store with all that m has spent or holds.
func (l *link) report(key uint64, m *budget.Meter, now instant) {
	m.Charges(now, func(term time.Duration, units int64) {
		if units > 0 {
			l.update(store.Update{Op: store.Move, Key: key, Limit: m.Limit(), To: term, Used: units}, 0)
		}
	})
}

// carry charges a budget with what this replica has spent of another.
func (l *link) carry(from *gate, to *table, id uint64, now instant) {
	if limit := to.open(id, now).meter.Limit(); limit.Period() > 0 {
		var carried budget.Meter
		carried.SetLimit(now, limit)
		carried.Absorb(now, &from.meter)
		l.report(to.key(id), &carried, now)
	}
}

// moveCharge tells the store that a call had arrived by date, and cost used.
func (a *attempt) moveCharge(ch *charge, date instant, used int64) {
	if !ch.claimed || ch.slot || !ch.precise && used == ch.spent {
		return
	}
	limit := ch.gate.meter.Limit()
	if limit.Period() == 0 { // it has been replaced since the call went
		return
	}
	term := limit.Term(a.stampAt, date)
	a.dest.link.update(store.Update{
		Op: store.Move, Key: ch.key(), Limit: limit,
		Stamp: a.stamp, From: ch.term, To: term, Units: ch.spent, Used: used,
	}, updateDelay)
	if ch.term = term; used < ch.spent {
		a.dest.link.freed(ch.gate)
	}
}

// correctCharge tells the store what a settled call really cost. An overrun is
// charged now, since the call's own term may be over.
func (a *attempt) correctCharge(ch *charge, used int64, now instant) {
	l, limit := a.dest.link, ch.gate.meter.Limit()
	if l == nil || limit.Period() == 0 {
		return
	}
	change := used - ch.spent
	if l.sharing(now) && (change > 0 || !ch.claimed) {
		l.fallbackOf(ch.gate, now).share.Adjust(now, ch.date, change)
	}
	switch {
	case l.down && (change > 0 || !ch.claimed):
		ch.gate.unreported(now).Adjust(now, ch.date, change)
	case change > 0:
		l.overrun(ch, change, now)
	default:
		a.moveCharge(ch, ch.date, used)
	}
}

func (l *link) overrun(ch *charge, units int64, now instant) {
	if limit := ch.gate.meter.Limit(); limit.Period() > 0 {
		l.update(store.Update{Op: store.Move, Key: ch.key(), Limit: limit, To: limit.Term(now, now), Used: units}, 0)
	}
}

// giveBack undoes a claim that was granted after its call had been cancelled.
func (l *link) giveBack(draws []store.Draw, stamp store.Stamp) {
	for _, d := range draws {
		switch {
		case d.Limit == nil:
		case d.Limit.CountsInFlight():
			l.recount(d.Key)
		default:
			l.update(store.Update{Op: store.Move, Key: d.Key, Limit: d.Limit, Stamp: stamp, From: d.Term, To: d.Term, Units: d.Units}, 0)
		}
	}
}

// freed lets the gate's waiters ask again, behind the update that frees units.
func (l *link) freed(g *gate) {
	g.share().askAgainAt = 0
	l.flushSoon()
}

func (l *link) flushSoon() {
	if !l.down {
		l.flushAt = min(l.flushAt, l.dest.now)
	}
}

// releaseSlots gives the charge's slots back to the store.
func (l *link) releaseSlots(ch *charge) {
	if !ch.claimed {
		return
	}
	key := ch.key()
	if l.slots[key] -= ch.units; l.slots[key] == 0 {
		delete(l.slots, key)
	}
	if ch.claimed = false; !l.down {
		l.recount(key)
		l.freed(ch.gate)
	}
}

// recount tells the store how many of a budget's slots this replica has.
func (l *link) recount(key uint64) {
	l.slotsChanged[key] = true
	l.flushSoon()
}

// appendHoldings adds the counts of slots that have changed, or all of them.
func (l *link) appendHoldings(updates []store.Update, all bool) []store.Update {
	if all {
		for key := range l.slots {
			l.slotsChanged[key] = true
		}
	}
	for key := range l.slotsChanged {
		if len(updates) >= 2*maxUpdates {
			l.flushSoon()
			break
		}
		updates = append(updates, store.Update{Op: store.Holding, Key: key, To: store.SlotLease, Used: l.slots[key]})
		delete(l.slotsChanged, key)
	}
	return updates
}
