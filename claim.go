package throttle

import (
	"math"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/learn"
	"github.com/throttle/throttle/store"
)

// Nothing announces a slot that another replica frees, so it is asked for at
// intervals that grow between these.
const minSlotPoll, maxSlotPoll = 5 * time.Millisecond, 100 * time.Millisecond

// A claim is a call that has been charged here, and waits for the store.
type claim struct {
	store.Claim         // has a draw for each of the call's charges
	waiter      *waiter // nil if the call has been cancelled
}

// shared is what this replica knows of a gate's budget in the store.
type shared struct {
	spent  int64 // by all the replicas, when last seen
	seenAt instant

	// Claims that are sure to be denied are not made: none that needs as much as
	// the last denied one until its wait is over, and only so many at once.
	asking, mayAsk int64
	deniedNeed     int64
	deniedUntil    instant
	askAgainAt     instant // sooner, in case another replica gives units back
	deniedSince    instant // zero if the last claim was granted
	contendedAt    instant // when another replica last stood in line

	// scouted says that a call has gone to learn a Provisional limit's size.
	scouted bool

	fallback   *fallback
	unreported *budget.Meter // spent in an outage; nil once the store has been told
}

func (g *gate) share() *shared {
	l := g.learn()
	if l.shared == nil {
		l.shared = &shared{mayAsk: math.MaxInt64}
	}
	return l.shared
}

func (s *shared) saw(limit *budget.Limit, left int64, now instant) {
	s.spent, s.seenAt = limit.Size()-left, now
}

// key returns the name of a budget in the store.
func (t *table) key(id uint64) uint64 { return mix(t.salt, id) }

func (ch *charge) key() uint64 { return ch.rule.key(ch.id) }

// stored returns the limit that the store applies to the charge, or nil.
func (ch *charge) stored(now instant) *budget.Limit {
	if limit := ch.gate.meter.Limit(); limit.Shape() != 0 && ch.counts(now) {
		return limit
	}
	return nil
}

// storeReadyAt returns now if it is worth asking the store, or when it will be.
func (c *call) storeReadyAt(ch *charge, now instant) instant {
	if ch.stored(now) == nil {
		return now
	}
	l, s, need := c.dest.link, ch.gate.share(), c.need(ch)
	at := l.fallbackReadyAt(ch, need, now)
	if l.down {
		return at
	}
	if s.asking >= s.mayAsk {
		// To a call that never waits, being held back for an answer is a refusal.
		if deadline, _ := c.deadline(now); deadline > now {
			return never
		}
	}
	if need >= s.deniedNeed {
		at = max(at, s.askAgainAt)
	}
	return at
}

// storeEarliest returns until when the store is known to lack the call's units.
// That is soon out of date, unless the store is down and can say no more.
func (c *call) storeEarliest(ch *charge, now instant) instant {
	s := ch.gate.share()
	current := now < s.askAgainAt || c.dest.link.down && s.deniedSince != 0
	if current && c.need(ch) >= s.deniedNeed {
		return s.deniedUntil
	}
	return now
}

// claim has the store decide on a call that has just been charged locally.
func (l *link) claim(w *waiter, now instant) {
	c := w.call
	w.claimedAt, w.claiming, l.watched = now, true, l.watched[:0]
	for i := range c.charges {
		if ch := &c.charges[i]; ch.stored(now) != nil {
			ch.claimed = true
			ch.gate.share().asking++
			l.watched = append(l.watched, watchedBudget{ch.rule.table, ch.id})
		}
	}
	if l.sharing(now) { // at once, or every waiter would see the same room in the share
		l.takeFallback(c, now)
	}
	if cap(l.draws) < len(c.charges) {
		l.draws = make([]store.Draw, 0, 64*len(c.charges))
	}
	draws := c.appendDraws(l.draws, now)
	l.draws = draws[len(draws):]
	if cap(l.claims) == 0 {
		l.claims = make([]claim, 0, 64)
	}
	l.claims = append(l.claims, claim{store.Claim{Draws: draws, Patience: max(0, w.Deadline-now)}, w})
}

func (c *call) appendDraws(draws []store.Draw, now instant) []store.Draw {
	for i := range c.charges {
		ch := &c.charges[i]
		draw := store.Draw{Key: ch.key()}
		if ch.claimed {
			limit, s := ch.gate.meter.Limit(), ch.gate.share()
			if ch.term = store.SlotLease; !limit.CountsInFlight() {
				ch.term = limit.Term(now, now+c.dest.network.SetUp()+limit.Slack())
			}
			draw.Limit, draw.Units, draw.Reserve, draw.Term = limit, ch.units, ch.reserved(c.options.priority), ch.term
			// Other replicas may know the real size, and have spent more than the
			// guess. So one call goes regardless, to learn it.
			draw.Unchecked = ch.guessing() && !s.scouted && s.asking <= 1
		}
		draws = append(draws, draw)
	}
	return draws
}

// decided acts on the store's result for a claim that was sent at sentAt.
func (cl *claim) decided(r *store.Result, stamp store.Stamp, sentAt, now instant) {
	w, c := cl.waiter, cl.waiter.call
	for i := range c.charges {
		if ch := &c.charges[i]; ch.claimed {
			s := ch.gate.share()
			if s.saw(cl.Draws[i].Limit, r.Left[i], now); r.Rivals > 0 {
				s.contendedAt = now
			}
			// Asking for no more than a fair part leaves the others time to ask.
			s.mayAsk = max(1, r.Left[i]/max(1, ch.units)/int64(1+r.Rivals))
		}
	}
	if r.Outcome == store.Granted {
		w.claiming = false
		c.stamp, c.stampAt, c.sentAt = stamp, sentAt, now
		for i := range c.charges {
			if ch := &c.charges[i]; ch.claimed {
				c.granted(ch, &cl.Draws[i], now)
			}
		}
		c.dest.release(w)
		return
	}
	w.untake(now)
	switch ch := &c.charges[r.Draw]; {
	case r.Outcome == store.Paused:
		began := ch.gate.learn().Throttled(now, learn.Throttle{SentAt: now, Wait: r.Wait, Explained: true})
		c.paused(ch, began, now)
	case r.Outcome == store.Denied && cl.Draws[r.Draw].Limit == ch.gate.meter.Limit(): // or it is old news
		c.denied(ch, r, now)
		c.dest.refuseLate(ch.gate, ch.gate.share().deniedUntil, now)
	}
	w.requeue(now)
}

func (c *call) granted(ch *charge, d *store.Draw, now instant) {
	g, s := ch.gate, ch.gate.share()
	s.asking, s.deniedSince, s.askAgainAt, s.scouted = s.asking-1, 0, 0, s.scouted || d.Unchecked
	c.dest.queue.Wake(&g.Gate, now)
	c.alertOnSpent(ch, s.spent)
	if ch.slot {
		c.dest.link.slots[d.Key] += d.Units
		return
	}
	g.meter.Expect(&ch.hold, now+c.dest.network.SetUp()+d.Limit.Slack())
	// While a budget is nearly whole, a late date costs less than correcting it.
	if ch.precise = s.spent > d.Limit.Size()/8; ch.precise && c.trace == nil {
		c.trace = &trace{dest: c.dest, call: c}
	}
}

// denied holds a gate back for as long as the store said.
func (c *call) denied(ch *charge, r *store.Result, now instant) {
	s, wait := ch.gate.share(), r.Wait
	if s.deniedSince == 0 {
		s.deniedSince = now
	}
	s.deniedNeed, s.deniedUntil = c.need(ch), now+wait
	if ch.guessing() && ch.gate.flying > 0 { // an answer may bring the real size at any moment
		s.deniedUntil = now
	}
	if wait == 0 {
		wait = min(max((now-s.deniedSince)/4, minSlotPoll), maxSlotPoll)
	}
	// The longer the line, the more a question costs the store.
	recheck := max(time.Second, wait/16, time.Duration(r.Rivals)*20*time.Millisecond)
	s.askAgainAt = now + min(wait, recheck, store.PlaceLease-time.Second)
}

// cancel ends a call that waits for the store, without waiting for the answer.
func (l *link) cancel(w *waiter, err error, now instant) {
	forget := func(claims []claim) {
		for i := range claims {
			if claims[i].waiter == w {
				claims[i].waiter = nil
				return
			}
		}
	}
	if forget(l.claims); l.current != nil {
		forget(l.current.claims)
	}
	w.untake(now)
	w.end(err)
}

// untake undoes the local charge of a call whose claim came to nothing.
func (w *waiter) untake(now instant) {
	c := w.call
	w.claiming = false
	for i := range c.charges {
		if ch := &c.charges[i]; ch.claimed {
			ch.claimed = false
			ch.gate.share().asking--
		}
	}
	c.withdraw(now)
}

// requeue puts the call back in its place.
func (w *waiter) requeue(now instant) {
	c, d := w.call, w.call.dest
	switch {
	case d.link.refusing():
		w.fail(c.refusal(ErrStoreDown, nil, now+heartbeat))
	case d.policy.Load() != c.policy:
		d.regroup(1, now)
		w.end(errRerouted)
	default:
		w.HadTurn, w.since = true, w.claimedAt
		c.countWaiting(+1, 0)
		d.queue.Add(&w.Waiter, now)
		d.requeued = append(d.requeued, w)
	}
}
