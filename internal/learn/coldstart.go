package learn

import (
	"math"
	"time"
)

const (
	// ColdStart is how many calls may be in flight at first where there is no rule.
	ColdStart = 64
	doubling  = 125 * time.Millisecond
)

// A ramp lets the calls in flight double every doubling, and grow by one with each
// pass, so that the first refusals are back before a huge burst is out.
type ramp struct {
	from, used Instant
	passes     int
}

// RampUp says that ColdStart calls are in flight, with no rule to go by.
func (s *State) RampUp(now Instant) {
	if s.ramp.used == 0 || now-s.ramp.used > time.Minute {
		s.ramp = ramp{from: now}
	}
	s.ramp.used = now
}

// StartingCold reports whether a ramp may hold calls, and none has lately been refused.
func (s *State) StartingCold(now Instant) bool { return s.ramp.rising(now) && !s.WasThrottled(now) }

// rising is false once the bound has doubled so often that it holds nothing.
func (r *ramp) rising(now Instant) bool { return now-r.from < 32*doubling }

func (r *ramp) readyAt(now Instant, t *Traffic) Instant {
	if needed := float64(int(t.Flying) + 1 - r.passes); needed > ColdStart && r.rising(now) {
		return r.from + time.Duration(math.Log2(needed/ColdStart)*float64(doubling))
	}
	return 0
}
