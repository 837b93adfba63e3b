package learn

import (
	"testing"
	"time"
)

// The first stall has no start. Measured from the epoch, it gave a pace of one call in months.
func TestFirstStallSetsNoPace(t *testing.T) {
	const start = 50 * 365 * 24 * time.Hour
	s := New(new(Traffic))
	s.pace.lockout = time.Minute
	for i, want := range []bool{false, true} {
		refusedAt := start + time.Duration(i)*time.Hour
		if stalled := s.stalls.add(100, refusedAt, refusedAt+time.Minute, true); !stalled || s.mayBeLockedOut(Limits{}) != want {
			t.Errorf("stall %d: stalled is %t, and a lock-out is suspected: %t", i+1, stalled, !want)
		}
	}
}
