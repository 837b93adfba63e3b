package pick

import (
	"time"

	"github.com/throttle/throttle/internal/engine"
	"github.com/throttle/throttle/internal/wire"
	"github.com/throttle/throttle/queue"
)

// This file has a call's wait for its turn to ask the members.

// waiting is a call's time in line.
type waiting struct {
	line     uint64
	place    *place // nil while it is not in line
	bounds   engine.Bounds
	deadline time.Duration
	crowded  bool // it was dropped from a full line
	// mayHoldOthers says that calls with other keys share its line, so that it must
	// leave if a budget of its own comes to hold it.
	mayHoldOthers bool
	passedTurn    bool // see passTurnEarly
}

func (c *Call) inLine() bool { return c.place != nil }

func (c *Call) leaveLine() {
	if c.inLine() {
		c.place.leave()
		c.place = nil
	}
}

// awaitTurn stands in line. A call that cannot wait for its turn steps out and
// asks the members itself, so that they have the last word on every call.
func (c *Call) awaitTurn() error {
	for !c.inLine() || c.mayHoldOthers {
		line, err := c.findLine()
		if err != nil {
			return err
		}
		if c.inLine() && line == c.line {
			return nil
		}
		c.leaveLine()
		c.line = line
		if err := c.join(); err != nil {
			return err
		}
	}
	return nil
}

func (c *Call) join() error {
	c.place = c.set.lines.newPlace(c.line)
	if c.skipsLine() {
		c.mayHoldOthers = false
		return nil
	}
	c.stand()
	select {
	case <-c.place.called:
	default:
		c.waitInLine()
	}
	if c.place.wasDropped() {
		c.crowded = true
		c.deadline = c.set.now()
	}
	return c.ctx.Err()
}

// skipsLine reports whether the call waits in the members' queues from the start.
func (c *Call) skipsLine() bool {
	// What holds a call that is sent again, or is pinned, may hold no other call in line.
	if c.attempts > 0 || c.options.Pinned {
		return true
	}
	return c.inHurry() && len(c.states) <= fewMembers
}

// inHurry reports whether the members' queues may put the call ahead of an earlier
// one, which has too little of its deadline left.
func (c *Call) inHurry() bool { return c.bounds.ByContext && c.withStandbys && !c.options.Job }

// findLine returns the call's line, by the first member's rules.
func (c *Call) findLine() (uint64, error) {
	pair, err := c.pair()
	if err != nil {
		return 0, err
	}
	if c.line == 0 {
		c.setDeadline(pair.First)
	}
	line := pair.First.Budgets()
	if c.line == 0 || c.mayHoldOthers {
		line = pair.Line()
	}
	c.mayHoldOthers = line != pair.First.Budgets()
	if !c.withStandbys {
		line = ^line // a line apart from the calls that may use a standby
	}
	return wire.Mix(line, c.options.Kind), nil
}

func (c *Call) pair() (engine.Pair, error) {
	first, err := c.route(0)
	if err != nil {
		return engine.Pair{}, err
	}
	second, err := c.route(min(1, len(c.states)-1))
	return engine.Pair{First: first.Call, Second: second.Call}, err
}

func (c *Call) setDeadline(routed *engine.Call) {
	now := c.set.now()
	c.bounds = routed.Bounds(c.waited + now - c.began)
	wait := c.bounds.Wait
	if !c.withStandbys && c.bounds.ByContext {
		wait -= wait / 4 // which a standby needs for its answer
	}
	c.deadline = now + wait
}

// stand joins the line. If the calls ahead are sure to take all the room that there
// will be, the call's deadline is now.
func (c *Call) stand() {
	w := queue.Waiter{Tenant: c.options.Tenant, Priority: c.options.Priority, Ticket: c.ticket}
	by := c.set.began.Add(c.deadline)
	ahead := c.place.stand(w, by, c.bounds.MaxQueue)
	c.ticket = c.place.Ticket
	if ahead == 0 || c.inHurry() {
		return
	}
	// Counting further than is needed lets the next calls skip this.
	room := c.room(time.Until(by), 2*ahead+1)
	if room > ahead {
		c.place.foundSpare(room-ahead-1, by)
	} else {
		c.deadline = c.set.now()
	}
}

// room returns the most calls that the members can take in the given time. It counts no further than enough.
func (c *Call) room(within time.Duration, enough int) (room int) {
	pair, err := c.pair()
	if err != nil {
		return enough
	}
	for i := 0; i < len(c.states) && room < enough; i++ {
		if !c.withStandbys && c.set.members[i].Standby {
			continue
		}
		r, err := c.route(i)
		if err != nil || r.Exempt {
			return enough
		}
		if r.Refusal == nil {
			room += pair.Room(r.Call, within, enough-room)
		}
	}
	return room
}

func (c *Call) waitInLine() {
	patience := c.deadline - c.set.now()
	if c.bounds.ByContext {
		patience /= 2 // the members decide what to do with a call that is getting late
	}
	// A backlog must not hold a copy of each request for each member.
	clear(c.routes)
	c.forgetRefusals()
	c.rivals.Release()
	timer := time.NewTimer(patience)
	defer timer.Stop()
	select {
	case <-c.place.called:
	case <-c.ctx.Done():
	case <-timer.C:
		c.place.stepOut()
	}
}

// skips reports whether the call leaves a member alone that was lately found full.
func (c *Call) skips(m *member) bool {
	if !c.inLine() {
		return true // it will ask in its turn
	}
	return len(c.states) > fewMembers && m.fullFor == c.audience() && m.fullUntil < c.deadline
}

func (c *Call) audience() audience { return audience{c.line, c.options.Priority} }
