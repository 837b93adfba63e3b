package pick

import (
	"errors"
	"time"

	"github.com/throttle/throttle/internal/engine"
)

var (
	// ErrRefused says that every member has refused the call. See [Call.Refuse].
	ErrRefused = errors.New("every member has refused")
	errAgain   = errors.New("the race had no winner")
)

// A round is one race between a call's rivals.
type round struct {
	contest *engine.Race
	entries map[int]*engine.Call // the rivals that wait
	results chan result
	won     bool
	winner  int
	recheck <-chan time.Time // when to make sure that the call is in the right line
	failure error            // which ends the call
}

type result struct {
	member int
	err    error
}

// race asks the members for room, and sets the winner. A call that is not in line
// takes only what is there. Besides ErrRefused and errAgain, an error ends the call.
func (c *Call) race() error {
	c.round = round{contest: new(engine.Race)}
	if c.mayHoldOthers {
		c.recheck = time.After(longestSkip)
	}
	allRefused := c.run()
	switch {
	case c.won:
		return nil
	case c.failure != nil:
		return c.failure
	case c.ctx.Err() != nil:
		return c.ctx.Err()
	case allRefused:
		return ErrRefused
	}
	return errAgain
}

// run returns when the race is decided or must start again, or every member has refused.
func (c *Call) run() (allRefused bool) {
	defer c.stop() // even if the user's code panics
	for {
		// First take whatever room there is now, and only then wait for some.
		list := c.set.shortlist(c)
		c.enterAll(list.members, false)
		if c.contest.Decided() {
			c.passTurnEarly()
			return false
		}
		if !c.inLine() {
			return false
		}
		c.enterAll(list.members, true)
		if c.contest.Decided() {
			return false
		}
		if len(c.entries) == 0 && len(list.members) == 0 {
			return true
		}
		if len(c.entries) > 0 {
			goesOn := c.awaitNews(list)
			if !goesOn {
				return false
			}
		}
	}
}

// passTurnEarly lets the next call ask while a store decides on this one. If the store
// says no, the call has lost its turn, so it takes that risk only once.
func (c *Call) passTurnEarly() {
	if c.inLine() && !c.passedTurn {
		c.passedTurn = true
		c.leaveLine()
	}
}

// stop takes the rivals out of their queues, and waits for the leader's result.
func (c *Call) stop() {
	c.contest.Stop()
	for _, rival := range c.entries {
		rival.LeaveRace()
	}
	for len(c.entries) > 0 {
		c.note(<-c.results)
	}
}

// enterAll enters a rival for each of the members, until the race is decided.
func (c *Call) enterAll(members []int, queue bool) {
	for _, i := range members {
		if c.states[i] == unasked && !c.contest.Decided() {
			c.enter(i, queue)
		}
	}
}

// enter enters the rival at the ith member. Unless it waits, its result is noted at once.
func (c *Call) enter(i int, queue bool) {
	route, err := c.route(i)
	switch {
	case err != nil:
		c.note(result{i, err})
		return
	case route.Refusal != nil:
		c.note(result{i, route.Refusal})
		return
	case route.Exempt:
		isFirst := c.contest.Stop()
		if isFirst {
			c.note(result{i, nil})
		}
		return
	}
	terms := c.terms(i, route.Call, queue)
	waits, err := route.Call.Enter(c.contest, terms)
	if length := route.Call.FullFor(); length > 0 && terms.Rest == (engine.Rest{}) {
		c.set.full(i, c.audience(), length)
	}
	if !waits {
		c.note(result{i, err})
		return
	}
	if c.entries == nil {
		c.entries, c.results = map[int]*engine.Call{}, make(chan result)
	}
	c.entries[i], c.states[i] = route.Call, entered
	c.announced = c.announced || queue
	go func(results chan<- result) { results <- result{i, route.Call.Await()} }(c.results)
}

// terms returns what the rival at the ith member must know of the call.
func (c *Call) terms(i int, rival *engine.Call, queue bool) engine.Terms {
	now := c.set.now()
	terms := engine.Terms{
		Attempts: c.attempts, Waited: c.waited + now - c.began, Rest: c.rests[i],
		Limit: never, Queue: queue, Quiet: c.announced,
	}
	// The engine knows the call's own deadline, and treats a context's with more care.
	if c.inLine() && (!c.withStandbys || c.deadline <= now) {
		terms.Limit = max(0, c.deadline-now)
	}
	for _, other := range c.entries {
		if other.SharesQueue(rival) {
			terms.Extra = true
			break
		}
	}
	return terms
}

// awaitNews waits for a rival's result, or for another member to be worth asking.
// Only in the last case does the race go on.
func (c *Call) awaitNews(list shortlist) bool {
	var due <-chan time.Time
	if list.next != never {
		due = time.After(list.next - c.set.now())
	}
	select {
	case r := <-c.results:
		c.note(r)
		return false
	case <-list.changed:
		return false
	case <-c.recheck:
		return false
	case <-due:
		return true
	}
}

// note takes in what has become of a rival.
func (c *Call) note(r result) {
	delete(c.entries, r.member)
	c.states[r.member] = unasked
	refusal, isRefusal := errors.AsType[*engine.Refusal](r.err)
	switch {
	case r.err == nil:
		c.won, c.winner = true, r.member
	case isRefusal:
		if c.refusals == nil {
			c.refusals = map[int]*engine.Refusal{}
		}
		c.refusals[r.member], c.states[r.member] = refusal, refused
		if refusal.RetryAt.IsZero() {
			c.states[r.member] = barred
		}
	case errors.Is(r.err, engine.ErrRerouted):
		delete(c.routes, r.member)
	case !errors.Is(r.err, engine.ErrNotTaken):
		c.failure = r.err
		c.contest.Stop()
	}
}
