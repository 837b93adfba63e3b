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

// Usage is the state of one budget. Its fields are throttle.Usage's.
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
	u := b.account(now)
	if d.link == nil {
		defer d.unlock()
		return b.withForecast(b.restrict(u, hold{}, now), now), nil
	}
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
	if limited && u.Spent > 0 && u.Limit.Period() > 0 {
		refill, err := d.look(ctx, link.Draw{Of: draws[0].Of, Draw: store.Draw{Limit: draws[0].Limit, Units: u.Left + 1}})
		if err != nil {
			return Usage{}, err
		}
		u.NextRefill = time.Now().Add(refill.Wait)
	}
	now = d.lock()
	defer d.unlock()
	var shared hold
	if result.Outcome == store.Paused {
		shared = hold{CausePause, Stated, b.scope(), now + result.Wait}
	}
	return b.withForecast(b.restrict(u, shared, now), now), nil
}

// usage is Usage, from what this process alone knows.
func (b Budget) usage(now Instant) Usage {
	u := b.restrict(b.account(now), hold{}, now)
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
	if u.Spent > 0 && u.Limit.Period() > 0 {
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
func (b Budget) restrict(u Usage, shared hold, now Instant) Usage {
	d := b.dest
	var pause, quota hold
	if p := d.operatorPause(b.scope()); p.Until > now {
		pause = hold{CausePause, Configured, p.Scope, p.Until}
	}
	left := u.Left
	consult := func(t *table, g *gate) {
		if g == nil || g.learned == nil {
			return
		}
		pause.atLeast(t.pauseAt(g, now))
		for _, q := range g.learned.Snapshot(now).Quotas {
			saysSomething := q.Left == 0 || !u.Limit.CountsInFlight()
			if q.Unit == b.unit && q.Left < left && saysSomething {
				left, quota = q.Left, hold{CauseQuota, Stated, t.placeOf(g), q.RefillAt}
			}
		}
	}
	for _, wider := range b.withWider() {
		consult(wider.table, wider.find(wider.key))
	}
	if g := b.find(b.key); g != nil {
		consult(b.table, g.lane())
	}
	// Our own pause comes back from the store a little longer, and there has no source.
	if shared.cause != noCause && (pause.cause == noCause || shared.until > pause.until+link.Heartbeat) {
		pause = shared
	}
	h := quota
	if pause.cause != noCause && (left > 0 || pause.until >= quota.until) {
		left, h = 0, pause
	}
	if h.cause != noCause {
		u.Hold = d.export(h, now)
		if u.Left > 0 || u.NextRefill.Before(u.Hold.Until) {
			u.NextRefill = u.Hold.Until
		}
		u.Left = left
	}
	return u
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
	if draws != nil {
		result, err := c.dest.look(c.ctx, draws...)
		if refusal, ok := errors.AsType[*Refusal](err); err == nil {
			at, _, _ = c.foresee() // the answer may have brought an operator's pause, or its end
			now, _ := c.dest.clock.read()
			at = max(at, now+result.Wait)
		} else if !ok || !errors.Is(refusal.Reason, ErrStoreDown) {
			return time.Time{}, err
		}
	}
	return c.dest.clock.timeOf(at), nil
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
