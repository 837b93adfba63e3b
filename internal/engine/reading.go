package engine

import (
	"context"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/calendar"
	"github.com/throttle/throttle/internal/link"
	"github.com/throttle/throttle/internal/link/stored"
	"github.com/throttle/throttle/store"
)

// A realBudget is the budget that a calendar or a line is for. It refers to no call, so
// it can be read after its call has given up.
type realBudget struct {
	Budget
	limit   budget.Limit // zero if only its pauses matter
	reserve int64
}

func (ch *charge) realBudget(host string) realBudget {
	return realBudget{Budget: ch.rule.Budget(host, ch.id, ch.gate.label)}
}

// grain returns how much later than its period a store may give a window's units back.
func (b realBudget) grain() time.Duration {
	return time.Duration(stored.Rounding(&b.limit, b.limit.Period())) * time.Microsecond
}

// read is a calendar.Need's Look. For shared pages it asks the store, if that answers.
func (b realBudget) read(amounts []int64, shared bool) calendar.Reading {
	d := b.dest
	var results []*store.Result
	if shared {
		results = b.peek(amounts)
	}
	now := d.lock()
	defer d.unlock()
	wall := func(at Instant) Instant { return Instant(d.clock.timeOf(at).UnixNano()) }

	var r calendar.Reading
	var paused Hold
	if results != nil && results[0].Outcome == store.Paused {
		paused = Hold{CausePause, Stated, b.scope(), now + results[0].Wait}
	}
	if u := b.restrict(Usage{Left: budget.MaxUnits}, paused, now); u.Left == 0 && u.Hold.Until != 0 {
		r.HeldUntil = wall(u.Hold.Until)
	}
	switch {
	case b.limit.Period() == 0:
	case results == nil:
		meter := &b.openFor(b.host, b.key, now).meter
		r.Left = b.limit.Size() - b.reserve - meter.Spent(now)
		for _, n := range amounts {
			r.FreeAt = append(r.FreeAt, wall(freeAt(meter, now, n+b.reserve)))
		}
	default:
		r.Left = results[0].Left[0] - b.reserve
		for _, result := range results[1:] {
			r.FreeAt = append(r.FreeAt, wall(now+b.fullWait(result.Wait)))
		}
	}
	return r
}

// freeAt returns when a meter will have n units, which it can hold.
func freeAt(m *budget.Meter, now Instant, n int64) Instant {
	if at := m.ReadyAt(now, n); at != never && m.Limit().Shape() == budget.Counter {
		return at // Earliest is early by up to a period
	}
	return m.Earliest(now, n)
}

// fullWait adds what a store leaves out of a wait, since it names none above the period.
func (b realBudget) fullWait(wait time.Duration) time.Duration {
	if wait >= b.limit.Period() {
		return wait + b.grain()
	}
	return wait
}

// peek returns what the store says of the budget and its pauses, and then of each of
// the amounts. It returns nil if no store says.
func (b realBudget) peek(amounts []int64) (results []*store.Result) {
	d := b.dest
	if d.link == nil {
		return nil
	}
	now := d.lock()
	if d.closed {
		d.unlock()
		return nil
	}
	var draws []link.Draw
	for _, wider := range b.withWider() {
		draws = append(draws, link.Draw{Of: wider.table.key(wider.key)})
	}
	if b.limit.Period() > 0 {
		draws[0].Draw = store.Draw{Limit: &b.limit, Term: time.Millisecond} // with no term, pauses do not count
	}
	peeks := []*link.Peek{d.link.Peek(now, draws...)}
	for _, n := range amounts {
		draw := store.Draw{Limit: &b.limit, Units: n, Reserve: b.reserve}
		peeks = append(peeks, d.link.Peek(now, link.Draw{Of: draws[0].Of, Draw: draw}))
	}
	d.unlock()
	for _, peek := range peeks {
		result, err := peek.Wait(context.Background()) // an outage ends it
		if err != nil {
			return nil
		}
		results = append(results, result)
	}
	return results
}
