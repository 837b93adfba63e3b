package pick

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/throttle/throttle/internal/engine"
)

// Rivals is the entrance's side of a Call.
type Rivals interface {
	// Route routes the call as it would go by the ith member.
	Route(i int) (Route, error)
	// Release lets go of all that Route has returned.
	Release()
}

// Route is a call as it would go by one member.
type Route struct {
	Call    *engine.Call
	Refusal *engine.Refusal // if the rules do not let it go that way
	Exempt  bool
}

// Options are a caller's choices for one call.
type Options struct {
	Tenant   string
	Priority int8
	Job      bool // it is given a time to come back if it is refused
	// Kind tells the call from those that choose among other members in the same Lines.
	Kind uint64
	// Pinned says that the call can go only by Member.
	Pinned bool
	Member int
}

// Call is one call, over all its attempts.
type Call struct {
	set     *Set
	ctx     context.Context
	options Options
	rivals  Rivals

	ticket   uint64
	attempts int
	waited   time.Duration // by the attempts before this one
	states   []state       // for each member
	rests    map[int]engine.Rest
	doubts   int  // attempts that were Doubtful
	probe    bool // the last attempt was a resting member's

	// The rest is about one attempt.
	began        time.Duration
	routes       map[int]Route
	refusals     map[int]*engine.Refusal
	withStandbys bool
	announced    bool
	scratch      []int
	waiting
	round
}

// A state is how far a call has got with one member.
type state uint8

const (
	unasked state = iota
	entered
	refused
	barred   // it has refused, and waiting will not help
	ruledOut // it has failed this call
)

// NewCall returns a call that chooses among the set's members.
func (s *Set) NewCall(ctx context.Context, o Options, rivals Rivals) *Call {
	c := &Call{
		set: s, ctx: ctx, options: o, rivals: rivals,
		states: make([]state, len(s.members)), scratch: make([]int, 0, fewMembers),
	}
	if o.Pinned {
		c.states = slices.Repeat([]state{ruledOut}, len(s.members))
		c.states[o.Member] = unasked
	}
	return c
}

// Waited returns how long the call has waited.
func (c *Call) Waited() time.Duration { return c.waited }

// Choose waits for room, and returns the member whose rival has been admitted.
func (c *Call) Choose() (int, error) {
	c.began = c.set.now()
	c.routes = map[int]Route{}
	defer func() { c.waited += c.set.now() - c.began }()

	err := c.choose()
	if err != nil {
		return 0, err
	}
	c.attempts++
	c.probe = c.set.chosen(c.winner)
	return c.winner, nil
}

// choose asks the members without the standbys, if there are any, and then with them.
func (c *Call) choose() error {
	if c.set.standbys {
		err := c.chooseAmong(false)
		if !errors.Is(err, ErrRefused) {
			return err
		}
	}
	for {
		err := c.chooseAmong(true)
		// No member was asked if the last one in use has just begun to rest.
		noneAsked := errors.Is(err, ErrRefused) && len(c.refusals) == 0
		if !noneAsked {
			return err
		}
	}
}

// chooseAmong sets the winner, or returns ErrRefused or an error that ends the call.
func (c *Call) chooseAmong(withStandbys bool) error {
	c.withStandbys = withStandbys
	c.waiting = waiting{}
	c.forgetRefusals()
	defer c.leaveLine()
	if c.set.lines.calls.Load() == 0 { // nobody waits, so it need not stand in line first
		if err := c.race(); !errors.Is(err, errAgain) {
			return err
		}
	}
	for {
		if err := c.awaitTurn(); err != nil {
			return err
		}
		if err := c.race(); !errors.Is(err, errAgain) {
			return err
		}
	}
}

func (c *Call) forgetRefusals() {
	for i := range c.refusals {
		c.states[i] = unasked
	}
	clear(c.refusals)
}

func (c *Call) route(i int) (Route, error) {
	r, known := c.routes[i]
	if known {
		return r, nil
	}
	r, err := c.rivals.Route(i)
	if err == nil {
		c.routes[i] = r
	}
	return r, err
}

// Refuse follows ErrRefused. It calls end with the refusal of the member that will have
// room first. For a job, end returns the time that it has booked by that member's budgets.
func (c *Call) Refuse(end func(member int, r *engine.Refusal) (booked time.Time)) {
	if c.options.Job { // one at a time, or a backlog would all be booked with one member
		c.set.booking <- struct{}{}
		defer func() { <-c.set.booking }()
	}
	member, refusal := c.bestRefusal()
	booked := end(member, refusal)
	if c.options.Job && !booked.IsZero() {
		c.set.booked[member] = booked
	}
}

// bestRefusal returns that of the member which will have room first.
func (c *Call) bestRefusal() (int, *engine.Refusal) {
	best, bestAt := -1, time.Time{}
	for _, i := range slices.Sorted(maps.Keys(c.refusals)) {
		at := c.refusals[i].RetryAt
		if c.options.Job && !at.IsZero() && c.set.booked[i].After(at) {
			at = c.set.booked[i]
		}
		sooner := !at.IsZero() && (bestAt.IsZero() || at.Before(bestAt))
		if best < 0 || sooner {
			best, bestAt = i, at
		}
	}
	refusal := *c.refusals[best]
	if errors.Is(refusal.Reason, engine.ErrWaitTooLong) {
		refusal.ByDeadline = c.bounds.ByContext && !c.crowded
		if c.crowded {
			refusal.Reason = engine.ErrQueueFull
		}
	}
	return best, &refusal
}

// Record takes in the outcome of the last attempt, and the wait that it left the call with.
func (c *Call) Record(outcome Outcome, rest engine.Rest) {
	c.set.record(c.winner, outcome, c.probe, c.doubts > 0)
	switch outcome {
	case Throttled:
		if c.rests == nil {
			c.rests = map[int]engine.Rest{}
		}
		c.rests[c.winner] = rest
	case Doubtful:
		c.doubts++
		c.states[c.winner] = ruledOut
	case Broken:
		c.states[c.winner] = ruledOut
	}
}

// Stay keeps any further attempt with the member of the last one.
func (c *Call) Stay() {
	c.options.Pinned = true
	clear(c.refusals)
	for i := range c.states {
		if i != c.winner {
			c.states[i] = ruledOut
		}
	}
}

// Pinned reports whether the call can go by only one member.
func (c *Call) Pinned() bool { return c.options.Pinned }

// mostDoubts keeps a call that is itself at fault from going to every member of a large set.
const mostDoubts = 5

// MayMove reports whether a member is left that is worth another attempt. The call
// has maxAttempts, and one more for each other member that it may go by.
func (c *Call) MayMove(maxAttempts int) bool {
	if !c.Pinned() {
		maxAttempts += len(c.states) - 1
	}
	if c.doubts >= mostDoubts || c.attempts >= maxAttempts {
		return false
	}
	c.set.mu.Lock()
	defer c.set.mu.Unlock()
	return c.states[c.winner] != ruledOut || c.set.anyInUse(c, c.set.now())
}
