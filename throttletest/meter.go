package throttletest

import (
	"fmt"
	"time"
)

// A Meter runs one [Algorithm] for one key. A time earlier than one it has seen
// counts as that later time. It is not safe for concurrent use.
type Meter struct {
	algorithm Algorithm
	state     state
	now       time.Time
}

// state is what an algorithm remembers. The other methods are given the time
// of the latest advance.
type state interface {
	advance(now time.Time)
	wait(now time.Time, cost int) time.Duration // zero if the cost fits now
	spend(now time.Time, cost int)
	left(now time.Time) (units int, fullAgain time.Time)
	numbers() int // how many counts and timestamps a server would keep
}

// NewMeter returns a meter with nothing spent, or says what is wrong with a.
func NewMeter(a Algorithm) (*Meter, error) {
	if err := a.check(); err != nil {
		return nil, fmt.Errorf("throttletest: %w", err)
	}
	return a.newMeter(), nil
}

func (a Algorithm) newMeter() *Meter {
	m := &Meter{algorithm: a}
	switch a.kind {
	case kindTokenBucket:
		m.state = &tokenBucket{Algorithm: a}
	case kindLeakyBucket:
		m.state = &leakyBucket{Algorithm: a}
	case kindFixedWindow, kindFromFirstCall:
		m.state = &fixedWindow{Algorithm: a}
	case kindSlidingLog:
		m.state = &slidingLog{Algorithm: a}
	case kindSlidingCounter:
		m.state = &slidingCounter{Algorithm: a}
	case kindConcurrent:
		m.state = &slots{Algorithm: a}
	}
	return m
}

// Allow reports whether a call of the given cost that arrives at t is accepted,
// and charges it if so. A cost of zero or less is always accepted, and free.
func (m *Meter) Allow(t time.Time, cost int) bool {
	if m.Wait(t, cost) > 0 {
		return false
	}
	if cost > 0 {
		m.state.spend(m.now, cost)
	}
	return true
}

// Wait returns how long after t a call of the given cost would be accepted, and
// charges nothing. Where there is no such time it returns what a server would
// suggest: one period for a cost that never fits, a second for [Concurrent].
func (m *Meter) Wait(t time.Time, cost int) time.Duration {
	m.advance(t)
	switch {
	case cost <= 0:
		return 0
	case cost > m.algorithm.capacity && m.algorithm.kind != kindLeakyBucket:
		return m.algorithm.per
	}
	return m.state.wait(m.now, cost)
}

// Remaining returns the units left at t, and when all will be back if no more
// are spent.
func (m *Meter) Remaining(t time.Time) (units int, reset time.Time) {
	m.advance(t)
	return m.state.left(m.now)
}

func (m *Meter) quota(t time.Time) Quota {
	size := m.algorithm.capacity
	q := Quota{Size: size, Window: time.Duration(m.algorithm.nanosFor(float64(size)))}
	q.Remaining, q.Reset = m.Remaining(t)
	q.More = q.Reset
	if q.Remaining+1 < size && q.Reset.After(m.now) {
		q.More = m.now.Add(m.Wait(t, q.Remaining+1))
	}
	return q
}

// Release ends a call that [Meter.Allow] accepted. Only [Concurrent] gives the
// units back.
func (m *Meter) Release(cost int) {
	if s, ok := m.state.(*slots); ok && cost > 0 {
		s.used = max(0, s.used-cost)
	}
}

// StateSize returns the bytes that a server must keep for this key at present,
// at 8 for each count or timestamp.
func (m *Meter) StateSize() int { return 8 * m.state.numbers() }

func (m *Meter) advance(t time.Time) {
	if t.After(m.now) {
		m.now = t
	}
	m.state.advance(m.now)
}

type slots struct {
	Algorithm
	used int
}

func (s *slots) advance(time.Time)                   {}
func (s *slots) spend(_ time.Time, cost int)         { s.used += cost }
func (s *slots) left(now time.Time) (int, time.Time) { return s.n - s.used, now }
func (s *slots) numbers() int                        { return 1 }

func (s *slots) wait(_ time.Time, cost int) time.Duration {
	if cost <= s.n-s.used {
		return 0
	}
	return s.per
}
