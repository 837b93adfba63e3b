package fleettest_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/testkit/fleettest"
	"github.com/throttle/throttle/pool"
	"github.com/throttle/throttle/throttletest"
)

func TestAWaitForTheStoresBudgetEndsWithItsRulesHours(t *testing.T) {
	fleettest.Run(t, fleettest.InMemory, func(f *fleettest.Fleet) {
		now := f.Start.Sub(f.Start.Truncate(24 * time.Hour))
		hours := throttle.Between(now.Truncate(time.Minute), now.Truncate(time.Minute)+2*time.Minute, time.UTC)
		f.Join(2, fleettest.Rules(throttle.Rule{Limit: budget.SlidingWindow(1, time.Hour), During: hours}))
		f.Must(f.Get(bg, 0, "/"))
		f.Must(f.Get(bg, 1, "/"))
		if took := time.Since(f.Start); took < time.Minute || took > 2*time.Minute+sec {
			f.Errorf("the second call went after %v", took)
		}
	})
}

func TestANewcomerProbesPastTwoStalePauses(t *testing.T) {
	fleettest.Run(t, fleettest.InMemory, func(f *fleettest.Fleet) {
		banned := func(req *http.Request) bool { return req.URL.Path == "/banned" }
		f.Provider = throttletest.New(throttletest.Config{Faults: []throttletest.Fault{throttletest.Poisoned(banned).RetryAfter(time.Hour)}})
		f.Join(3, fleettest.Limited(budget.SlidingWindow(100, sec)))
		viaPool := func(replica int, path string) error {
			p, err := pool.New(f.Replicas[replica], pool.Member{Name: "only"})
			f.Must(err)
			resp, err := (&http.Client{Transport: p}).Get("https://" + fleettest.Host + path)
			if err == nil {
				resp.Body.Close()
			}
			return err
		}
		f.Must(viaPool(0, "/banned")) // which pauses the member's lane
		f.SleepUntil(5 * time.Minute)
		_ = f.Get(bg, 1, "/banned") // which pauses the rule's budget, for longer
		f.SleepUntil(20 * time.Minute)
		f.Must(viaPool(2, "/fine"))
		if waited := time.Since(f.Start) - 20*time.Minute; waited > sec {
			f.Errorf("the call waited %v", waited)
		}
	})
}
