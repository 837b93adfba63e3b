package ledger

import (
	"slices"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/link/stored"
	"github.com/throttle/throttle/internal/meter"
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
	left := make([]int64, draws) // one allocation for all the results
	results := make([]store.Result, len(x.batch.Claims))
	for i := range results {
		c, r := &x.batch.Claims[i], &results[i]
		r.Left = slices.Clip(left[:len(c.Draws)])
		left = left[len(c.Draws):]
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
		r.Rivals = max(r.Rivals, rivals)
		r.LowestRival = min(r.LowestRival, lowest)
		r.Left[i] = b.left(d.Limit)
	}
}

// A verdict is a claim's outcome, the draw that is the reason, and the wait.
type verdict struct {
	outcome store.Outcome
	reason  int
	wait    time.Duration
}

// judge goes through the draws in order. A pause replaces any verdict but a longer pause,
// and a wait for units replaces any that is shorter. Unless that ends in a pause, a claim
// is Behind if an earlier one of the batch waits for any of its budgets.
func (x *exchange) judge(c *store.Claim) verdict {
	var v verdict // Granted
	behind := -1
	for i := range c.Draws {
		d := &c.Draws[i]
		b := x.open(d.Key, d.Limit)
		needsUnits := d.Limit != nil && !d.Unchecked
		if needsUnits && b.holdsUp(d) && !c.Peek {
			behind = i
		} else if needsUnits {
			v.deny(i, x.waitInLine(b, d))
		}
		aboutUnitsOnly := c.Peek && d.Limit != nil && d.Term == 0
		if !d.Probe && !aboutUnitsOnly {
			v.pause(i, x.pauseLeft(b))
		}
	}
	if behind >= 0 && v.outcome != store.Paused {
		return verdict{outcome: store.Behind, reason: behind}
	}
	return v
}

// deny takes in the wait for a draw's units, which may be zero or unknown.
func (v *verdict) deny(draw int, wait time.Duration) {
	if wait != 0 && (v.outcome == store.Granted || wait > v.wait) {
		*v = verdict{outcome: store.Denied, reason: draw, wait: wait}
	}
}

// pause takes in what is left of a draw's pause, which may be zero.
func (v *verdict) pause(draw int, left time.Duration) {
	if left > 0 && (v.outcome != store.Paused || left > v.wait) {
		*v = verdict{outcome: store.Paused, reason: draw, wait: left}
	}
}

// waitInLine returns the wait for a draw, once the replicas ahead have been served.
func (x *exchange) waitInLine(b *sharedBudget, d *store.Draw) time.Duration {
	ahead := b.line.ahead(x.batch.Replica, d.Priority)
	size := d.Limit.Size()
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
	case need > size:
		wait += ahead.timeToServe(need-size, d.Limit)
	}
	// Floating point may have added a nanosecond, which must not round up.
	return time.Duration(max(1, stored.Micros(wait-1))) * time.Microsecond
}

// timeToServe returns the further wait for units that even a full budget does not have.
func (b backlog) timeToServe(excess int64, limit *budget.Limit) time.Duration {
	if limit.Shape() != budget.Bucket {
		return time.Duration(b.places) * turn
	}
	refill := meter.RefillTime(float64(min(b.units, excess)), limit.Rate())
	return time.Duration(min(refill, float64(longestWait)))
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
