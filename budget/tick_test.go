package budget

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/throttle/throttle/throttletest"
)

// The provider is next door, and its clock moves in whole milliseconds.
func TestNeverThrottledByACoarseClock(t *testing.T) {
	for seed := range uint64(200) {
		rng := rand.New(rand.NewPCG(seed, 0))
		n, burst, phase := 30, 10, time.Duration(rng.IntN(1000))*ms
		if seed%3 > 0 {
			n, burst = 1+rng.IntN(100), 1+rng.IntN(20)
		}
		for limit, algorithm := range map[Limit]throttletest.Algorithm{
			TokenBucket(n, sec, burst): throttletest.TokenBucket(n, sec, burst),
			LeakyBucket(n, sec):        throttletest.LeakyBucket(n, sec),
			FixedWindow(n, sec):        throttletest.FixedWindow(n, sec).AtPhase(phase),
			SlidingWindow(n, sec):      throttletest.SlidingLog(n, sec),
			SlidingCounter(n, sec):     throttletest.SlidingCounter(n, sec).AtPhase(phase),
		} {
			judge, _ := throttletest.NewMeter(algorithm)
			m, now, trip := newMeter(limit), time.Hour+time.Duration(rng.Int64N(int64(ms))), time.Duration(rng.IntN(3))*100*time.Microsecond
			for i := range 240 {
				if rng.IntN(40) == 0 {
					now += time.Duration(rng.Int64N(int64(sec)))
				}
				for at := m.ReadyAt(now, 1); at > now; at = m.ReadyAt(now, 1) {
					now = at
				}
				var h Hold
				m.Take(&h, now, 1, now+limit.Slack())
				if !judge.Allow(time.Unix(0, int64(now+trip/2)).Truncate(ms), 1) {
					t.Fatalf("seed %d, %v: call %d was throttled", seed, limit, i)
				}
				now += trip
				m.Settle(&h, now, now, 1)
			}
		}
	}
}

func TestMarginForACoarseClockAppliesOnlyWhereNeeded(t *testing.T) {
	for limit, want := range map[Limit]time.Duration{
		TokenBucket(50, sec, 10): 20 * ms,
		TokenBucket(80, sec, 10): 12500*time.Microsecond + ms,
		LeakyBucket(10_000, sec): 100 * time.Microsecond,
		SlidingWindow(30, 2*sec): 2 * sec,
	} {
		m := newMeter(limit)
		for i := range limit.Size() {
			if m.ReadyAt(time.Hour, 1) > time.Hour {
				t.Fatalf("%v: call %d of the first burst has to wait", limit, i)
			}
			m.Charge(time.Hour, 1)
		}
		if got := m.ReadyAt(time.Hour, 1) - time.Hour; (got - want).Abs() > 1 {
			t.Errorf("%v: the next call waits %v, want %v", limit, got, want)
		}
	}
}

func TestLookingAtABucketDoesNotTakeItsMarginAway(t *testing.T) {
	m := newMeter(LeakyBucket(3, sec))
	m.Charge(time.Hour, 1)
	justFull := time.Hour + 333400*time.Microsecond
	want := m.ReadyAt(justFull, 1)
	m.Earliest(justFull, 1)
	if got := m.ReadyAt(justFull, 1); got != want || got <= justFull {
		t.Errorf("ready at %v, and after a look at %v; want both the same, and after %v", want, got, justFull)
	}
}

// A refusal's RetryAt comes from Earliest, and a caller who keeps to it must not be refused again.
func TestBucketIsReadyAtItsEarliest(t *testing.T) {
	for _, limit := range []Limit{LeakyBucket(14, 4*sec), TokenBucket(3, 4*sec, 3), TokenBucket(50, sec, 10)} {
		m := newMeter(limit)
		m.Charge(time.Hour, limit.Size())
		at := m.Earliest(time.Hour, 1)
		if ready := m.ReadyAt(at, 1); ready != at {
			t.Errorf("%v: a call that comes at the earliest waits another %v", limit, ready-at)
		}
	}
}
