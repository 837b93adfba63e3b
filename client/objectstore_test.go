package client_test

import (
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"

	"github.com/throttle/throttle/client"
)

// putObjects has 64 workers send 600 PUTs to a store that takes 20 a second, and
// turns the rest away with this status and body.
func putObjects(t *testing.T, status int, body string) (refused, lost int64) {
	var refusals, losses, started atomic.Int64
	synctest.Test(t, func(t *testing.T) {
		limiter := rate.NewLimiter(20, 20)
		c := newClient(t, client.Config{}, step(func(req *http.Request) (*http.Response, error) {
			req.Body.Close()
			time.Sleep(25 * time.Millisecond)
			defer time.Sleep(25 * time.Millisecond)
			if limiter.Allow() {
				return answer(http.StatusOK)(req)
			}
			refusals.Add(1)
			return answerWith(status, io.NopCloser(strings.NewReader(body)))(req)
		}))
		var workers sync.WaitGroup
		for range 64 {
			workers.Go(func() {
				for started.Add(1) <= 600 {
					if outcome(c.Do(request(t, "PUT", target, strings.NewReader("object")))) != "body 200" {
						losses.Add(1)
					}
				}
			})
		}
		workers.Wait()
	})
	return refusals.Load(), losses.Load()
}

func TestSlowDownIsAThrottle(t *testing.T) {
	refused, lost := putObjects(t, http.StatusServiceUnavailable, "<Error><Code>SlowDown</Code></Error>")
	with429, _ := putObjects(t, http.StatusTooManyRequests, "")
	if t.Logf("%d refusals; %d with 429s", refused, with429); lost > 0 || refused > with429*3/2 {
		t.Errorf("%d PUTs were lost", lost)
	}
}
