package engine

import (
	"context"
	"errors"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/link"
	"github.com/throttle/throttle/internal/link/control"
	"github.com/throttle/throttle/store"
)

// Usage is the state of one budget.
type Usage struct {
	Limit       budget.Limit
	Spent, Left int64
	NextRefill  time.Time
	Hold        Hold
	Forecast    Forecast
}

// Budget is one budget of a rule.
type Budget struct {
	*table
	host       string // the one under a wildcard that it is asked about, if any
	key, label uint64
}

// Budget returns the rule's for a key.
func (r *Rule) Budget(host string, key, label uint64) Budget {
	return Budget{r.table, host, key, label}
}

// Usage returns the state of b, over all the processes that share a store.
func (b Budget) Usage(ctx context.Context) (Usage, error) {
	d := b.dest
	now := d.lock()
	if d.link == nil {
		defer d.unlock()
		return b.usage(now), nil
	}
	u := b.account(now)
	var draws []link.Draw
	for _, wider := range b.withWider() {
		draws = append(draws, link.Draw{Of: wider.table.key(wider.key)})
	}
	limited := u.Limit.Shape() != 0
	if limited {
		draws[0].Draw = store.Draw{Limit: new(u.Limit), Term: time.Millisecond} // with no term, pauses do not count
	}
	result, err := d.askStore(ctx, draws...)
	if err != nil {
		return Usage{}, err
	}
	if limited {
		u = Usage{Limit: u.Limit, Spent: u.Limit.Size() - result.Left[0], Left: max(0, result.Left[0])}
	}
	if limited && u.refills() {
		oneMore := store.Draw{Limit: draws[0].Limit, Units: u.Left + 1}
		refill, err := d.look(ctx, link.Draw{Of: draws[0].Of, Draw: oneMore})
		if err != nil {
			return Usage{}, err
		}
		u.NextRefill = time.Now().Add(refill.Wait)
	}
	now = d.lock()
	defer d.unlock()
	var shared Hold
	if result.Outcome == store.Paused {
		shared = Hold{CausePause, Stated, b.scope(), now + result.Wait}
	}
	return b.withForecast(b.restrict(u, shared, now), now), nil
}

// refills reports whether time alone will give units back.
func (u *Usage) refills() bool { return u.Spent > 0 && u.Limit.Period() > 0 }

// usage is Usage, from what this process alone knows.
func (b Budget) usage(now Instant) Usage {
	u := b.restrict(b.account(now), Hold{}, now)
	if b.dest.link != nil {
		return u // our share alone says nothing of when the budget runs out
	}
	return b.withForecast(u, now)
}

// account returns what the budget's own meter shows.
func (b Budget) account(now Instant) Usage {
	if b.find(b.key) == nil {
		var unused gate
		unused.serve(b.host)
		limit := *b.limitOf(b.key, &unused, now)
		return Usage{Limit: limit, Left: limit.Size()}
	}
	m := &b.open(b.key, now).meter
	u := Usage{Limit: *m.Limit(), Spent: m.Spent(now)}
	u.Left = max(0, u.Limit.Size()-u.Spent)
	if u.refills() {
		u.NextRefill = b.dest.clock.timeOf(m.Earliest(now, u.Left+1))
	}
	return u
}

// scope returns the calls that draw on b.
func (b Budget) scope() control.Scope {
	s := control.Scope{Rule: b.lastingName, Key: b.label}
	if g := b.find(b.key); g != nil && b.label == 0 {
		s = b.scopeOf(g)
	}
	if b.dest.policy.Wildcard && b.host != "" {
		s.Host = b.host
	}
	return s
}

// withWider returns b, and then the budgets that all its calls draw on too.
func (b Budget) withWider() []Budget {
	d, all := b.dest, []Budget{b}
	if host := b.scope().Host; host != "" {
		all = append(all, Budget{table: d.whole.table, key: d.hash(0, host)})
	} else if !d.policy.Wildcard {
		all = append(all, Budget{table: d.whole.table})
	}
	for _, r := range d.policy.forAll {
		if r.Plan == b.plan && r.table != b.table {
			all = append(all, Budget{table: r.table})
		}
	}
	return all
}

// restrict lowers what is left to what pauses and the provider's quotas allow. shared
// is the store's pause, if any.
func (b Budget) restrict(u Usage, shared Hold, now Instant) Usage {
	pause, quota, left := b.holds(&u, now)
	// Our own pause comes back from the store a little longer, and there has no source.
	isOurOwn := pause.Holds() && shared.Until <= pause.Until+link.Heartbeat
	if shared.Holds() && !isOurOwn {
		pause = shared
	}
	quotaOutlasts := left <= 0 && quota.Until > pause.Until
	switch {
	case pause.Holds() && !quotaOutlasts:
		u.Hold, left = pause, 0
	case quota.Holds():
		u.Hold = quota
	default:
		return u
	}
	u.Hold.Until = ifAhead(u.Hold.Until, now)
	end := b.dest.Time(u.Hold.Until)
	if u.Left > 0 || u.NextRefill.Before(end) {
		u.NextRefill = end
	}
	u.Left = left
	return u
}

// holds returns the longest pause of b's calls, and the provider's tightest quota if
// that has less left than u. left is the lesser of the two.
func (b Budget) holds(u *Usage, now Instant) (pause, quota Hold, left int64) {
	if p := b.dest.operatorPause(b.scope()); p.Until > now {
		pause = Hold{CausePause, Configured, p.Scope, p.Until}
	}
	left = u.Left
	consult := func(t *table, g *gate) {
		if g == nil || g.learned == nil {
			return
		}
		pause.atLeast(t.pauseAt(g, now))
		for _, q := range g.learned.Snapshot(now).Quotas {
			saysSomething := q.Left == 0 || !u.Limit.CountsInFlight()
			if q.Unit == b.unit && q.Left < left && saysSomething {
				left, quota = q.Left, Hold{CauseQuota, Stated, t.placeOf(g), q.RefillAt}
			}
		}
	}
	for _, wider := range b.withWider() {
		consult(wider.table, wider.find(wider.key))
	}
	if g := b.find(b.key); g != nil {
		consult(b.table, g.lane())
	}
	return pause, quota, left
}

// look asks the store without charging. Its error is the context's, or a [*Refusal].
func (d *Destination) look(ctx context.Context, draws ...link.Draw) (*store.Result, error) {
	d.lock()
	return d.askStore(ctx, draws...)
}

// Foresee returns the earliest that a routed call could go. It charges nothing.
func (c *Call) Foresee() (time.Time, error) {
	at, draws, refusal := c.foresee()
	if refusal != nil {
		return time.Time{}, refusal
	}
	if draws == nil {
		return c.dest.clock.timeOf(at), nil
	}
	result, err := c.dest.look(c.ctx, draws...)
	if refusal, ok := errors.AsType[*Refusal](err); ok && errors.Is(refusal.Reason, ErrStoreDown) {
		return c.dest.clock.timeOf(at), nil
	}
	if err != nil {
		return time.Time{}, err
	}
	at, _, _ = c.foresee() // the answer may have brought an operator's pause, or its end
	now := c.dest.clock.now()
	return c.dest.clock.timeOf(max(at, now+result.Wait)), nil
}

// foresee returns when the call could go from what this process alone knows, and what to ask a store.
func (c *Call) foresee() (at Instant, draws []link.Draw, _ *Refusal) {
	d := c.dest
	now := d.lock()
	defer d.unlock()
	c.prepare(now)
	defer c.close()
	if refusal := c.tooCostly(now); refusal != nil {
		return 0, nil, refusal
	}
	if refusal := c.overCap(nil, now, now); refusal != nil {
		return 0, nil, refusal
	}
	if d.link != nil {
		c.makeStakes(now)
		draws = link.Draws(c.stakes, d.network.SetUp(), now)
	}
	w := c.newWaiter(now)
	c.waitUntil = never // or a chance to probe would pass for the end of a pause
	at = now
	for i := range c.charges {
		c.eachObstacle(i, d.queue.AllAhead(&w.Waiter, i), now, func(o obstacle) { at = max(at, o.certain, o.expected) })
		// A call may go to test a quota that is said to be spent, but is unlikely to pass.
		if learned := c.charges[i].gate.learned; learned != nil {
			at = max(at, learned.SpentUntil(now, &c.attempt))
		}
	}
	return at, draws, nil
}
