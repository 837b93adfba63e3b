package engine

import (
	"cmp"
	"errors"
	"sync/atomic"
	"time"

	"github.com/throttle/throttle/internal/wire"
)

// ErrNotTaken says that a rival was not charged, and may enter another race.
var ErrNotTaken = errors.New("not taken")

// A Race is between rivals: routed calls that are different ways to make one call,
// perhaps at different destinations. The first to find room leads, and no other
// is charged. Their destinations share no lock, only the leader.
type Race struct{ leader atomic.Pointer[Call] }

// nobody leads a race that was stopped.
var nobody = new(Call)

// Decided reports whether a rival leads, or the race was stopped. A store may yet
// turn the leader away.
func (r *Race) Decided() bool { return r.leader.Load() != nil }

// Stop keeps any further rival from leading. It reports false if the race was decided already.
func (r *Race) Stop() bool { return r.leader.CompareAndSwap(nil, nobody) }

// rivalry is a call's part in a Race.
type rivalry struct {
	race *Race
	Terms
	fullFor time.Duration
}

// Terms are what a rival knows of the call that it stands for.
type Terms struct {
	Attempts int
	Waited   time.Duration
	Rest     Rest          // from the last attempt that went this way
	Limit    time.Duration // the longest wait that is left, if it is less than the call's own
	Queue    bool          // wait for room; otherwise only take what is there
	Quiet    bool          // the wait has had its event
	Extra    bool          // another rival counts for the call among those that wait in this queue
}

// Rest is the wait that a throttle has left one call with.
type Rest struct{ until, stated Instant }

// Rest returns the wait after the call's last attempt.
func (c *Call) Rest() Rest { return Rest{c.restUntil, c.statedUntil} }

// Enter makes the call a rival in r, and is then Queue. It and Await may also return
// [ErrNotTaken]. A rival's refusals are not counted, since the call may yet go another way.
func (c *Call) Enter(r *Race, t Terms) (waits bool, err error) {
	c.rival = &rivalry{race: r, Terms: t}
	c.attempts = t.Attempts
	longestWait := max(0, cmp.Or(c.options.MaxWait, c.policy.MaxWait))
	c.waited = max(t.Waited, longestWait-t.Limit)
	c.restUntil, c.statedUntil = t.Rest.until, t.Rest.stated
	waits, err = c.Queue(nil)
	if !waits {
		return false, err
	}
	select {
	case <-c.waiter.done: // the queue has decided already
		return false, c.Await()
	default:
		return true, nil
	}
}

// SharesQueue reports whether two routed calls count against the same MaxQueue.
func (c *Call) SharesQueue(other *Call) bool {
	return c.dest == other.dest && (c.host == other.host || !c.policy.hostsApart)
}

// LeaveRace ends a rival's wait, unless it leads.
func (c *Call) LeaveRace() {
	now := c.dest.lock()
	defer c.dest.unlock()
	if c.waiter.waiting() && c.rival.race.leader.Load() != c {
		c.waiter.dismiss(ErrNotTaken, now)
	}
}

// FullFor returns how long the rival was sure to be held when it last entered.
func (c *Call) FullFor() time.Duration { return c.rival.fullFor }

// leads reports whether a call that has found room may take it.
func (c *Call) leads() bool {
	if c.rival == nil {
		return true
	}
	leader := &c.rival.race.leader
	return leader.CompareAndSwap(nil, c) || leader.Load() == c
}

// staysInRace reports whether a rival that has just entered goes on, to be charged or to wait.
func (c *Call) staysInRace(free bool, now Instant) bool {
	if free {
		return c.leads()
	}
	for i := range c.charges {
		if at := c.readyAt(i, now); at != never {
			c.rival.fullFor = max(c.rival.fullFor, at-now)
		}
	}
	return c.rival.Queue
}

// laneInQueue returns the call's queue.Waiter.Lane. Each rival has its own: the
// rivals ahead of it may go elsewhere, so they are no reason to refuse it.
func (c *Call) laneInQueue() uint64 {
	if c.rival != nil {
		return wire.Mix(c.fingerprint(), c.ticket)
	}
	return c.fingerprint()
}

// AddMemberScopes is AddScopes for a call by one member of a pool. The member has
// its own lanes, even where no rule tells it from the others.
func (c *Call) AddMemberScopes(host, member uint64) {
	c.addLane(wire.Mix(member, c.fingerprint()))
	c.Add(c.dest.whole, host, 1, 0)
}

// StartOver makes a call that has waited so long ready to go another way than its last attempt.
func (c *Call) StartOver(waited time.Duration) {
	c.waited = waited
	c.restUntil, c.statedUntil = 0, 0
	c.givenUp, c.bodyKnown = false, false
	c.endpointHash = 0
}
