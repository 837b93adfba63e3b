package redisstore

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/testkit/fleettest"
	"github.com/throttle/throttle/internal/testkit/redistest"
)

// These are for profiling. BenchmarkRedis in bench/ compares the same with a peer.

func BenchmarkOneCallAtATime(b *testing.B) {
	call := caller(b, 1)
	for b.Loop() {
		call()
	}
}

func BenchmarkManyKeys(b *testing.B) {
	call := caller(b, 10_000)
	b.SetParallelism(max(1, 64/runtime.GOMAXPROCS(0)))
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			call()
		}
	})
}

// transportOn returns a Transport on a Redis of its own.
func transportOn(b *testing.B, cfg throttle.Config) *throttle.Transport {
	cfg.Store, _ = New(clientOf(b, redistest.Start(b)), Options{})
	cfg.Outage = throttle.Outage{Policy: throttle.Refuse, Timeout: patient}
	tr, err := throttle.New(cfg)
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { tr.Close() })
	return tr
}

// caller returns a function that makes a call for one of so many tenants.
func caller(b *testing.B, tenants int) func() {
	cfg := fleettest.Rules(throttle.Rule{Per: []throttle.Key{throttle.Tenant()}, Limit: budget.TokenBucket(1e6/tenants, sec, 1e8/tenants)})
	tr := transportOn(b, cfg)
	contexts := make([]context.Context, tenants)
	for i := range contexts {
		contexts[i] = throttle.WithTenant(bg, strconv.Itoa(i))
	}
	b.ReportAllocs()
	pass := func(context.Context) (throttle.Verdict, error) { return throttle.Verdict{}, nil }
	return func() {
		if err := tr.Do(contexts[rand.N(tenants)], throttle.Op{Host: fleettest.Host}, pass); err != nil {
			b.Error(err)
		}
	}
}

// The time for one key should be the same however many are paused.
func BenchmarkPauseAndResume(b *testing.B) {
	for _, keys := range []int{700, 7000} {
		for _, callers := range []int{1, 200} {
			b.Run(fmt.Sprintf("%d keys from %d callers", keys, callers), func(b *testing.B) {
				cfg := fleettest.Rules(throttle.Rule{Name: "user", Per: []throttle.Key{throttle.Tenant()}, Limit: budget.SlidingWindow(9, sec)})
				tr := transportOn(b, cfg)
				forEachKey := func(command func(throttle.Budget) error) {
					var wg sync.WaitGroup
					for caller := range callers {
						wg.Go(func() {
							for i := caller; i < keys; i += callers {
								if err := command(throttle.Budget{Host: fleettest.Host, Rule: "user", Key: []string{strconv.Itoa(i)}}); err != nil {
									b.Error(err)
								}
							}
						})
					}
					wg.Wait()
				}
				for b.Loop() {
					forEachKey(func(key throttle.Budget) error { return tr.Pause(bg, key, time.Hour) })
					forEachKey(func(key throttle.Budget) error { return tr.Resume(bg, key) })
				}
				b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(2*b.N*keys), "µs/command")
			})
		}
	}
}
