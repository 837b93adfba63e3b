package engine

import (
	"runtime"
	"time"

	"github.com/throttle/throttle/internal/link/control"
	"github.com/throttle/throttle/queue"
)

// Waiter is a call that waits.
type Waiter struct {
	Host, Tenant    string
	Priority        int8
	Attempts        int
	Since, Deadline time.Time
	Hold            Hold
}

// yieldLock gives up the lock for a moment after each batch of a long walk, and
// returns the time.
func (d *Destination) yieldLock(step int) Instant {
	if step%sweepBatch == sweepBatch-1 {
		d.unlock()
		runtime.Gosched()
		d.lock()
	}
	return d.now
}

// copyWaiters takes the lock only to list the waiters, and not to order or count them.
func (d *Destination) copyWaiters() []*waiter {
	d.lock()
	defer d.unlock()
	return d.unsortedWaiters()
}

// A laneTotal adds up the calls of one lane, and what they cost.
type laneTotal struct {
	newest *waiter
	calls  int
	units  []int64 // for each charge
}

// laneTotals are by lane. They read only what never changes in a waiter, so need no lock.
type laneTotals map[laneID]*laneTotal

type laneID struct {
	gates    uint64
	tenant   string
	priority int8
	retried  uint64 // the ticket of a call that is counted apart
}

// add counts w into a lane, and returns that.
func (all laneTotals) add(w *waiter, retried uint64) *laneTotal {
	id := laneID{w.Lane, w.Tenant, w.Priority, retried}
	t := all[id]
	if t == nil || len(t.units) != len(w.Needs) {
		t = &laneTotal{newest: w, units: make([]int64, len(w.Needs))}
		all[id] = t
	}
	t.calls++
	if w.Ticket > t.newest.Ticket {
		t.newest = w
	}
	for i, need := range w.Needs {
		t.units[i] += need.Units
	}
	return t
}

// Waiters returns at most so many of the calls that wait, oldest first. Given a host,
// it leaves out the calls to others; given labels, those that have none of them.
func (d *Destination) Waiters(host string, labels []uint64, most int) (found []Waiter) {
	all, lanes := oldestFirst(d.copyWaiters()), laneTotals{}
	d.lock()
	defer d.unlock()
	for step, w := range all {
		now := d.yieldLock(step)
		if !w.present() {
			continue
		}
		c := w.call
		toOtherHost := host != "" && c.host != host
		if toOtherHost || !search(labels).findsCall(c) {
			continue
		}
		found = append(found, Waiter{
			Host: c.host, Tenant: w.Tenant, Priority: w.Priority, Attempts: c.attempts,
			Since: d.clock.timeOf(w.since - c.waited), Deadline: d.clock.timeOf(w.final),
			Hold: w.explain(lanes.add(w, 0), now),
		})
		if len(found) == most {
			break
		}
	}
	return found
}

// present reports whether w still waits. Once it does not, its call may be another's.
func (w *waiter) present() bool { return w.waiting() || w.claiming }

// countHeld counts the calls that wait by rule, cause and source. Only the newest call of
// each lane is explained, and stands for the others. One that has been sent before may
// have a wait of its own, so it is explained apart.
func (d *Destination) countHeld() map[Hold]int {
	lanes := laneTotals{}
	for _, w := range d.copyWaiters() {
		if w.Tries > 0 {
			lanes.add(w, w.Ticket)
		} else {
			lanes.add(w, 0)
		}
	}
	d.lock()
	defer d.unlock()
	groups := map[Hold]*crowd{}
	step := 0
	for _, c := range d.crowds(lanes) {
		step++
		now := d.yieldLock(step)
		if c.lanes > 1 && c.one.present() {
			c.hold.Until = max(c.hold.Until, c.one.explain(c.asOneLane(), now).Until)
		}
		kind := Hold{Cause: c.hold.Cause, Source: c.hold.Source, At: control.Scope{Rule: c.hold.At.Rule}}
		if group := groups[kind]; group != nil {
			group.hold.merge(c.hold)
			group.calls += c.calls
		} else {
			groups[kind] = c
		}
	}
	held := map[Hold]int{}
	for _, group := range groups {
		group.hold.Until = ifAhead(group.hold.Until, d.now)
		held[group.hold] = group.calls
	}
	return held
}

// A crowd is the calls, of any lanes, that one thing holds. Its last call goes only
// after all the others, however they take turns.
type crowd struct {
	hold         Hold
	one          *waiter // any of them
	lanes, calls int
	units        map[*queue.Gate]int64
}

// crowds sorts lanes by what holds them. It needs the lock, and gives it up between batches.
func (d *Destination) crowds(lanes laneTotals) map[Hold]*crowd {
	crowds := map[Hold]*crowd{}
	step := 0
	for _, lane := range lanes {
		step++
		now := d.yieldLock(step)
		if !lane.newest.present() {
			continue
		}
		h := lane.newest.explain(lane, now)
		what := Hold{Cause: h.Cause, Source: h.Source, At: h.At}
		c := crowds[what]
		if c == nil {
			c = &crowd{hold: h, one: lane.newest, units: map[*queue.Gate]int64{}}
			crowds[what] = c
		}
		c.hold.merge(h)
		c.lanes++
		c.calls += lane.calls
		for i, need := range lane.newest.Needs {
			c.units[need.Gate] += lane.units[i]
		}
	}
	return crowds
}

// asOneLane returns the totals as if all the calls were ahead of one of them.
func (c *crowd) asOneLane() *laneTotal {
	total := &laneTotal{newest: c.one, calls: c.calls}
	for _, need := range c.one.Needs {
		total.units = append(total.units, c.units[need.Gate])
	}
	return total
}

// merge makes h last as long as other, and keeps only the host and key that they share.
func (h *Hold) merge(other Hold) {
	h.Until = max(h.Until, other.Until)
	if h.At.Key != other.At.Key {
		h.At.Key = 0
	}
	if h.At.Host != other.At.Host {
		h.At.Host = ""
	}
}
