package ledger

import (
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/link/stored"
	"github.com/throttle/throttle/store"
)

const (
	lineGrace = 50 * time.Millisecond  // how late a replica may be for its turn
	slotGrace = 300 * time.Millisecond // and for its next poll for a slot
	turn      = 5 * time.Millisecond   // allowed to each replica ahead, to take what a window frees
)

func (x *exchange) decideClaims() []store.Result {
	draws := 0
	for _, c := range x.batch.Claims {
		draws += len(c.Draws)
	}
	left := make([]int64, draws)
	results := make([]store.Result, len(x.batch.Claims))
	for i := range results {
		c, r := &x.batch.Claims[i], &results[i]
		r.Left, left = left[:len(c.Draws):len(c.Draws)], left[len(c.Draws):]
		x.decide(c, r)
	}
	return results
}

// decide charges all of a claim's budgets or none, and fills in the result.
func (x *exchange) decide(c *store.Claim, r *store.Result) {
	v := x.judge(c)
	r.Outcome, r.Draw = v.outcome, v.reason
	r.Wait = min(max(0, v.wait), longestWait)
	r.Doubtful = r.Outcome == store.Paused && x.open(c.Draws[r.Draw].Key, nil).doubtful
	willWait := c.Patience >= time.Microsecond && v.wait <= c.Patience
	if r.Outcome == store.Denied && willWait {
		x.joinLine(&c.Draws[r.Draw], v.wait)
	}
	for i := range c.Draws {
		d := &c.Draws[i]
		if d.Limit == nil {
			continue
		}
		b := x.open(d.Key, d.Limit)
		if r.Outcome == store.Granted && !c.Peek {
			x.take(b, d)
		}
		rivals, lowest := b.line.rivals(x.batch.Replica)
		r.Rivals, r.LowestRival = max(r.Rivals, rivals), min(r.LowestRival, lowest)
		r.Left[i] = b.left(d.Limit)
	}
}

// A verdict is a claim's outcome, the draw that is the reason, and the wait.
type verdict struct {
	outcome store.Outcome
	reason  int
	wait    time.Duration
}

func (x *exchange) judge(c *store.Claim) verdict {
	var v verdict
	behind := -1
	for i := range c.Draws {
		d := &c.Draws[i]
		b := x.open(d.Key, d.Limit)
		switch {
		case d.Limit == nil || d.Unchecked:
		case b.holdsUp(d) && !c.Peek:
			behind = i
		default:
			if wait := x.waitInLine(b, d); wait != 0 && (v.outcome == store.Granted || wait > v.wait) {
				v = verdict{store.Denied, i, wait}
			}
		}
		aboutUnitsOnly := c.Peek && d.Limit != nil && d.Term == 0
		if d.Probe || aboutUnitsOnly {
			continue
		}
		if pause := x.pauseLeft(b); pause > 0 && (v.outcome != store.Paused || pause > v.wait) {
			v = verdict{store.Paused, i, pause}
		}
	}
	if behind >= 0 && v.outcome != store.Paused {
		return verdict{store.Behind, behind, 0}
	}
	return v
}

// waitInLine returns the wait for a draw, once the replicas ahead have been served.
func (x *exchange) waitInLine(b *sharedBudget, d *store.Draw) time.Duration {
	ahead, size := b.line.ahead(x.batch.Replica, d.Priority), d.Limit.Size()
	need := d.Units + d.Reserve + ahead.units
	wait := b.wait(d.Limit, min(need, size))
	// A full budget gains nothing by waiting, so it goes to whoever asks, unless it is kept.
	keptWhenFull := ahead.firm && need > size
	kept := wait == 0 && (ahead.higher || keptWhenFull)
	switch {
	case kept && d.Limit.CountsInFlight():
		return unknown
	case kept:
		return min(time.Duration(ahead.places)*turn, lineGrace)
	case wait <= 0:
		return wait
	case need <= size:
	case d.Limit.Shape() == budget.Bucket:
		refill := float64(min(ahead.units, need-size)) / d.Limit.Rate() * float64(time.Second)
		wait += time.Duration(min(refill, float64(longestWait)))
	default:
		wait += time.Duration(ahead.places) * turn
	}
	// Floating point may have added a nanosecond, which must not round up.
	return time.Duration(max(1, stored.Micros(wait-1))) * time.Microsecond
}

// joinLine keeps this replica's turn at a budget until it is due to ask again.
func (x *exchange) joinLine(d *store.Draw, wait time.Duration) {
	if d.NoLine {
		return
	}
	b := x.open(d.Key, nil)
	b.awaited = d
	if d.Reserve > 0 {
		return // it would hold up those who may use the reserve
	}
	lease := min(wait, store.PlaceLease) + lineGrace
	if wait == unknown {
		lease = slotGrace
	}
	b.line.join(x.batch.Replica, d, x.now+lease)
	b.changed = true
}

func (x *exchange) take(b *sharedBudget, d *store.Draw) {
	b.changed = true
	b.line.serve(x.batch.Replica, d.Priority)
	if d.More {
		b.line.join(x.batch.Replica, d, x.now+lineGrace)
	}
	until := end(x.now, d.Limit, d.Term)
	if d.Limit.CountsInFlight() {
		holder := b.holders.join(x.batch.Replica)
		holder.units += d.Units
		holder.expires = until
	} else {
		b.account.Charge(until, d.Units)
	}
}
