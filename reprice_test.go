package throttle_test

import (
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/throttletest"
)

func TestRepricedCallsTakeTheNewCost(t *testing.T) {
	for reprice, want := range map[bool]time.Duration{true: 2 * time.Second, false: 5 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			var cost atomic.Int64
			cost.Store(500)
			tr, err := throttle.New(throttle.Config{
				Base: throttletest.New(throttletest.Config{Network: throttletest.Network{Service: time.Second}}),
				Destinations: []throttle.Destination{{
					Host: "api.example.com",
					Rules: []throttle.Rule{{
						Unit: "points", Cost: func(*throttle.Call) int64 { return cost.Load() }, CapCost: true, Limit: budget.SlidingWindow(100, time.Minute),
					}},
					Classify: func(*throttle.Reply) throttle.Verdict {
						return throttle.Verdict{Used: []throttle.Cost{{Unit: "points"}}, Reprice: cost.Swap(1) != 1 && reprice}
					},
				}},
			})
			if err != nil {
				t.Fatal(err)
			}
			began := time.Now()
			var wg sync.WaitGroup
			for range 5 {
				wg.Go(func() {
					resp, err := (&http.Client{Transport: tr}).Get("https://api.example.com/")
					if err != nil {
						t.Error(err)
						return
					}
					resp.Body.Close()
				})
			}
			wg.Wait()
			if took := time.Since(began); took != want {
				t.Errorf("Reprice %v: took %v, want %v", reprice, took, want)
			}
		})
	}
}
