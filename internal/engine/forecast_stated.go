package engine

import (
	"slices"
	"time"

	"github.com/throttle/throttle/budget"
)

// maxStatedQuotas bounds the long quotas that one gate has forecasts for.
const maxStatedQuotas = 4

// A statedQuota is a long quota that the provider's responses count. Its forecast
// includes what other programs spend, and needs no rule.
type statedQuota struct {
	unit     string
	size     int64
	limit    budget.Limit // over the longest time that a response has named
	refillAt Instant      // or zero
	trend    trend
}

// watchQuotas feeds the forecasts with what a response said.
func (a *attempt) watchQuotas(quotas []Quota, now Instant) {
	if !a.policy.Learn {
		return
	}
	for i := range quotas {
		q := &quotas[i]
		ch := a.about(q.Rule)
		if ch.isNamed(q.Rule) {
			q = new(*q) // the outcome stays as it came
			q.Unit = ch.rule.Unit
		}
		if q.Used == 0 || q.completeFrom(ch) {
			ch.gate.watchStated(q, now)
		}
	}
}

// watchStated takes in a response's report on a quota, if that is a long one.
func (g *gate) watchStated(q *Quota, now Instant) {
	period := max(q.Window, q.Reset)
	s := g.stated(q.Unit, q.Limit)
	if s == nil {
		if period < LongQuota || q.Limit <= 0 {
			return
		}
		s = g.learn().addStated(q.Unit, q.Limit)
	}
	if period > s.limit.Period() {
		s.limit = budget.FixedWindow(int(q.Limit), period)
		if q.Refills || q.Reset == 0 {
			s.limit = budget.SlidingWindow(int(q.Limit), period)
		}
	}
	if q.Reset > 0 && !q.Refills {
		s.refillAt = now + q.Reset
	}
	s.trend.observe(now, q.Limit-q.Remaining, &s.limit)
}

// addStated makes room by forgetting the oldest, whose size has probably changed.
func (l *learned) addStated(unit string, size int64) *statedQuota {
	if len(l.stated) == maxStatedQuotas {
		l.stated = slices.Delete(l.stated, 0, 1)
	}
	l.stated = append(l.stated, statedQuota{unit: unit, size: size})
	return &l.stated[len(l.stated)-1]
}

// stated returns the gate's quota of this unit and size, or nil.
func (g *gate) stated(unit string, size int64) *statedQuota {
	if g.learned == nil {
		return nil
	}
	for i := range g.learned.stated {
		if s := &g.learned.stated[i]; s.size == size && s.unit == unit {
			return s
		}
	}
	return nil
}

// forecastStated returns the forecast for s, which may be nil, at a multiple of its rate.
func (d *Destination) forecastStated(s *statedQuota, times float64, now Instant) Forecast {
	if s == nil {
		return Forecast{}
	}
	var refill time.Time
	if s.refillAt != 0 {
		refill = d.clock.timeOf(s.refillAt)
	}
	u := Usage{Limit: s.limit, Left: s.limit.Size() - s.trend.spent, NextRefill: refill}
	return d.forecast(u, times*s.trend.rate(now), now)
}

// soonest returns the forecast for a budget at a multiple of the rate: by our own
// account, or by the provider's if that runs out first.
func (t *table) soonest(g *gate, u Usage, times float64, now Instant) Forecast {
	first := t.dest.forecast(u, times*g.trend.rate(now), now)
	for _, g := range [...]*gate{g, g.lane()} {
		if g == nil || g.learned == nil {
			continue
		}
		for i := range g.learned.stated {
			s := &g.learned.stated[i]
			f := t.dest.forecastStated(s, times, now)
			isSooner := !first.BeforeRefill || f.RunsOut.Before(first.RunsOut)
			if s.unit == t.unit && f.BeforeRefill && isSooner {
				first = f
			}
		}
	}
	return first
}
