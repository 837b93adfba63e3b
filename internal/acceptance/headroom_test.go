package acceptance

import (
	"errors"
	"math"
	"net/http"
	"testing"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/provider"
	"github.com/throttle/throttle/throttletest"
)

// sharedQuota is 1,000 calls an hour, of which another program has spent some.
func sharedQuota(spent int) *throttletest.Provider {
	api := throttletest.New(throttletest.Config{
		Limits:  []throttletest.Limit{{Algorithm: throttletest.FixedWindow(1000, time.Hour)}},
		Headers: throttletest.XRateLimit,
	})
	for range spent {
		resp, _ := api.RoundTrip(request(bg, "/", nil))
		resp.Body.Close()
	}
	return api
}

func TestReserveAndHeadroomCountWhatTheProviderSaysIsLeft(t *testing.T) {
	reserved := func(size int) []rule { return []rule{{Limit: budget.FixedWindow(size, time.Hour), Reserve: 0.2}} }
	gitHub := provider.GitHub().WithReserve("core", 0.2)
	gitHub.Host = host
	for name, c := range map[string]struct {
		dest             throttle.Destination
		ordinary, urgent int
	}{
		"a reserve":                   {throttle.Destination{Rules: reserved(1000)}, 600, 200},
		"a reserve on a smaller rule": {throttle.Destination{Rules: reserved(900)}, 600, 200},
		"a reserve in a profile":      {gitHub, 600, 200},
		"headroom with no rule":       {throttle.Destination{Headroom: 0.1}, 700, 0},
		"both":                        {throttle.Destination{Headroom: 0.1, Rules: reserved(1000)}, 500, 200},
	} {
		t.Run(name, func(t *testing.T) {
			var api *throttletest.Provider
			c.dest.Host = host
			base := roundTripFunc(func(req *http.Request) (*http.Response, error) {
				resp, err := api.RoundTrip(req)
				resp.Header.Set("X-RateLimit-Resource", "core")
				time.Sleep(sec) // which keeps within the profile's other limits
				return resp, err
			})
			run(t, throttle.Config{Base: base, Destinations: []throttle.Destination{c.dest}}, func(r *rig) {
				api = sharedQuota(200)
				r.wantPasses(bg, "/", 1000, c.ordinary)
				r.wantPasses(throttle.WithPriority(bg, throttle.Urgent), "/", 1000, c.urgent)
				refusal := r.wantRefusal(r.get(bg, "/"), throttle.ErrWaitTooLong)
				r.wantBetween("RetryAt", refusal.RetryAt.Sub(r.start), time.Hour, time.Hour+15*time.Minute)
				r.sleepUntil(time.Hour + 15*time.Minute)
				r.wantPasses(bg, "/", 100, 100)
			})
		})
	}
}

func TestHeadroomHoldsWithManyCallsInFlight(t *testing.T) {
	for _, algorithm := range []throttletest.Algorithm{throttletest.FixedWindow(100, time.Minute), throttletest.FixedWindowFromFirstCall(100, 10*sec)} {
		for _, rules := range [][]rule{nil, {{Limit: budget.FixedWindow(100, 10*sec)}}} {
			api := enforced(algorithm)
			least := make(chan int, 1)
			least <- 100
			api.Headers = func(h http.Header, v throttletest.Verdict) {
				least <- min(<-least, v.Quotas[0].Remaining)
				throttletest.XRateLimit(h, v)
			}
			against(t, throttle.Config{Destinations: []throttle.Destination{{Host: host, Headroom: 0.25, Rules: rules}}}, api, func(r *rig) {
				var y tally
				r.workOff(600, 20, func(i int) { y.get(r, item(i)) })
				y.wantAllBy(r, 8*time.Minute)
			})
			if left := <-least; left != 25 {
				t.Errorf("%v with %d rules: the least left was %d, want 25", algorithm, len(rules), left)
			}
		}
	}
}

func TestUrgentCallGoesPastThoseThatWaitForTheReserve(t *testing.T) {
	var api *throttletest.Provider
	cfg := withRules(rule{Limit: budget.FixedWindow(1000, time.Hour), Reserve: 0.2})
	cfg.MaxWait = 2 * time.Hour
	cfg.Base = roundTripFunc(func(req *http.Request) (*http.Response, error) { return api.RoundTrip(req) })
	run(t, cfg, func(r *rig) {
		api = sharedQuota(799)
		r.get(bg, "/")
		r.beginMany(bg, "/", 50)
		r.wantPasses(throttle.WithPriority(bg, throttle.Urgent), "/", 100, 100)
		r.calls.Wait()
		r.wantBetween("the others ended", r.elapsed(), time.Hour, time.Hour+time.Minute)
	})
}

func TestHeadroomIsChecked(t *testing.T) {
	for _, d := range []throttle.Destination{{Headroom: -0.1}, {Headroom: 1}, {Headroom: 20}, {Headroom: math.NaN()}, {Headroom: 0.2, DisableLearning: true}} {
		d.Host = host
		_, err := throttle.New(throttle.Config{Destinations: []throttle.Destination{d}})
		if mistake, ok := errors.AsType[*throttle.ConfigError](err); !ok || mistake.Field != "Headroom" {
			t.Errorf("a headroom of %v gave %v", d.Headroom, err)
		}
	}
}

func TestHeadroomHoldsWhereHeadersGiveNoTimes(t *testing.T) {
	api := throttletest.New(throttletest.Config{
		Limits:  []throttletest.Limit{{Algorithm: throttletest.SlidingLog(100, time.Minute)}},
		Headers: throttletest.NoReset,
	})
	dest := throttle.Destination{Host: host, Headroom: 0.2, Rules: []rule{{Limit: budget.SlidingWindow(100, time.Minute)}}}
	run(t, throttle.Config{Base: api, Destinations: []throttle.Destination{dest}}, func(r *rig) {
		r.wantPasses(bg, "/", 100, 80)
		r.sleepUntil(30 * sec)
		r.wantPasses(bg, "/", 1, 0)
		r.sleepUntil(62 * sec)
		r.wantPasses(bg, "/", 100, 80)
	})
}

func TestHeadroomWaitsOnlyUntilASmallBucketIsFull(t *testing.T) {
	api := throttletest.New(throttletest.Config{
		Limits:  []throttletest.Limit{{Algorithm: throttletest.TokenBucket(600, time.Hour, 10)}},
		Headers: throttletest.NoReset,
	})
	dest := throttle.Destination{Host: host, Headroom: 0.2, Rules: []rule{{Limit: budget.TokenBucket(600, time.Hour, 10)}}}
	run(t, throttle.Config{Base: api, Destinations: []throttle.Destination{dest}}, func(r *rig) {
		r.wantPasses(bg, "/", 10, 8)
		r.sleepUntil(62 * sec)
		r.wantPasses(bg, "/", 10, 8)
	})
}

func TestHeadroomRefusesNoCallAtTheStartOfAWindow(t *testing.T) {
	for at := time.Minute; at < 63*sec; at += 250 * ms {
		api := enforced(throttletest.FixedWindowFromFirstCall(100, time.Minute))
		api.Headers = throttletest.XRateLimit
		api.Network.Service = 100 * ms
		dest := throttle.Destination{Host: host, Headroom: 0.1, Rules: []rule{{Limit: budget.FixedWindow(100, time.Minute)}}}
		against(t, throttle.Config{Destinations: []throttle.Destination{dest}}, api, func(r *rig) {
			r.get(bg, "/")
			r.sleepUntil(at)
			r.begin(bg, "/")
			r.wantPasses(bg, "/", 1, 1)
		})
	}
}
