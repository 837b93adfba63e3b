package storetest

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/testkit/fleettest"
	"github.com/throttle/throttle/throttletest"
)

func (s suite) timelines(t *testing.T) {
	type step struct {
		at   time.Duration
		want int
	}
	for limit, steps := range map[budget.Limit][]step{
		budget.TokenBucket(1, sec, 4):            {{0, 4}, {1100 * ms, 1}, {3100 * ms, 2}, {time.Hour, 4}},
		budget.LeakyBucket(1, sec):               {{0, 1}, {900 * ms, 0}, {1010 * ms, 1}, {time.Minute, 1}},
		budget.FixedWindow(5, time.Minute):       {{0, 5}, {59 * sec, 0}, {61 * sec, 5}},
		budget.SlidingWindow(5, time.Minute):     {{0, 5}, {59 * sec, 0}, {61 * sec, 5}},
		budget.SlidingCounter(4, time.Minute):    {{0, 4}, {70 * sec, 0}, {76 * sec, 1}, {106 * sec, 2}, {4 * time.Minute, 4}},
		budget.OnClock(3, time.Minute, time.UTC): {{50 * sec, 3}, {59 * sec, 0}, {61 * sec, 3}},
	} {
		t.Run(limit.String(), func(t *testing.T) {
			s.likeOneProcess(t, func(f *fleettest.Fleet) {
				f.Join(2, fleettest.Limited(limit))
				for _, s := range steps {
					f.SleepUntil(s.at)
					f.WantPasses(bg, "/", 8, s.want)
				}
			})
		})
	}
}

func (s suite) lastUnitGoesToOneOfTwo(t *testing.T) {
	s.likeOneProcess(t, func(f *fleettest.Fleet) {
		f.Join(2, fleettest.Limited(budget.SlidingWindow(5, time.Hour)))
		f.WantPasses(bg, "/", 4, 4)
		var wg sync.WaitGroup
		for i := range 2 {
			wg.Go(func() { _ = f.Get(bg, i, "/") })
		}
		wg.Wait()
		if f.Provider.Counts().Accepted != 5 {
			f.Errorf("%d calls went, want 5", f.Provider.Counts().Accepted)
		}
	})
}

func (s suite) keysAndAllOrNone(t *testing.T) {
	s.likeOneProcess(t, func(f *fleettest.Fleet) {
		f.Join(2, fleettest.Rules(
			throttle.Rule{Name: "all", Limit: budget.SlidingWindow(5, time.Hour)},
			throttle.Rule{Name: "each", Match: []string{"/{id}"}, Per: []throttle.Key{throttle.PathValue("id")}, Limit: budget.SlidingWindow(2, time.Hour)},
		))
		f.WantPasses(bg, "/a", 6, 2)
		f.WantPasses(bg, "/b", 6, 2)
		f.WantPasses(bg, "/c", 6, 1)
		u, err := f.Replicas[1].Usage(bg, throttle.Budget{Host: fleettest.Host, Rule: "each", Key: []string{"c"}})
		refill := u.NextRefill.Sub(f.Start)
		right := u.Spent == 1 && u.Left == 1 && refill >= time.Hour && refill <= time.Hour+sec
		if err != nil || !right {
			f.Errorf("Usage = %+v, %v", u, err)
		}
		req, _ := http.NewRequest(http.MethodGet, "https://"+fleettest.Host+"/d", nil)
		if at, err := f.Replicas[1].ReadyAt(req); err != nil || at.Sub(f.Start).Round(sec) != time.Hour {
			f.Errorf("ReadyAt = %v, %v", at, err)
		}
	})
}

func (s suite) costsAreCorrected(t *testing.T) {
	for _, limit := range []budget.Limit{budget.SlidingWindow(1000, time.Hour), budget.TokenBucket(1, time.Hour, 1000)} {
		s.likeOneProcess(t, func(f *fleettest.Fleet) {
			f.Join(2, fleettest.Rules(throttle.Rule{Unit: "tokens", Cost: throttle.Flat(100), Limit: limit}))
			spend := func(estimate, actual int64) {
				ctx, receipt := throttle.WithReceipt(throttle.WithCost(bg, "tokens", estimate))
				f.Must(f.Get(ctx, 0, "/"))
				time.Sleep(3 * sec)
				receipt.Correct("tokens", actual)
				time.Sleep(10 * ms)
			}
			spend(900, 200)
			spend(100, 500)
			f.WantPasses(bg, "/", 8, 3)
		})
	}
}

func (s suite) reserveAndPlans(t *testing.T) {
	s.likeOneProcess(t, func(f *fleettest.Fleet) {
		cfg := fleettest.Rules(
			throttle.Rule{Name: "account", Plan: "free", Reserve: 0.5, Limit: budget.SlidingWindow(4, time.Hour)},
			throttle.Rule{Name: "account", Plan: "pro", Limit: budget.TokenBucket(1, time.Hour, 10)},
		)
		cfg.Destinations[0].Plan = "free"
		f.Join(2, cfg)
		f.WantPasses(bg, "/", 6, 2)
		f.WantPasses(throttle.WithPriority(bg, throttle.Urgent), "/", 6, 2)
		for _, tr := range f.Replicas {
			f.Must(tr.SetPlan(fleettest.Host, "pro"))
		}
		f.WantPasses(bg, "/", 12, 6)
	})
}

func (s suite) slots(t *testing.T) {
	s.likeOneProcess(t, func(f *fleettest.Fleet) {
		f.Provider = throttletest.New(throttletest.Config{Accept: func(w http.ResponseWriter, _ *http.Request, _ throttletest.Verdict) {
			_, _ = w.Write([]byte("a body"))
		}})
		f.Join(2, fleettest.Limited(budget.Concurrent(2)))
		first, err := f.Open(bg, 0, "/")
		f.Must(err)
		second, err := f.Open(bg, 0, "/")
		f.Must(err)
		defer second.Body.Close()
		time.AfterFunc(2*time.Minute, func() { first.Body.Close() }) // long after the first lease
		f.Must(f.Get(bg, 1, "/"))
		if waited := time.Since(f.Start); waited < 2*time.Minute || waited > 2*time.Minute+200*ms {
			f.Errorf("the slot came free after %v", waited)
		}
	})
}

func (s suite) pauseIsShared(t *testing.T) {
	for _, cfg := range []throttle.Config{fleettest.Limited(budget.TokenBucket(100, sec, 100)), {}} {
		s.likeOneProcess(t, func(f *fleettest.Fleet) {
			f.Provider = throttletest.Enforcing(throttletest.SlidingLog(1, 30*sec))
			f.Join(2, cfg)
			f.Must(f.Get(bg, 0, "/"))
			_ = f.Get(throttle.WithMaxWait(bg, 0), 0, "/")
			time.Sleep(ms)
			f.Must(f.Get(bg, 1, "/"))
			if refused := f.Provider.Counts().Refused; refused != 1 || time.Since(f.Start) > 32*sec {
				f.Errorf("%d throttles by %v, want 1 by 32s", refused, time.Since(f.Start))
			}
		})
	}
}

var quotas = map[budget.Limit]throttletest.Algorithm{
	budget.TokenBucket(20, sec, 10):     throttletest.TokenBucket(20, sec, 10),
	budget.TokenBucket(20, sec, 40):     throttletest.TokenBucket(20, sec, 40),
	budget.LeakyBucket(5, sec):          throttletest.LeakyBucket(5, sec),
	budget.FixedWindow(40, 2*sec):       throttletest.FixedWindow(40, 2*sec).AtPhase(700 * ms),
	budget.SlidingWindow(160, 4*sec):    throttletest.SlidingLog(160, 4*sec),
	budget.SlidingCounter(40, 2*sec):    throttletest.SlidingCounter(40, 2*sec).AtPhase(700 * ms),
	budget.OnClock(40, 2*sec, time.UTC): throttletest.FixedWindow(40, 2*sec),
}

// compete has four replicas drain a quota for 40 seconds.
func (s suite) compete(t *testing.T, meanwhile func(*fleettest.Fleet), check func(f *fleettest.Fleet, use float64, done []int64)) {
	for limit, algorithm := range quotas {
		t.Run(limit.String(), func(t *testing.T) {
			s.shared(t, func(f *fleettest.Fleet) {
				f.Store.Latency = 200 * time.Microsecond
				f.Provider = throttletest.New(throttletest.Config{
					Limits:  []throttletest.Limit{{Algorithm: algorithm}},
					Network: throttletest.Network{Delay: 2 * ms, Jitter: ms, Service: 15 * ms, ServiceSigma: 0.5},
				})
				f.Join(4, fleettest.Limited(limit))
				meanwhile(f)
				done := f.Drain(10, 40*sec)
				use := float64(f.Provider.Counts().Accepted) / 40 / limit.Rate()
				t.Logf("use %.3f, %+v, shares %v, %d exchanges", use, f.Provider.Counts(), done, f.Store.Exchanges.Load())
				check(f, use, done)
			})
		})
	}
}

func (s suite) replicasShareABacklog(t *testing.T) {
	s.compete(t, func(*fleettest.Fleet) {}, func(f *fleettest.Fleet, use float64, done []int64) {
		counts := f.Provider.Counts()
		if counts.Refused > 0 || use < 0.9 || slices.Max(done) > 2*slices.Min(done) {
			f.Error("want no throttle, a use of 0.9, and shares within a factor of two")
		}
		if f.Store.Exchanges.Load() > 10*int64(counts.Accepted) {
			f.Error("waiting polls the store")
		}
	})
}

func (s suite) rollingDeployResetsNothing(t *testing.T) {
	s.shared(t, func(f *fleettest.Fleet) {
		f.Join(1, fleettest.Limited(budget.SlidingWindow(4, time.Hour)))
		f.Join(1, fleettest.Limited(budget.SlidingWindow(6, time.Hour)))
		f.WantPasses(bg, "/", 20, 6)
		f.Join(1, fleettest.Limited(budget.TokenBucket(1, time.Hour, 8)))
		f.WantPasses(bg, "/", 30, 2)
	})
}

func (s suite) rollingDeployToAnotherShapeKeepsMoving(t *testing.T) {
	s.shared(t, func(f *fleettest.Fleet) {
		f.Join(1, fleettest.Limited(budget.SlidingWindow(6, time.Minute)))
		f.Join(1, fleettest.Limited(budget.TokenBucket(6, time.Minute, 6)))
		f.Drain(1, 65*sec)
		if got := f.Provider.Counts().Accepted; got < 10 || got > 12 {
			f.Errorf("%d calls went, want the burst of 6 and then one every 10s", got)
		}
	})
}

func (s suite) repeatedCommandIsAppliedOnce(t *testing.T) {
	s.shared(t, func(f *fleettest.Fleet) {
		f.Store.Twice = true
		f.Join(2, fleettest.Limited(budget.SlidingWindow(6, time.Hour)))
		f.WantPasses(bg, "/", 10, 6)
	})
}

func (s suite) cancelledClaimIsFree(t *testing.T) {
	s.shared(t, func(f *fleettest.Fleet) {
		f.Store.Latency = 10 * ms
		f.Join(2, fleettest.Limited(budget.SlidingWindow(20, time.Hour), budget.Concurrent(1)))
		ctx, cancel := context.WithCancel(bg)
		time.AfterFunc(5*ms, cancel)
		if err := f.Get(ctx, 0, "/"); !errors.Is(err, context.Canceled) || time.Since(f.Start) != 5*ms {
			f.Fatalf("got %v after %v", err, time.Since(f.Start))
		}
		time.Sleep(30 * ms)
		for range 20 {
			f.Must(f.Get(throttle.WithMaxWait(bg, 100*ms), 1, "/"))
		}
	})
}
