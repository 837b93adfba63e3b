package acceptance

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/client"
	"github.com/throttle/throttle/internal/testkit/fleettest"
)

func TestACallThatNeverLeftCostsNothing(t *testing.T) {
	for name, tt := range map[string]struct {
		err   error
		spent int64
	}{
		"refused":      {&net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}, 0},
		"no such host": {fmt.Errorf("wrapped: %w", &net.DNSError{IsNotFound: true}), 0},
		"no proxy":     {&net.OpError{Op: "proxyconnect", Err: syscall.ECONNREFUSED}, 0},
		"reset":        {&net.OpError{Op: "read", Err: syscall.ECONNRESET}, 100},
		"cut off":      {io.ErrUnexpectedEOF, 100},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := withRules(rule{Name: "daily", Limit: budget.SlidingWindow(100, 24*time.Hour)})
			cfg.Base = roundTripFunc(func(*http.Request) (*http.Response, error) { return nil, tt.err })
			run(t, cfg, func(r *rig) {
				for range 50 {
					viaHTTP := r.get(context.Background(), "/").err
					viaDo := r.Do(context.Background(), throttle.Op{Host: host}, func(context.Context) (throttle.Verdict, error) {
						return throttle.Verdict{}, tt.err
					})
					if !errors.Is(viaHTTP, tt.err) || !errors.Is(viaDo, tt.err) {
						t.Fatalf("the calls ended in %v and %v", viaHTTP, viaDo)
					}
				}
				u, err := r.Usage(context.Background(), throttle.Budget{Host: host, Rule: "daily"})
				if err != nil || u.Spent != tt.spent {
					t.Errorf("%d spent (%v), want %d", u.Spent, err, tt.spent)
				}
			})
		})
	}
}

// A flaky provider fails some calls after 20 ms, and answers the others after 200 ms.
type flaky struct {
	fails   func(at time.Duration, req *http.Request) bool
	with    error // nil for a 502
	start   time.Time
	arrived atomic.Int64
}

func (f *flaky) RoundTrip(req *http.Request) (*http.Response, error) {
	f.arrived.Add(1)
	if !f.fails(time.Since(f.start), req) {
		time.Sleep(200 * ms)
		return respond(http.StatusOK, ""), nil
	}
	time.Sleep(20 * ms)
	if f.with != nil {
		return nil, f.with
	}
	return respond(http.StatusBadGateway, ""), nil
}

func downFor(length time.Duration) func(time.Duration, *http.Request) bool {
	return func(at time.Duration, _ *http.Request) bool { return at >= 5*sec && at < 5*sec+length }
}

// drainThrough has workers make 2,000 calls through package client, and returns how many failed.
func (f *flaky) drainThrough(t *testing.T, workers int, target func(n int) string) (lost int64, took time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		f.start = time.Now()
		c, err := client.New(client.Config{Throttle: throttle.Config{Base: f}})
		if err != nil {
			t.Fatal(err)
		}
		var taken, failed atomic.Int64
		var all sync.WaitGroup
		for range workers {
			all.Go(func() {
				for n := taken.Add(1); n <= 2000; n = taken.Add(1) {
					ctx := throttle.WithTenant(context.Background(), fmt.Sprint(n))
					resp, err := c.Do(request(ctx, target(int(n)), nil))
					if err != nil || resp.StatusCode != http.StatusOK {
						failed.Add(1)
					}
				}
			})
		}
		all.Wait()
		lost, took = failed.Load(), time.Since(f.start)
	})
	return lost, took
}

func postOrder(int) string { return "POST /orders" }

func TestABacklogDoesNotDrainIntoAnOutage(t *testing.T) {
	manyPaths := func(n int) string { return fmt.Sprintf("POST /users/%c%c", 'a'+n%26, 'a'+n/26%26) }
	for name, tt := range map[string]struct {
		with     error
		workers  int
		target   func(int) string
		mostLost int64
	}{
		"502s":           {nil, 8, postOrder, 35},
		"network faults": {io.ErrUnexpectedEOF, 8, postOrder, 35},
		"one worker":     {nil, 1, postOrder, 30},
		"many workers":   {nil, 50, postOrder, 120},
		"many endpoints": {nil, 8, manyPaths, 35},
	} {
		t.Run(name, func(t *testing.T) {
			f := &flaky{fails: downFor(10 * sec), with: tt.with}
			lost, took := f.drainThrough(t, tt.workers, tt.target)
			healthy := 2000 * 200 * ms / time.Duration(tt.workers)
			if lost > tt.mostLost || f.arrived.Load() != 2000 || took > healthy+13*sec {
				t.Errorf("%d lost and %d arrived, in %v", lost, f.arrived.Load(), took)
			}
		})
	}
}

func TestAnOutageIsOneHosts(t *testing.T) {
	f := &flaky{fails: func(at time.Duration, req *http.Request) bool {
		return req.URL.Host == host && downFor(10*sec)(at, req)
	}}
	lost, _ := f.drainThrough(t, 8, func(n int) string {
		if n%2 == 0 {
			return fmt.Sprintf("POST https://other%d.example.com/orders", n/2%500) // which no hash could keep apart
		}
		return "POST /orders"
	})
	if lost > 50 {
		t.Errorf("%d calls were lost", lost)
	}
}

// postThrough has eight workers of each process make 2,000 POSTs in all, and returns how many failed.
func (f *flaky) postThrough(t *testing.T, processes int, cfg throttle.Config) (lost int64) {
	synctest.Test(t, func(t *testing.T) {
		f.start, cfg.Base = time.Now(), f
		var taken, failed atomic.Int64
		var all sync.WaitGroup
		for range processes {
			tr, err := throttle.New(cfg)
			if err != nil {
				t.Fatal(err)
			}
			defer tr.Close()
			r := &rig{T: t, Transport: tr}
			for range 8 {
				all.Go(func() {
					for n := taken.Add(1); n <= 2000; n = taken.Add(1) {
						if r.get(tenant(fmt.Sprint(n)), "POST /orders").status != http.StatusOK {
							failed.Add(1)
						}
					}
				})
			}
		}
		all.Wait()
		lost = failed.Load()
	})
	return lost
}

func TestAnOutageIsSeenUnderAWildcardWithACap(t *testing.T) {
	cfg := withRules(rule{Cap: true, Per: []throttle.Key{throttle.Tenant()}, Limit: budget.SlidingWindow(5, time.Hour)})
	cfg.Destinations[0].Host = "*"
	f := &flaky{fails: downFor(10 * sec)}
	if lost := f.postThrough(t, 1, cfg); lost > 35 {
		t.Errorf("%d calls were lost", lost)
	}
}

func TestAnOutageIsSeenByProcessesThatCompeteInAStore(t *testing.T) {
	for _, limit := range []budget.Limit{budget.TokenBucket(50, sec, 5), budget.SlidingWindow(50, sec), budget.Concurrent(6)} {
		cfg := withLimit(limit)
		cfg.Store = fleettest.InMemory(t, time.Now)
		f := &flaky{fails: downFor(10 * sec)}
		if lost := f.postThrough(t, 3, cfg); lost > 3*35 {
			t.Errorf("under %v, %d calls were lost", limit, lost)
		}
	}
}

func TestRetriesOutlastAnOutage(t *testing.T) {
	for _, workers := range []int{2, 4, 8, 50} {
		f := &flaky{fails: downFor(10 * sec)}
		if lost, _ := f.drainThrough(t, workers, func(n int) string { return fmt.Sprint("/orders/", n) }); lost > 0 {
			t.Errorf("%d workers lost %d calls", workers, lost)
		}
	}
}

func TestFailuresThatAreNoOutageCostNoTime(t *testing.T) {
	for name, tt := range map[string]struct {
		share  float64
		target func(int) string
	}{
		"one call in five, at random": {0.2, postOrder},
		"a broken endpoint": {0, func(n int) string {
			if n%20 == 0 {
				return "POST /orders"
			}
			return "POST /broken"
		}},
	} {
		t.Run(name, func(t *testing.T) {
			var mu sync.Mutex
			var busy time.Duration
			luck := rand.New(rand.NewPCG(1, 1))
			f := &flaky{fails: func(_ time.Duration, req *http.Request) bool {
				mu.Lock()
				defer mu.Unlock()
				fails := req.URL.Path == "/broken" || luck.Float64() < tt.share
				busy += map[bool]time.Duration{true: 20 * ms, false: 200 * ms}[fails]
				return fails
			}}
			if _, took := f.drainThrough(t, 1, tt.target); took > busy+5*sec {
				t.Errorf("took %v, of which the provider %v", took, busy)
			}
		})
	}
}

func TestAnOutageRefusesNoCall(t *testing.T) {
	run(t, throttle.Config{}, func(r *rig) {
		r.answer = func(int, *http.Request) *http.Response { return respond(http.StatusBadGateway, "") }
		for range 30 {
			r.get(context.Background(), "/")
		}
		if pauses := r.eventsOf(throttle.EventPause); len(pauses) != 1 {
			t.Errorf("the events of pauses are %v", pauses)
		}
		began := r.elapsed()
		if o := r.get(throttle.WithMaxWait(context.Background(), 0), "/"); o.status != http.StatusBadGateway || o.at != began {
			t.Errorf("a call that cannot wait got %+v", o)
		}
		ctx, cancel := context.WithTimeout(context.Background(), sec)
		defer cancel()
		if o := r.get(ctx, "/"); o.status != http.StatusBadGateway || o.at > began+sec/2 {
			t.Errorf("a call with a deadline got %+v", o)
		}
	})
}
