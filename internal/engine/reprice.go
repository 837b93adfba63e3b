package engine

import (
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// pricing is the state of [Call.Reprice].
type pricing struct {
	limiter *rate.Limiter // under the destination's lock
	// round counts the repricings, so that a call that was priced before one and
	// had not yet reached the queue is priced again too.
	round atomic.Uint32
}

// Reprice sends the waiters in the attempt's lane to be routed again, which asks
// for their costs anew. Each time is work for the whole queue, so it is limited.
func (a *attempt) Reprice() {
	const perSecond, atOnce = 1, 10
	d := a.dest
	now := d.lock()
	defer d.unlock()
	p := &d.policy.pricing
	if p.limiter == nil {
		p.limiter = rate.NewLimiter(perSecond, atOnce)
	}
	if lane := &a.charges[a.lane]; p.limiter.AllowN(time.Unix(0, int64(now)), 1) {
		p.round.Add(1)
		d.reroute(func(c *Call) bool {
			other := &c.charges[c.lane]
			return other.id == lane.id && other.rule.table == lane.rule.table
		}, now)
	}
}
