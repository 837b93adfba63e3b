package acceptance

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/throttle/throttle/internal/testkit/drawn"
	"github.com/throttle/throttle/internal/testkit/sweep"
	"github.com/throttle/throttle/throttletest"
)

// Backoff is random, and about one run in 100 gets under 0.75 of plain's share. So the
// mean of three is judged.
func TestLightLoadKeepsItsShareBesideGreedyClients(t *testing.T) {
	for _, workers := range []int{2, 4, 10} {
		cell := drawn.Cell{
			Quota: sweep.TokenBucket(10, sec, 10), Network: throttletest.Network{Delay: 25 * ms, Jitter: 5 * ms, Service: 150 * ms, ServiceSigma: 0.3},
			Arrivals: 2, Duration: 10 * time.Minute, Rivals: 2, RivalWorkers: workers,
		}
		var ours, plain int
		for range 3 {
			synctest.Test(t, func(*testing.T) { ours += cell.Run(drawn.Ours).Succeeded })
			synctest.Test(t, func(*testing.T) { plain += cell.Run(drawn.Plain).Succeeded })
		}
		if 4*ours < 3*plain {
			t.Errorf("beside rivals of %d workers, %d calls succeeded, and %d with a plain client", workers, ours, plain)
		}
	}
}

// After a burst, a plain limit can look like rivals for a while.
func TestALimitTakenForRivalsIsNotPushedForLong(t *testing.T) {
	cell := drawn.Cell{
		Seed:  0xd9eb360ce52cffc9, // with arrivals that mislead the pacer
		Quota: sweep.Window(sweep.Counter, 54, time.Minute), Phase: 25_962 * ms,
		Network:  throttletest.Network{Delay: 3 * ms, Jitter: 854 * time.Microsecond, Service: 325 * ms, ServiceSigma: 0.26},
		Arrivals: 1.769, Duration: 18 * time.Minute, Deadline: 6497 * ms,
	}
	synctest.Test(t, func(t *testing.T) {
		r := cell.Run(drawn.Ours)
		if 2*r.Throttled > r.Succeeded {
			t.Errorf("%s: %d throttles for %d calls that succeeded", cell.Describe(), r.Throttled, r.Succeeded)
		}
	})
}
