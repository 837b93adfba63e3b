package redisstore

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/redistest"
	"github.com/throttle/throttle/store"
)

func tokens(limit budget.Limit) throttle.Config {
	return rules(throttle.Rule{Unit: "tokens", Limit: limit})
}

// spend makes a call on a replica, and corrects its cost after a time.
func (f *fleet) spend(replica int, estimate, actual int64, after time.Duration) {
	f.Helper()
	ctx, receipt := throttle.WithReceipt(throttle.WithCost(bg, "tokens", estimate))
	f.must(f.get(ctx, replica, "/"))
	time.Sleep(after)
	receipt.Correct("tokens", actual)
	time.Sleep(10 * ms)
}

func (f *fleet) wantSpent(replica int, want int64) {
	f.Helper()
	if u, err := f.replicas[replica].Usage(bg, throttle.Budget{Host: apiHost}); err != nil || u.Spent != want {
		f.Errorf("at %v, %d are spent (%v), want %d", time.Since(f.start), u.Spent, err, want)
	}
}

func TestNeverWaitingCallsGoTogether(t *testing.T) {
	onRedis(t, func(f *fleet) {
		f.store.latency = ms
		f.join(1, limited(budget.SlidingWindow(10, sec)))
		f.wantPasses(bg, "/", 10, 10)
		time.Sleep(3 * sec)
		var wg sync.WaitGroup
		for range 10 {
			wg.Go(func() { _ = f.get(throttle.WithMaxWait(bg, 0), 0, "/") })
		}
		if wg.Wait(); f.provider.Counts().Accepted != 20 {
			f.Errorf("%d of 10 calls went, with the whole budget left", f.provider.Counts().Accepted-10)
		}
	})
}

func TestCallThatCannotWaitHoldsNobodyUp(t *testing.T) {
	onRedis(t, func(f *fleet) {
		f.store.latency = ms
		f.join(3, tokens(budget.SlidingWindow(1000, 24*time.Hour)))
		f.spend(0, 900, 900, 0)
		var wg sync.WaitGroup
		for _, cost := range []int64{1, 500, 10} { // the last two share a batch
			wg.Go(func() {
				if err := f.get(throttle.WithCost(bg, "tokens", cost), 1, "/"); (err != nil) != (cost == 500) {
					f.Errorf("a cost of %d: %v", cost, err)
				}
			})
			time.Sleep(100 * time.Microsecond)
		}
		wg.Wait()
		f.wantPasses(throttle.WithCost(bg, "tokens", 10), "/", 12, 8)
	})
}

func TestProvisionalLimitIsShared(t *testing.T) {
	rule := throttle.Rule{Name: "calls", Provisional: true, Limit: budget.SlidingWindow(6, time.Hour)}
	t.Run("never sized", func(t *testing.T) {
		onEveryStore(t, func(f *fleet) {
			f.join(2, rules(rule))
			f.wantPasses(bg, "/", 20, 6)
		})
	})
	t.Run("sized by another replica", func(t *testing.T) {
		onEveryStore(t, func(f *fleet) {
			cfg := rules(rule)
			cfg.Destinations[0].Classify = func(*throttle.Reply) throttle.Verdict {
				q := throttle.Quota{Rule: "calls"}
				q.Limit, q.Remaining = 30, 30
				return throttle.Verdict{Quotas: []throttle.Quota{q}}
			}
			f.join(1, cfg)
			f.wantPasses(bg, "/", 20, 20)
			f.join(1, cfg)
			f.wantPasses(bg, "/", 20, 10)
		})
	})
}

func TestReloadWithClaimsInFlight(t *testing.T) {
	limits := []budget.Limit{budget.Concurrent(2), budget.SlidingWindow(2, sec), budget.TokenBucket(2, sec, 2), budget.Unlimited()}
	onRedis(t, func(f *fleet) {
		f.store.latency = 10 * ms
		f.join(1, limited(limits[0]))
		for _, from := range limits {
			for _, to := range limits {
				f.must(f.replicas[0].Reload(limited(from)))
				var wg sync.WaitGroup
				for range 3 {
					wg.Go(func() {
						if err := f.get(throttle.WithMaxWait(bg, 4*sec), 0, "/"); err != nil {
							f.Errorf("from %v to %v: %v", from, to, err)
						}
					})
				}
				time.Sleep(5 * ms)
				f.must(f.replicas[0].Reload(limited(to)))
				wg.Wait()
				time.Sleep(3 * sec)
				f.wantSpent(0, 0)
			}
		}
	})
}

func TestSetPlanCarriesANamedPlansSpending(t *testing.T) {
	onEveryStore(t, func(f *fleet) {
		cfg := rules(
			throttle.Rule{Name: "account", Plan: "free", Limit: budget.SlidingWindow(4, time.Hour)},
			throttle.Rule{Name: "account", Plan: "pro", Limit: budget.SlidingWindow(10, time.Hour)},
		)
		cfg.Destinations[0].Plan = "free"
		f.join(2, cfg)
		f.wantPasses(throttle.WithPlan(bg, "pro"), "/", 6, 6)
		for _, tr := range f.replicas {
			f.must(tr.SetPlan(apiHost, "pro"))
		}
		time.Sleep(ms)
		f.wantPasses(bg, "/", 12, 4)
	})
}

func TestLateRefundIsNotGivenTwice(t *testing.T) {
	onEveryStore(t, func(f *fleet) {
		f.join(2, tokens(budget.TokenBucket(100, 10*sec, 100)))
		ctx, receipt := throttle.WithReceipt(throttle.WithCost(bg, "tokens", 90))
		f.must(f.get(ctx, 0, "/"))
		time.Sleep(20 * sec)
		f.spend(1, 100, 100, 0)
		receipt.Correct("tokens", 10)
		time.Sleep(10 * ms)
		f.wantSpent(1, 100)
	})
}

func TestHugeLimitsAndDebts(t *testing.T) {
	const most, decade = budget.MaxUnits, 3650 * 24 * time.Hour
	for _, limit := range []budget.Limit{
		budget.SlidingWindow(most, decade), budget.SlidingCounter(most, decade), budget.TokenBucket(1, decade, most),
	} {
		onEveryStore(t, func(f *fleet) {
			f.join(2, tokens(limit))
			ctx, receipt := throttle.WithReceipt(bg)
			f.must(f.get(ctx, 0, "/"))
			f.spend(0, most-4, most-4, 0)
			f.wantPasses(bg, "/", 8, 3)
			receipt.Correct("tokens", most)
			time.Sleep(10 * ms)
			f.wantSpent(1, 2*most-1)
			refusal, _ := errors.AsType[*throttle.Error](f.get(bg, 1, "/"))
			if refusal == nil || time.Until(refusal.RetryAt) < decade-time.Hour {
				f.Errorf("%v in debt: %v", limit, refusal)
			}
		})
	}
}

func TestBatchWithThousandsOfKeys(t *testing.T) {
	s, err := New(redistest.Start(t).Client(), Options{})
	if err != nil {
		t.Fatal(err)
	}
	claim, limit := store.Claim{}, budget.SlidingWindow(1, time.Hour)
	for key := range uint64(9000) {
		claim.Draws = append(claim.Draws, store.Draw{Key: key, Limit: &limit, Units: 1, Term: time.Hour})
	}
	for i, want := range []store.Outcome{store.Granted, store.Denied} {
		a, err := s.Exchange(bg, &store.Batch{Serial: uint64(i + 1), Claims: []store.Claim{claim}})
		if err != nil || a.Results[0].Outcome != want || a.Results[0].Left[8999] != 0 {
			t.Fatalf("exchange %d: %v", i, err)
		}
	}
}

func TestOneRoundTripOnACallsPath(t *testing.T) {
	onRedis(t, func(f *fleet) {
		f.store.latency = ms
		f.join(1, limited(budget.SlidingWindow(1000, time.Hour), budget.TokenBucket(1000, sec, 1000)))
		for i := range 50 {
			f.must(f.get(bg, 0, fmt.Sprint("/", i)))
		}
		if took, n := time.Since(f.start), f.store.exchanges.Load(); took != 100*ms || n != 50 {
			f.Errorf("50 calls took %v and %d exchanges, of 2ms each", took, n)
		}
	})
}
