package engine

import (
	"runtime"
	"slices"
	"time"

	"github.com/throttle/throttle/internal/link/control"
	"github.com/throttle/throttle/internal/wire"
	"github.com/throttle/throttle/queue"
)

// Waiter is a call that waits.
type Waiter struct {
	Host, Tenant    string
	TenantName      string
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
		if !w.present() || host != "" && w.call.host != host {
			continue
		}
		c, tenant := w.call, uint64(0)
		if w.Tenant != "" {
			tenant = wire.StableHash(0, w.Tenant)
		}
		wanted := func(ch charge) bool { return slices.Contains(labels, ch.gate.label) }
		isNamed := slices.Contains(labels, tenant) || search(labels).hasName(c.host)
		if len(labels) > 0 && !isNamed && !slices.ContainsFunc(c.charges, wanted) {
			continue
		}
		found = append(found, Waiter{
			Host: c.host, Tenant: Shown(tenant), TenantName: w.Tenant, Priority: w.Priority, Attempts: c.attempts,
			Since: d.clock.timeOf(w.since - c.waited), Deadline: d.clock.timeOf(w.final),
			Hold: d.export(w.explain(lanes.add(w, 0), now), now),
		})
		if len(found) == most {
			break
		}
	}
	return found
}

// present reports whether w still waits. Once it does not, its call may be another's.
func (w *waiter) present() bool { return w.waiting() || w.claiming }

// countHeld groups the calls that wait by rule, cause and source. The
// newest call of a lane stands for the others, except those that have been sent before.
func (d *Destination) countHeld(counter Counter) {
	lanes := laneTotals{}
	for _, w := range d.copyWaiters() {
		if w.Tries > 0 {
			lanes.add(w, w.Ticket)
		} else {
			lanes.add(w, 0)
		}
	}
	d.lock()
	groups := map[hold]*crowd{}
	step := 0
	for _, c := range d.crowds(lanes) {
		step++
		now := d.yieldLock(step)
		if c.lanes > 1 && c.one.present() {
			c.hold.until = max(c.hold.until, c.one.explain(c.asOneLane(), now).until)
		}
		kind := hold{cause: c.hold.cause, source: c.hold.source, at: control.Scope{Rule: c.hold.at.Rule}}
		if group := groups[kind]; group != nil {
			group.hold.merge(c.hold)
			group.calls += c.calls
		} else {
			groups[kind] = c
		}
	}
	for _, group := range groups {
		counter.Held(d.export(group.hold, d.now), group.calls)
	}
	d.unlock()
}

// A crowd is the calls, of any lanes, that one thing holds. Its last call goes only
// after all the others, however they take turns.
type crowd struct {
	hold         hold
	one          *waiter // any of them
	lanes, calls int
	units        map[*queue.Gate]int64
}

// crowds sorts lanes by what holds them. It needs the lock, and gives it up between batches.
func (d *Destination) crowds(lanes laneTotals) map[hold]*crowd {
	crowds := map[hold]*crowd{}
	step := 0
	for _, lane := range lanes {
		step++
		now := d.yieldLock(step)
		if !lane.newest.present() {
			continue
		}
		h := lane.newest.explain(lane, now)
		what := hold{cause: h.cause, source: h.source, at: h.at}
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
func (h *hold) merge(other hold) {
	h.until = max(h.until, other.until)
	if h.at.Key != other.at.Key {
		h.at.Key = 0
	}
	if h.at.Host != other.at.Host {
		h.at.Host = ""
	}
}
