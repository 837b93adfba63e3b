package engine

import (
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/learn/arrival"
	"github.com/throttle/throttle/internal/learn/pace"
)

// take charges every gate.
func (c *Call) take(now Instant) {
	if c.worthTracing(now) {
		c.trace = &Trace{dest: c.dest, call: c}
	}
	c.takeUntraced(now)
}

// worthTracing reports whether it matters when the call is really written.
func (c *Call) worthTracing(now Instant) bool {
	for i := range c.charges {
		ch := &c.charges[i]
		if ch.counts(now) && c.dest.network.WorthTracing(&ch.gate.meter, now, ch.units) {
			return true
		}
	}
	return false
}

func (c *Call) takeUntraced(now Instant) {
	d := c.dest
	c.held, c.slots = true, 0
	c.sentAt, c.fastest = now, 0
	d.total.Sent++
	if d.link == nil {
		c.takeNumber()
	}
	if len(d.watches) > 0 {
		c.countProbe(now)
	}
	charges := c.charges
	for i := range charges {
		ch := &charges[i]
		g := ch.gate
		ch.sending = g.traffic.Send(now, g.state(), &c.attempt, c.attempts+1)
		ch.slot, ch.spent = false, ch.units
		ch.metered = ch.counts(now)
		if ch.metered {
			c.hold(ch, now)
		}
	}
	// The first charge is a lane only where no rule matches.
	if first := &charges[0]; first.rule == d.lanes && first.gate.traffic.Flying == pace.ColdStart && c.policy.Learn {
		first.gate.learn().RampUp(now)
	}
}

// hold takes the charge's units from its meter, until the call is known to have arrived.
func (c *Call) hold(ch *charge, now Instant) {
	d, meter := c.dest, &ch.gate.meter
	limit := ch.rule.traitsOf(meter.Limit())
	if limit.slots {
		ch.slot = true
		c.slots++
	}
	slack := limit.slack
	if limit.byTrips {
		c.fastest = d.network.Fastest()
	}
	if limit.single {
		slack = d.network.Slack(limit.of)
	}
	meter.Take(&ch.hold, now, ch.units, now+d.network.SetUp()+slack)
	tally := ch.rule.tally
	tally.Sent++
	tally.lastKey = ch.id
	if d.link == nil && (ch.rule.AlertSpent > 0 || limit.long) {
		c.watchSpending(ch, meter.Spent(now))
	}
}

// traits are what every call asks of a limit. A table keeps those of the last one, since
// its gates mostly have the same.
type traits struct {
	of      *budget.Limit
	slack   time.Duration
	slots   bool // it counts calls in flight
	single  bool // it has no burst
	long    bool // it gets a forecast
	byTrips bool // round trips have a say in when its calls count as having arrived
}

func (t *table) traitsOf(limit *budget.Limit) *traits {
	if t.traits.of != limit {
		t.traits = newTraits(limit)
	}
	return &t.traits
}

func newTraits(limit *budget.Limit) traits {
	return traits{
		of: limit, slack: limit.Slack(), slots: limit.CountsInFlight(), single: limit.Size() == 1,
		long: limit.Period() >= LongQuota, byTrips: arrival.GoesByTrips(limit),
	}
}
