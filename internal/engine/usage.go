package engine

import (
	"context"
	"errors"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/link"
	"github.com/throttle/throttle/store"
)

// Usage is the state of one budget. Its fields are throttle.Usage's.
type Usage struct {
	Limit       budget.Limit
	Spent, Left int64
	NextRefill  time.Time
}

// Usage returns the state of the rule's budget for key, over all the processes
// that share a store. host is the one in the key, if any.
func (r *Rule) Usage(ctx context.Context, host string, key uint64) (Usage, error) {
	d := r.dest
	u := r.usage(host, key, d.lock())
	d.unlock()
	if d.link == nil || u.Limit.Shape() == 0 {
		return u, nil
	}
	draw := link.Draw{Of: r.key(key), Draw: store.Draw{Limit: new(u.Limit)}}
	result, err := d.look(ctx, draw)
	if err != nil {
		return Usage{}, err
	}
	u = Usage{Limit: u.Limit, Spent: u.Limit.Size() - result.Left[0], Left: max(0, result.Left[0])}
	if u.Spent > 0 && u.Limit.Period() > 0 {
		draw.Units = u.Left + 1
		if result, err = d.look(ctx, draw); err != nil {
			return Usage{}, err
		}
		u.NextRefill = time.Now().Add(result.Wait)
	}
	return u, nil
}

func (t *table) usage(host string, id uint64, now Instant) Usage {
	if t.find(id) == nil {
		var unused gate
		unused.serve(host)
		limit := *t.limitOf(id, &unused, now)
		return Usage{Limit: limit, Left: limit.Size()}
	}
	m := &t.openFor(host, id, now).meter
	u := Usage{Limit: *m.Limit(), Spent: m.Spent(now)}
	u.Left = max(0, u.Limit.Size()-u.Spent)
	if u.Spent > 0 && u.Limit.Period() > 0 {
		u.NextRefill = t.dest.clock.timeOf(m.Earliest(now, u.Left+1))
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
			now, _ := c.dest.clock.read()
			at = max(at, now+result.Wait)
		} else if !ok || !errors.Is(refusal.Reason, ErrStoreDown) {
			return time.Time{}, err
		}
	}
	return c.dest.clock.timeOf(at), nil
}

// foresee returns when the call could go by this process's account, and what to ask a store.
func (c *Call) foresee() (at Instant, draws []link.Draw, _ *Refusal) {
	d := c.dest
	now := d.lock()
	defer d.unlock()
	c.open(now)
	defer c.close()
	c.capCosts()
	if refusal := c.tooCostly(now); refusal != nil {
		return 0, nil, refusal
	}
	if d.link != nil {
		c.makeStakes(now)
		draws = link.Draws(c.stakes, d.network.SetUp(), now)
	}
	at, _ = c.earliest(c.newWaiter(now), now)
	return max(at, c.advisedUntil(now)), draws, nil
}
