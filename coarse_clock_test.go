package throttle_test

import (
	"net/http"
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
