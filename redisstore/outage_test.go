package redisstore

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/store"
)

func TestBacklogRidesOutAFreeze(t *testing.T) {
	compete(t, func(f *fleet) {
		time.AfterFunc(11*sec, func() { f.store.trouble.Store(hanging) })
		time.AfterFunc(21*sec, func() { f.store.trouble.Store(healthy) })
	}, func(f *fleet, use float64, _ []int64) {
		if counts := f.provider.Counts(); counts.Refused > 2 || use < 0.8 {
			f.Error("want two throttles at most, and a use of 0.8")
		}
		if down, up := f.count(throttle.EventStoreDown), f.count(throttle.EventStoreUp); down != 4 || up != 4 {
			f.Errorf("%d events for going out and %d for coming back, want 4 of each", down, up)
		}
	})
}

func TestOutageGivesNoFreshBurstAndSpendsNothingTwice(t *testing.T) {
	for _, limit := range []budget.Limit{budget.SlidingWindow(20, time.Hour), budget.TokenBucket(1, time.Hour, 20)} {
		for _, forgets := range []bool{false, true} {
			onRedis(t, func(f *fleet) {
				f.join(2, limited(limit))
				f.wantPasses(bg, "/", 8, 8)
				time.Sleep(3 * sec)
				f.store.trouble.Store(refusing)
				f.wantPasses(bg, "/", 6, 6)
				if forgets {
					f.store.flush()
				}
				f.store.trouble.Store(healthy)
				time.Sleep(10 * sec)
				f.wantPasses(bg, "/", 2, 2)
				time.Sleep(3 * sec)
				f.store.trouble.Store(refusing)
				f.wantPasses(bg, "/", 20, 4)
			})
		}
	}
}

func TestStateLostBetweenTwoCalls(t *testing.T) {
	onRedis(t, func(f *fleet) {
		f.join(2, limited(budget.SlidingWindow(20, time.Hour)))
		f.wantPasses(bg, "/", 16, 16)
		time.Sleep(3 * sec)
		f.store.flush()
		f.wantPasses(bg, "/", 20, 4)
		time.Sleep(10 * sec)
		f.wantPasses(bg, "/", 20, 0)
	})
}

func TestOtherPolicies(t *testing.T) {
	onRedis(t, func(f *fleet) {
		cfg := limited(budget.SlidingWindow(5, time.Hour))
		cfg.Outage.Policy = throttle.Refuse
		f.join(1, cfg)
		cfg.Outage.Policy = throttle.LetThrough
		f.join(1, cfg)
		f.store.trouble.Store(hanging)
		for range 2 {
			if err := f.get(bg, 0, "/"); !errors.Is(err, throttle.ErrStoreDown) || time.Since(f.start) != 500*ms {
				f.Errorf("Refuse gave %v after %v", err, time.Since(f.start))
			}
		}
		for range 5 {
			f.must(f.get(bg, 1, "/"))
		}
		if err := f.get(bg, 1, "/"); !errors.Is(err, throttle.ErrWaitTooLong) || time.Since(f.start) != sec {
			f.Errorf("LetThrough gave %v after %v", err, time.Since(f.start))
		}
		f.store.trouble.Store(healthy)
		time.Sleep(3 * sec)
		if err := f.get(bg, 0, "/"); !errors.Is(err, throttle.ErrWaitTooLong) {
			f.Errorf("after the outage, with the budget spent during it: %v", err)
		}
	})
}

func TestStartingDuringAnOutage(t *testing.T) {
	onRedis(t, func(f *fleet) {
		f.store.trouble.Store(refusing)
		f.join(1, limited(budget.SlidingWindow(40, time.Minute)))
		f.wantPasses(bg, "/", 5, 1)
		if done := f.drain(1, 59*sec); done[0] != 9 {
			f.Errorf("%d more calls went in the first minute, want the rest of a quarter", done[0])
		}
	})
}

func TestSlotOfAnUnansweredClaimComesBack(t *testing.T) {
	onRedis(t, func(f *fleet) {
		f.join(2, limited(budget.Concurrent(1)))
		f.store.trouble.Store(replyLost)
		f.must(f.get(bg, 0, "/"))
		f.store.trouble.Store(healthy)
		f.wantSpent(1, 1)
		time.Sleep(2 * sec) // well within the lease
		f.wantSpent(1, 0)
	})
}

func TestRealCostsDuringAnOutageAreReported(t *testing.T) {
	onRedis(t, func(f *fleet) {
		f.join(2, tokens(budget.SlidingWindow(1000, time.Hour)))
		f.spend(0, 10, 10, 0)
		f.store.trouble.Store(refusing)
		f.spend(0, 100, 30, 0)
		f.spend(0, 10, 200, 0)
		time.Sleep(10 * time.Minute) // the replica is idle, and still has this to tell
		f.store.trouble.Store(healthy)
		time.Sleep(2 * sec)
		f.wantSpent(1, 240)
	})
}

func TestSlowSetUpErrorEndsAnOutage(t *testing.T) {
	onRedis(t, func(f *fleet) {
		f.join(2, limited(budget.SlidingWindow(20, time.Hour)))
		f.must(f.get(bg, 0, "/"))
		f.store.trouble.Store(refusing)
		f.must(f.get(bg, 0, "/"))
		f.store.trouble.Store(rejecting)
		time.Sleep(2 * sec)
		for range 10 {
			if err := f.get(bg, 0, "/"); !errors.Is(err, budget.ErrStoreSetup) {
				f.Errorf("got %v", err)
			}
		}
		f.store.trouble.Store(healthy)
		time.Sleep(2 * sec)
		if f.wantSpent(1, 2); f.count(throttle.EventStoreUp) != 1 {
			f.Error("no event marks the return")
		}
	})
}

func TestIdleKeyGetsNoFreshShare(t *testing.T) {
	onRedis(t, func(f *fleet) {
		f.store.trouble.Store(refusing)
		f.join(1, rules(throttle.Rule{Per: []throttle.Key{throttle.Tenant()}, Limit: budget.TokenBucket(1, sec, 40)}))
		ctx := throttle.WithTenant(bg, "one")
		f.wantPasses(ctx, "/", 20, 1)
		time.Sleep(time.Minute)
		f.wantPasses(ctx, "/", 20, 10)
		time.Sleep(30 * sec) // the whole bucket has refilled 10, and a quarter of it has not
		f.wantPasses(ctx, "/", 20, 7)
	})
}

func TestShareOfAHugeLimit(t *testing.T) {
	onRedis(t, func(f *fleet) {
		f.join(2, tokens(budget.SlidingWindow(8e12, time.Hour)))
		ctx := throttle.WithCost(bg, "tokens", 1e12)
		f.wantPasses(ctx, "/", 4, 4)
		time.Sleep(3 * sec)
		f.store.trouble.Store(refusing)
		f.wantPasses(ctx, "/", 8, 4)
	})
}

func TestLongIdleIsNoOutage(t *testing.T) {
	onRedis(t, func(f *fleet) {
		f.join(1, limited(budget.SlidingWindow(20, time.Minute)))
		f.wantPasses(bg, "/", 1, 1)
		time.Sleep(3 * time.Hour)
		f.store.flush() // as its keys expire
		f.wantPasses(bg, "/", 20, 20)
	})
}

// deaf is a store whose first exchanges never return.
type deaf struct {
	store.Store
	hangs atomic.Int32
	end   chan struct{}
}

func (d *deaf) Exchange(ctx context.Context, b *store.Batch) (store.Answer, error) {
	if d.hangs.Add(-1) >= 0 {
		<-d.end
		return store.Answer{}, errors.New("closed")
	}
	return d.Store.Exchange(ctx, b)
}

func TestOutageEndsThoughExchangesHangForEver(t *testing.T) {
	onRedis(t, func(f *fleet) {
		store := &deaf{Store: f.store, end: make(chan struct{})}
		defer close(store.end)
		store.hangs.Store(12)
		cfg := limited(budget.SlidingWindow(20, time.Minute))
		cfg.Store = store
		f.join(1, cfg)
		f.must(f.get(bg, 0, "/"))
		if time.Sleep(time.Minute); store.hangs.Load() <= 0 {
			f.Error("hung exchanges pile up")
		}
		if time.Sleep(3 * time.Minute); f.count(throttle.EventStoreUp) != 1 {
			f.Error("the outage did not end")
		}
	})
}

func TestCallsOnASpentQuotaAreRefusedWithoutDelay(t *testing.T) {
	for _, trouble := range []int32{healthy, hanging} {
		onRedis(t, func(f *fleet) {
			f.store.latency = ms
			f.join(2, limited(budget.SlidingWindow(20, time.Hour)))
			for range 20 {
				f.must(f.get(bg, 0, "/"))
			}
			f.wantPasses(bg, "/", 2, 0)
			time.Sleep(6 * sec)
			f.store.trouble.Store(trouble)
			began := time.Now()
			var wg sync.WaitGroup
			for range 3 {
				wg.Go(func() {
					if err := f.get(bg, 1, "/"); !errors.Is(err, throttle.ErrWaitTooLong) || time.Since(began) > 600*ms {
						f.Errorf("got %v after %v", err, time.Since(began))
					}
				})
			}
			wg.Wait()
		})
	}
}
