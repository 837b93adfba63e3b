// Package pick sends a call by whichever of several members has room first. It
// serves both package pool and Transport.AcquireAny.
//
// Calls that would draw on the same budgets stand in one line, ordered by priority
// and tenant as in any queue. Only the call whose turn it is asks the members: it
// enters a rival in each one's queue, and the first rival to find room wins (see
// engine.Race). So a call waits once, and a backlog costs no more with more members.
package pick

import (
	"iter"
	"math"
	"sync"
	"time"
)

const (
	// A member that fails rests for a time that doubles between these.
	firstRest, longestRest = time.Second, 30 * time.Second
	// doubtsToRest is how many calls in a row must fail in a way that may be their own fault.
	doubtsToRest = 3

	// In a set of more than fewMembers, one that is full is left alone until it has
	// room, but no longer than longestSkip, since units may be given back.
	fewMembers  = 8
	longestSkip = time.Second

	never time.Duration = math.MaxInt64
)

// Member is one way to make a call.
type Member struct {
	Name    string
	Standby bool
}

// State is what has become of a member.
type State struct {
	Name                    string
	Standby                 bool
	Sent, Throttled, Failed int64
	Waiting                 int64     // calls that wait for any member of its set
	RestingUntil            time.Time // zero if it is in use
}

// Set is the members that calls choose among. It is safe for concurrent use.
type Set struct {
	lines    *Lines
	began    time.Time
	standbys bool

	booking chan struct{}     // held while a job is given a time to come back
	booked  map[int]time.Time // the last such time, by member

	mu      sync.Mutex
	members []member
	first   int           // the member that the next call asks first
	changed chan struct{} // closed when a member begins or ends a rest
}

// Times are since the Set began.
type member struct {
	State
	doubts    int
	rest      time.Duration // zero if it is in use
	restUntil time.Duration
	fullUntil time.Duration
	fullFor   audience
}

// An audience is the calls for which a member is equally full.
type audience struct {
	line     uint64
	priority int8
}

// NewSet returns a set whose calls wait in lines. The first call asks the members
// in order, and each later one starts with the next.
func NewSet(lines *Lines, members []Member) *Set {
	s := &Set{lines: lines, began: time.Now(), members: make([]member, len(members)), changed: make(chan struct{})}
	s.booking, s.booked = make(chan struct{}, 1), map[int]time.Time{}
	for i, m := range members {
		s.members[i].State = State{Name: m.Name, Standby: m.Standby}
		s.standbys = s.standbys || m.Standby
	}
	return s
}

func (s *Set) now() time.Duration { return time.Since(s.began) }

// Name returns the ith member's.
func (s *Set) Name(i int) string { return s.members[i].Name }

// states returns a snapshot of each member.
func (s *Set) states() (states []State) {
	s.mu.Lock()
	defer s.mu.Unlock()
	waiting := s.lines.calls.Load()
	for _, m := range s.members {
		m.Waiting = waiting
		if m.rest > 0 {
			m.RestingUntil = s.began.Add(m.restUntil)
		}
		states = append(states, m.State)
	}
	return states
}

// A shortlist is the members for a call to ask now.
type shortlist struct {
	members []int
	next    time.Duration // when another is worth asking
	changed <-chan struct{}
}

// shortlist lists the members that c may still ask, standbys last.
func (s *Set) shortlist(c *Call) shortlist {
	now := s.now()
	s.mu.Lock()
	defer s.mu.Unlock()
	list := shortlist{members: c.scratch[:0], next: never, changed: s.changed}
	// Resting is a guess, which must not be the only reason that a call is not sent.
	heedRests := !c.withStandbys || s.anyInUse(c, now)
	soonest := -1
	for i := range s.inTurn(c.withStandbys && s.standbys) {
		m := &s.members[i]
		switch {
		case c.states[i] != unasked:
		case heedRests && now < m.restUntil:
			list.next = min(list.next, m.restUntil)
		case now < m.fullUntil && c.skips(m):
			list.next = min(list.next, m.fullUntil)
			if soonest < 0 || m.fullUntil < s.members[soonest].fullUntil {
				soonest = i
			}
		default:
			list.members = append(list.members, i)
		}
		if !c.inLine() && len(list.members) == fewMembers {
			break // it will ask the rest in its turn
		}
	}
	if len(list.members) > 0 {
		s.first = list.members[0] + 1
	} else if soonest >= 0 && c.inLine() && len(c.entries) == 0 {
		list.members = append(list.members, soonest) // a call in a queue hears at once of a Close
	}
	c.scratch = list.members
	return list
}

// inTurn yields the members, starting with the one whose turn it is. Standbys come last.
func (s *Set) inTurn(withStandbys bool) iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, standby := range [...]bool{false, true} {
			if standby && !withStandbys {
				return
			}
			for n := range len(s.members) {
				i := s.first + n
				if i >= len(s.members) {
					i -= len(s.members)
				}
				if s.members[i].Standby == standby && !yield(i) {
					return
				}
			}
		}
	}
}

// anyInUse reports whether c can still go by a member that is not resting.
func (s *Set) anyInUse(c *Call, now time.Duration) bool {
	for i := range s.members {
		if c.states[i] < barred && now >= s.members[i].restUntil {
			return true
		}
	}
	return false
}

// full notes that a member has no room for a while.
func (s *Set) full(i int, who audience, length time.Duration) {
	until := s.now() + min(length, longestSkip)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.members[i].fullUntil, s.members[i].fullFor = until, who
}

// chosen counts an attempt. If the member has been resting this is its probe, and
// it rests on until that passes.
func (s *Set) chosen(i int) (probe bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := &s.members[i]
	m.Sent++
	if m.rest == 0 {
		return false
	}
	m.restUntil = s.now() + m.rest
	s.announce()
	return true
}

// record takes in the outcome of an attempt. A call that has failed elsewhere too
// is no evidence against a member.
func (s *Set) record(i int, outcome Outcome, probe, failedElsewhere bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := &s.members[i]
	switch outcome {
	case Answered:
		m.doubts = 0
		if probe && m.rest > 0 { // any other call was sent before the rest began
			m.rest, m.restUntil = 0, 0
			s.announce()
		}
	case Throttled:
		m.Throttled++
	case Doubtful, Broken:
		m.Failed++
		if !failedElsewhere {
			m.doubts++
		}
		toBlame := outcome == Broken || m.doubts >= doubtsToRest
		beginsRest := toBlame && m.rest == 0
		if probe || beginsRest {
			m.rest = min(max(2*m.rest, firstRest), longestRest)
			m.restUntil = s.now() + m.rest
			s.announce()
		}
	}
}

func (s *Set) announce() {
	close(s.changed)
	s.changed = make(chan struct{})
}
