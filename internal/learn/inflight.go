package learn

import "time"

const (
	largestCap   = 32
	passesToGrow = 50
)

// inFlightCap is a cap on calls in flight that the provider has not published.
type inFlightCap struct {
	known, trying int32 // the cap, and how many more are tried beyond it
	passes        int   // since either changed
	seen          int32 // calls in flight when the last probe was refused
	misled        bool  // a cap has turned out to be a limit on the rate
}

func (f *inFlightCap) readyAt(t *Traffic) Instant {
	if f.known > 0 && t.Flying >= f.known+f.trying {
		return t.LastUsed + time.Minute // or when a call ends
	}
	return 0
}

// suspect takes in a refused probe, and reports whether it sets a cap: the probe
// before it was refused with the very same calls in flight.
func (f *inFlightCap) suspect(t *Traffic) bool {
	same := t.Flying == f.seen
	if f.seen = t.Flying; !same || f.misled || t.Flying == 0 || t.Flying > largestCap {
		return false
	}
	f.known, f.trying, f.passes = t.Flying, 0, 0
	return true
}

// explains reports whether a refusal came of trying more calls than the cap. Any
// other shows that there is no cap.
func (f *inFlightCap) explains() bool {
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

// passed tries ever more calls beyond the cap, until one is refused or the cap is gone.
func (f *inFlightCap) passed() {
	f.seen = 0
	if f.passes++; f.known > 0 && f.passes >= passesToGrow {
		if f.passes, f.trying = 0, max(1, 2*f.trying); f.trying > largestCap {
			f.known = 0
		}
	}
}
