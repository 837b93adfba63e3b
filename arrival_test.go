package throttle_test

import (
	"net/http"
	"net/http/httptrace"
	"sync"
	"testing"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/throttletest"
)

// This is nginx on loopback, with rate=30r/s and burst=9 nodelay.
func TestProviderThatCountsInMilliseconds(t *testing.T) {
	const calls, oneWay = 240, 50 * time.Microsecond
	for start := time.Duration(0); start < ms; start += ms / 10 {
		run(t, withLimit(budget.TokenBucket(30, sec, 10)), func(r *rig) {
			var mu sync.Mutex
			nginx, _ := throttletest.NewMeter(throttletest.TokenBucket(30, sec, 10))
			r.answer = func(n int, _ *http.Request) *http.Response {
				time.Sleep(oneWay)
				defer time.Sleep(oneWay)
				mu.Lock()
				defer mu.Unlock()
				if !nginx.Allow(time.Now().Truncate(ms), 1) {
					r.Errorf("starting at %v, call %d was throttled", start, n)
				}
				return nil
			}
			r.sleepUntil(start)
			r.beginMany(bg, "/", calls)
			r.calls.Wait()
			const ideal = (calls - 10) * sec / 30
			r.wantBetween("the time taken", r.elapsed(), ideal, ideal+3*ms)
		})
	}
}

// A program's first burst is held up in the program itself, and later ones are not.
func TestSlowFirstBurstIsNotTakenForASlowNetwork(t *testing.T) {
	const n = 100
	run(t, withLimit(budget.SlidingWindow(n, sec)), func(r *rig) {
		var mu sync.Mutex
		provider, _ := throttletest.NewMeter(throttletest.SlidingLog(n, sec))
		r.answer = func(i int, req *http.Request) *http.Response {
			if trace := httptrace.ContextClientTrace(req.Context()); trace != nil {
				trace.WroteHeaders()
			}
			if i < n {
				time.Sleep(20*ms + time.Duration(i)*50*time.Microsecond)
				defer time.Sleep(4 * ms)
			}
			mu.Lock()
			defer mu.Unlock()
			if !provider.Allow(time.Now(), 1) {
				r.Errorf("call %d was throttled", i)
			}
			return nil
		}
		var calls sync.WaitGroup
		for range 3 * n {
			calls.Go(func() { r.get(bg, "/") })
		}
		calls.Wait()
	})
}
