package engine

import (
	"fmt"
	"time"

	"github.com/throttle/throttle/budget"
)

const (
	// LongQuota is the shortest period that gets a forecast. Calls simply wait out a shorter one.
	LongQuota = 5 * time.Minute

	// Spending must go on for leastSpan to have a rate. One burst has none.
	leastSpan = 10 * time.Second
	// A stretch of spending lasts at least leastStretch. It ends once it has taken a share
	// of the budget, so that a surge shows soon, or a share of the period, so that a
	// trickle is averaged over many calls.
	leastStretch       = 20 * time.Second
	leastStretchUnits  = 10
	stretchesPerBudget = 20
	stretchesPerPeriod = 24
	// Spending starts afresh after a rest of this part of the period.
	restsPerPeriod = 8
)

// Forecast says where the present rate of spending leads.
type Forecast struct {
	Rate         float64
	RunsOut      time.Time
	BeforeRefill bool
}

// A trend measures how fast a budget is being spent, over the last stretch and the
// present one. It looks only at how much is spent, so it sees what refills meanwhile,
// and with a store what other processes take.
type trend struct {
	last, present sample  // where those stretches began
	spent         int64   // when last seen
	grewAt        Instant // when that last rose
	alerted       bool    // Alert.RunsOut has been raised for this episode
}

type sample struct {
	at    Instant
	spent int64
}

// observe takes in what a budget has spent by now.
func (t *trend) observe(now Instant, spent int64, limit *budget.Limit) {
	before := t.spent
	t.spent = spent
	hasRefilled := spent < t.last.spent
	if spent <= before && !hasRefilled {
		return
	}
	rested := now-t.grewAt > limit.Period()/restsPerPeriod
	t.grewAt = now
	if before == 0 || hasRefilled || rested {
		t.present = sample{now, spent}
		t.last = t.present
		return
	}
	lasted := now - t.present.at
	tookShare := spent-t.present.spent >= max(leastStretchUnits, limit.Size()/stretchesPerBudget)
	lastedShare := lasted >= limit.Period()/stretchesPerPeriod
	if lasted >= leastStretch && (tookShare || lastedShare) {
		t.last, t.present = t.present, sample{now, spent}
	}
}

// rate returns the units spent in a second, or zero if spending has hardly begun or has stopped.
func (t *trend) rate(now Instant) float64 {
	if t == nil {
		return 0
	}
	span := t.grewAt - t.last.at
	hasStopped := now-t.grewAt > max(span, leastStretch)
	if span < leastSpan || hasStopped {
		return 0
	}
	return float64(t.spent-t.last.spent) / (now - t.last.at).Seconds()
}

// watch gives the gate's trend what is spent now, if its quota is long. A key that is
// used only once, as a device often is, never gets a trend.
func (g *gate) watch(now Instant, spent int64) {
	limit := g.meter.Limit()
	if limit.Period() < LongQuota {
		return
	}
	if g.trend == nil && spent > 1 {
		g.trend = new(trend)
	}
	if g.trend != nil {
		g.trend.observe(now, spent, limit)
	}
}

// forecast returns where spending at this rate leads a budget.
func (d *Destination) forecast(u Usage, rate float64, now Instant) Forecast {
	if rate <= 0 || u.Left <= 0 {
		return Forecast{Rate: max(0, rate)}
	}
	lasts := time.Duration(min(float64(u.Left)/rate*float64(time.Second), float64(century)))
	f := Forecast{Rate: rate, RunsOut: d.clock.timeOf(now + lasts)}
	// Units that come back one by one are in the rate already. All are back within a period.
	f.BeforeRefill = lasts < u.Limit.Period()
	if refillsAtOnce(u.Limit) {
		f.BeforeRefill = f.RunsOut.Before(u.NextRefill)
	}
	return f
}

func refillsAtOnce(l budget.Limit) bool {
	return l.ByClock() || l.Equal(budget.FixedWindow(int(l.Size()), l.Period()))
}

// withForecast adds the forecast to a Usage that has just been read, and feeds the trend with it.
func (b Budget) withForecast(u Usage, now Instant) Usage {
	if u.Limit.Period() < LongQuota || u.Spent == 0 {
		return u
	}
	g := b.find(b.key)
	if g == nil { // only other processes have used it
		g = b.openFor(b.host, b.key, now)
		g.label = b.label
	}
	g.watch(now, u.Spent)
	u.Forecast = b.soonest(g, u, 1, now)
	return u
}

// watchSpending feeds the forecast and the alerts, when ch has just taken its budget to spent.
func (c *Call) watchSpending(ch *charge, spent int64) {
	now := c.dest.now
	ch.gate.watch(now, spent)
	c.alertOnShare(ch, spent)
	if ch.rule.AlertRunsOut > 0 && ch.gate.trend != nil {
		c.alertOnForecast(ch, spent, now)
	}
}

// alertOnForecast begins an episode when the budget will run out within the mark and
// before it refills. It ends when even twice the rate would not do that.
func (c *Call) alertOnForecast(ch *charge, spent int64, now Instant) {
	d, g := c.dest, ch.gate
	limit := g.meter.Limit()
	u := Usage{Limit: *limit, Left: limit.Size() - spent}
	if u.Left <= 0 {
		return
	}
	u.NextRefill = d.clock.timeOf(g.meter.Earliest(now, limit.Size()))
	// lasts returns how long the budget does at a multiple of the rate, and whether that is too short.
	lasts := func(times float64) (left time.Duration, tooShort bool) {
		f := ch.rule.soonest(g, u, times, now)
		left = f.RunsOut.Sub(d.clock.timeOf(now))
		return left, f.BeforeRefill && left <= ch.rule.AlertRunsOut
	}
	if g.trend.alerted {
		_, g.trend.alerted = lasts(2)
		return
	}
	left, tooShort := lasts(1)
	if tooShort {
		g.trend.alerted = true
		detail := fmt.Sprintf("runs out in about %v, before it refills", left.Round(time.Second))
		c.emitAt(ch, Event{Kind: EventAlert, Wait: left, Detail: detail})
	}
}
