package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/link"
	"github.com/throttle/throttle/store"
)

// This file is the engine's side of the link to a shared store.

var errNoAnswer = fmt.Errorf("%w: the store has not answered yet", ErrWaitTooLong)

// stake returns what the call would now ask of the store for its ith charge.
func (c *Call) stake(i int, now Instant) link.Stake {
	ch := &c.charges[i]
	s := link.Stake{Key: ch.key(), Units: ch.units, Probe: c.testsStoredPause(ch, now)}
	if ch.gate.meter.Limit().Shape() != 0 && ch.counts(now) {
		s.Budget = ch.sharedBudget()
		s.Unsized = ch.unsized()
		s.Reserve = ch.reserved(c.options.Priority)
		// It asks with the priority of the most urgent call behind it, which it would otherwise hold up.
		s.Priority, s.More = ch.gate.Urgency(c.options.Priority)
	}
	s.NoLine = ch.rule.Cap
	return s
}

func (c *Call) makeStakes(now Instant) {
	c.stakes = c.stakes[:0]
	for i := range c.charges {
		c.stakes = append(c.stakes, c.stake(i, now))
	}
	c.addInquiries(now)
}

func (ch *charge) sharedBudget() *link.Budget {
	g := ch.gate
	if g.shared == nil {
		g.shared = link.NewBudget(ch.key(), &g.meter)
	}
	return g.shared
}

// claim asks the store for a call that has been charged here.
func (w *waiter) claim(now Instant) {
	c, d := w.call, w.call.dest
	c.makeStakes(now)
	if d.link.Down() {
		d.link.Bypass(c.stakes, now)
		c.takeNumber()
		d.wakeAfterUnlock(w)
		return
	}
	w.claiming, w.since = true, now
	c.countWaiting(+1, 0)
	d.link.Claim(w, c.stakes, d.network.SetUp(), w.final, now)
}

// endClaim stops counting the call among those that wait for the store.
func (w *waiter) endClaim(now Instant) {
	w.call.countWaiting(-1, now-w.since)
	w.claiming, w.since = false, now
}

// Granted is part of link.Claimant.
func (w *waiter) Granted(now Instant) {
	c, d := w.call, w.call.dest
	w.endClaim(now)
	c.sentAt = now
	c.takeNumber()
	for i := range c.charges {
		ch, s := &c.charges[i], &c.stakes[i]
		if s.Budget == nil {
			continue
		}
		d.queue.Wake(&ch.gate.Gate, now)
		c.watchSpending(ch, s.Budget.Spent())
		if !ch.slot {
			ch.gate.meter.Expect(&ch.hold, now+d.network.SetUp()+ch.gate.meter.Limit().Slack())
		}
		if s.Precise() && c.trace == nil {
			c.trace = &Trace{dest: d, call: c}
		}
	}
	d.wakeAfterUnlock(w)
}

// Withdrawn is part of link.Claimant. It puts the call back in its place.
func (w *waiter) Withdrawn(why link.Setback, now Instant) {
	c, d := w.call, w.call.dest
	w.endClaim(now)
	c.withdraw(now)
	if why.Paused {
		c.heardOfPause(why, now)
	} else if why.Until > now {
		d.refuseLate(c.charges[why.Stake].gate, why.Until, now)
	}
	// Only a denial names one of the charges: a pause may be that of a mark.
	isDenial := !why.Paused && why.Until != 0
	switch {
	case why.Err != nil:
		w.fail(c.refusal(why.Err, nil, 0))
	case d.closed:
		w.fail(c.refusal(ErrClosed, nil, 0))
	case d.link.Refusing():
		w.fail(c.storeDown(now))
	case isDenial && c.charges[why.Stake].rule.Cap:
		w.fail(c.capDenied(&c.charges[why.Stake], why.Until, now))
	case why.Late:
		refusal := c.refusal(errNoAnswer, nil, now+link.Heartbeat)
		refusal.ByDeadline = w.byContext
		w.fail(refusal)
	case c.outdated():
		d.holdForRerouted(1, now)
		w.end(ErrRerouted)
	case c.rival != nil && now < w.final: // another member may have room first
		w.end(ErrNotTaken)
	default:
		c.countWaiting(+1, 0)
		d.queue.Return(&w.Waiter, now)
		d.requeued = append(d.requeued, w)
	}
}

// cancelClaim ends a call that waits for the store, without waiting for the answer.
func (w *waiter) cancelClaim(err error, now Instant) {
	w.call.dest.link.Cancel(w)
	w.endClaim(now)
	w.call.withdraw(now)
	w.end(err)
}

// storeDown returns the refusal of a call that an outage keeps from going at all.
func (c *Call) storeDown(now Instant) *Refusal {
	return c.refusal(c.dest.link.Err(), nil, now+link.Heartbeat)
}

// mentionOutage rewords a refusal that is due only to this replica's share of the
// rule's budget. The budget itself may have room, and the store may soon be back.
func (c *Call) mentionOutage(r *Rule, reason error, retryAt Instant) (Instant, error) {
	d := c.dest
	for i := range c.charges {
		ch := &c.charges[i]
		if ch.rule != r || ch.gate == nil {
			continue
		}
		stake := c.stake(i, d.now)
		byWholeLimit := ch.gate.meter.Earliest(d.now, c.need(ch))
		byShare := d.link.ShareEarliest(&stake, d.now)
		if byShare >= retryAt && byShare > byWholeLimit {
			return max(byWholeLimit, d.now+link.Heartbeat), fmt.Errorf("%w while %w", reason, d.link.Err())
		}
	}
	return retryAt, reason
}

// askStore must be called under the lock, and gives it up. It returns the store's answer to
// the draws, which comes after all earlier updates. Its error is the context's, or a [*Refusal].
func (d *Destination) askStore(ctx context.Context, draws ...link.Draw) (*store.Result, error) {
	peek := d.link.Peek(d.now, draws...)
	d.unlock()
	result, err := peek.Wait(ctx)
	if err != nil && !errors.Is(err, ctx.Err()) {
		return nil, &Refusal{Reason: err, Host: d.host}
	}
	return result, err
}

// reviewWaiters refuses the calls that can no longer go in time, and has the rest ask again.
func (d *Destination) reviewWaiters(now Instant) { d.review(d.waiters(), now) }

// review is reviewWaiters for some of them.
func (d *Destination) review(waiters []*waiter, now Instant) {
	for _, w := range waiters {
		if w.waiting() && d.link != nil && d.link.Refusing() {
			w.reject(w.call.storeDown(now), now)
		}
		w.review(now)
		for _, need := range w.Needs {
			d.queue.Wake(need.Gate, now)
		}
	}
}

// carryInStore charges a budget with what this replica has spent of another.
func (d *Destination) carryInStore(from *gate, to *table, id uint64, now Instant) {
	limit := to.open(id, now).meter.Limit()
	if limit.Period() <= 0 {
		return
	}
	var carried budget.Meter
	carried.SetWallClock(d.clock.wallAhead())
	carried.SetLimit(now, limit)
	carried.Absorb(now, &from.meter)
	d.link.Report(to.key(id), &carried, now)
}

// A linkOwner is a destination, as link.Owner.
type linkOwner struct{ d *Destination }

func (o linkOwner) Lock() Instant                { return o.d.lock() }
func (o linkOwner) Unlock()                      { o.d.unlock() }
func (o linkOwner) RunQueue()                    { o.d.advance() }
func (o linkOwner) LongestPeriod() time.Duration { return o.d.policy.longestPeriod }
func (o linkOwner) StoreUp()                     { o.d.events.emit(Event{Kind: EventStoreUp, Host: o.d.host}) }

func (o linkOwner) Waiting() bool             { return o.d.total.Waiting > 0 }
func (o linkOwner) ReviewWaiters(now Instant) { o.d.reviewWaiters(now) }

func (o linkOwner) StoreDown(cause error) {
	o.d.events.emit(Event{Kind: EventStoreDown, Host: o.d.host, Err: cause})
}

func (o linkOwner) Replay(lost bool, now Instant) {
	d := o.d
	if lost {
		d.events.emit(Event{Kind: EventStoreLost, Host: d.host})
	}
	for _, t := range d.tables {
		for _, g := range t.all() {
			d.queue.Wake(&g.Gate, now)
			if g.shared != nil {
				d.link.Replay(g.shared, lost, now)
			}
		}
	}
}
