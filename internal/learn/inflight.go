package learn

import (
	"math"
	"time"
)

const (
	// ColdStart is how many calls may be in flight at first where there is no rule.
	// The number doubles every doubling, and grows by one with each pass, so that
	// the first refusals are back before a huge burst is out.
	ColdStart = 64
	doubling  = 125 * time.Millisecond

	largestCap   = 32
	passesToGrow = 50
)

// inFlight bounds the calls in flight: at a cold start, and under a cap that the
// provider has not published.
type inFlight struct {
	rampFrom, rampUsed Instant
	passes             int // since the ramp began, or the cap last changed

	known, trying int32 // the cap, and how many more are tried beyond it
	seen          int32 // calls in flight when the last probe was refused
	misled        bool  // a cap has turned out to be a limit on the rate
}

// RampUp says that ColdStart calls are in flight, with no rule to go by.
func (s *State) RampUp(now Instant) {
	f := &s.inFlight
	if f.rampUsed == 0 || now-f.rampUsed > time.Minute {
		f.rampFrom, f.passes = now, 0
	}
	f.rampUsed = now
}

// StartingCold reports whether calls are held by a cold start, and none has been refused.
func (s *State) StartingCold(now Instant) bool {
	return s.inFlight.ramping(now) && !s.WasThrottled(now)
}

// ramping is false once the bound has doubled so often that it holds nothing.
func (f *inFlight) ramping(now Instant) bool { return now-f.rampFrom < 32*doubling }

func (f *inFlight) readyAt(now Instant, t *Traffic) Instant {
	if f.known > 0 && t.Flying >= f.known+f.trying {
		return t.LastUsed + time.Minute // or when a call ends
	}
	if needed := float64(int(t.Flying) + 1 - f.passes); needed > ColdStart && f.ramping(now) {
		return f.rampFrom + time.Duration(math.Log2(needed/ColdStart)*float64(doubling))
	}
	return 0
}

// suspect takes in a refused probe, and reports whether it sets a cap: the probe
// before it was refused with the very same calls in flight.
func (f *inFlight) suspect(t *Traffic) bool {
	same := t.Flying == f.seen
	if f.seen = t.Flying; !same || f.misled || t.Flying == 0 || t.Flying > largestCap {
		return false
	}
	f.known, f.trying, f.passes = t.Flying, 0, 0
	return true
}

// explains reports whether a refusal came of trying more calls than the cap. Any
// other shows that there is no cap.
func (f *inFlight) explains() bool {
	if f.known == 0 {
		return false
	}
	if f.trying == 0 {
		f.known, f.misled = 0, true
		return false
	}
	f.known, f.trying, f.passes = f.known+f.trying/2, 0, 0
	return true
}

func (f *inFlight) passed() {
	f.seen = 0
	if f.passes++; f.known > 0 && f.passes >= passesToGrow {
		if f.passes, f.trying = 0, max(1, 2*f.trying); f.trying > largestCap {
			f.known = 0
		}
	}
}
