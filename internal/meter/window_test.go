package meter_test

import (
	"testing"
	"time"

	"github.com/throttle/throttle/internal/meter"
)

// A store dates a call in flight late, so that it may fall in a window that has yet to begin.
func TestEstimateCountsACallThatIsDatedAhead(t *testing.T) {
	const ms, per = time.Millisecond, time.Second
	var log meter.Log
	for _, date := range []time.Duration{55 * ms, 73 * ms, 600 * ms, 630 * ms, 770 * ms, 790 * ms, 1120 * ms, 1680 * ms} {
		log.Add(date+2*per, 1, 1)
	}
	// A window that begins at 600 ms may have six calls, and the two before it weigh something until it ends.
	if at := log.EstimateFallsTo(1430*ms, 6, per, 1); at < 1600*ms {
		t.Errorf("there is room at %v, want 1.6s or later", at)
	}
}
