package acceptance

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/retryafter"
	"github.com/throttle/throttle/throttletest"
)

func quotaHeaders(limit, remaining, reset int, more ...string) *http.Response {
	return respond(http.StatusOK, "", append([]string{
		"X-RateLimit-Limit", fmt.Sprint(limit), "X-RateLimit-Remaining", fmt.Sprint(remaining), "X-RateLimit-Reset", fmt.Sprint(reset),
	}, more...)...)
}

func (r *rig) answerFirst(resp *http.Response) {
	r.answer = func(n int, _ *http.Request) *http.Response {
		if n == 0 {
			return resp
		}
		return nil
	}
}

// refusing turns a response into a throttle that states no wait.
func refusing(resp *http.Response) *http.Response {
	resp.StatusCode = http.StatusTooManyRequests
	return resp
}

func TestSpentQuotaHoldsCallsOnceARefusalAgrees(t *testing.T) {
	ietf := func() *http.Response { return respond(http.StatusOK, "", "RateLimit", `"api";r=0;t=12`) }
	for name, tc := range map[string]struct {
		first, second *http.Response // nil passes
		want          time.Duration
	}{
		"spent":        {quotaHeaders(60, 0, 30), refusing(quotaHeaders(60, 0, 30)), 30 * sec},
		"contradicted": {quotaHeaders(60, 0, 30), quotaHeaders(60, 0, 30), 0},
		"some left":    {quotaHeaders(60, 1, 30), nil, 0},
		"placeholder":  {quotaHeaders(-1, -1, 30), refusing(quotaHeaders(-1, -1, 0)), 500 * ms},
		"cached":       {quotaHeaders(60, 0, 30, "Age", "5"), nil, 0},
		"IETF":         {ietf(), refusing(ietf()), 12 * sec},
		"full again": {respond(http.StatusOK, "", "X-RateLimit-Limit-Requests", "60",
			"X-RateLimit-Remaining-Requests", "0", "X-RateLimit-Reset-Requests", "1m0s"), nil, sec},
	} {
		run(t, withLimit(plenty), func(r *rig) {
			r.answer = func(n int, _ *http.Request) *http.Response {
				return map[int]*http.Response{0: tc.first, 1: tc.second}[n]
			}
			r.get(bg, "/")
			r.wantBetween(name, r.get(bg, "/").at, tc.want, tc.want+sec/2)
			if tc.want == 0 {
				r.wantPasses(bg, "/", 3, 3)
			}
		})
	}
}

func TestOlderReportDoesNotRaiseWhatRemains(t *testing.T) {
	run(t, throttle.Config{}, func(r *rig) {
		r.answer = func(n int, _ *http.Request) *http.Response {
			if n == 0 {
				time.Sleep(5 * sec)
				return quotaHeaders(60, 1, 25)
			}
			return refusing(quotaHeaders(60, 0, 30))
		}
		r.begin(bg, "/")
		r.get(noWait, "/")
		r.calls.Wait()
		r.wantRefusal(r.get(noWait, "/"), throttle.ErrWaitTooLong)
	})
}

func TestWhatIsLearnedExpiresOrIsForgotten(t *testing.T) {
	for name, end := range map[string]func(*rig){
		"expires":   func(*rig) { time.Sleep(62 * time.Minute) },
		"forgotten": func(r *rig) { r.must(r.Forget(host)) },
	} {
		t.Run(name, func(t *testing.T) {
			for _, absurd := range []*http.Response{refusing(quotaHeaders(60, 0, 9e7)), respond(http.StatusTooManyRequests, "", "Retry-After", "90000000")} {
				run(t, throttle.Config{}, func(r *rig) {
					r.answerFirst(absurd)
					r.get(bg, "/")
					r.wantPasses(bg, "/", 1, 0)
					end(r)
					r.wantPasses(bg, "/", 1, 1)
				})
			}
		})
	}
}

func TestLearningCanBeTurnedOff(t *testing.T) {
	run(t, throttle.Config{Destinations: []throttle.Destination{{Host: host, DisableLearning: true}}}, func(r *rig) {
		r.answerFirst(quotaHeaders(60, 0, 30))
		r.wantPasses(bg, "/", 5, 5)
	})
}

func TestHeadersSizeOnlyAProvisionalLimit(t *testing.T) {
	for provisional, want := range map[bool]int{false: 2, true: 10} {
		cfg := withRules(rule{Name: "core", Provisional: provisional, Limit: budget.FixedWindow(2, time.Hour)})
		cfg.Destinations[0].Classify = func(*throttle.Reply) throttle.Verdict {
			return throttle.Verdict{Quotas: []throttle.Quota{{Rule: "core", Quota: retryafter.Quota{Limit: 10, Remaining: 9, Reset: time.Hour}}}}
		}
		run(t, cfg, func(r *rig) { r.wantPasses(bg, "/", 20, want) })
	}
}

func TestFixedWindowIsWholeAtAKnownReset(t *testing.T) {
	cfg := withLimit(budget.FixedWindow(10, time.Minute))
	cfg.Base = throttletest.New(throttletest.Config{
		Limits: []throttletest.Limit{{Algorithm: throttletest.FixedWindow(10, time.Minute)}}, QuotaHeaders: true,
	})
	run(t, cfg, func(r *rig) {
		r.wantPasses(bg, "/", 1, 1)
		r.sleepUntil(50 * sec)
		r.wantPasses(bg, "/", 20, 9)
		r.sleepUntil(61 * sec)
		r.wantPasses(bg, "/", 20, 10)
	})
}

func TestSlowdown(t *testing.T) {
	cfg := withLimit(plenty)
	cfg.Destinations[0].Classify = func(r *throttle.Reply) throttle.Verdict {
		gap, _ := time.ParseDuration(r.Call.Request.URL.Path[1:])
		return throttle.Verdict{Slowdowns: []throttle.Slowdown{{Gap: gap}}}
	}
	run(t, cfg, func(r *rig) {
		for _, path := range []string{"/2s", "/2s", "/0s", "/0s"} {
			r.get(bg, path)
		}
		r.wantTimes(0, 2*sec, 4*sec, 4*sec)
	})
}

func TestPaceIsLearnedAndFades(t *testing.T) {
	provider := throttletest.New(throttletest.Config{
		Limits:  []throttletest.Limit{{Algorithm: throttletest.SlidingLog(50, sec)}},
		Network: throttletest.Network{Delay: 5 * ms},
	})
	run(t, throttle.Config{Base: provider}, func(r *rig) {
		for range 20 {
			r.calls.Go(func() {
				for range 300 {
					if o := r.get(bg, "/"); o.status != http.StatusOK {
						t.Errorf("lost a call: %+v", o)
					}
				}
			})
		}
		r.calls.Wait()
		r.wantBetween("the backlog ended", r.elapsed(), 119*sec, 140*sec)
		if refused := provider.Counts().Refused; refused > 50 || len(r.eventsOf(throttle.EventLearned)) == 0 {
			t.Errorf("%d throttles, and %d events of learning", refused, len(r.eventsOf(throttle.EventLearned)))
		}

		time.Sleep(time.Hour)
		quiet := r.elapsed()
		r.beginMany(bg, "/", 40)
		r.calls.Wait()
		r.wantBetween("a burst after a quiet hour ended", r.elapsed()-quiet, 10*ms, 10*ms)
	})
}

func TestStrayThrottleLeavesThePaceAlone(t *testing.T) {
	run(t, withLimit(plenty), func(r *rig) {
		r.answer = func(n int, _ *http.Request) *http.Response {
			if n == 200 {
				return respond(http.StatusTooManyRequests, "", "Retry-After", "1")
			}
			return nil
		}
		for range 500 {
			r.get(bg, "/")
		}
		r.wantBetween("the calls ended", r.elapsed(), sec, 1100*ms)
	})
}

func TestOneThrottleDoesNotSlowLaterTraffic(t *testing.T) {
	for _, cfg := range []throttle.Config{{}, withLimit(budget.SlidingWindow(10_000, 24*time.Hour)), withLimit(budget.TokenBucket(1, sec, 200))} {
		for _, wait := range []string{"1", "60"} {
			run(t, cfg, func(r *rig) {
				r.answer = func(n int, _ *http.Request) *http.Response {
					if n == 3 {
						return respond(http.StatusTooManyRequests, "", "Retry-After", wait)
					}
					return nil
				}
				for range 5 {
					r.get(bg, "/")
					time.Sleep(5 * sec)
				}
				r.wantPasses(bg, "/", 100, 100)
			})
		}
	}
}

func TestPauseThatNobodyProbedLapses(t *testing.T) {
	run(t, withLimit(plenty), func(r *rig) {
		r.answer = func(n int, _ *http.Request) *http.Response {
			if time.Sleep(sec); n == 0 {
				return respond(http.StatusTooManyRequests, "", "Retry-After", "3600")
			}
			return nil
		}
		r.get(bg, "/")
		r.sleepUntil(24 * time.Hour)
		r.beginMany(bg, "/", 3)
		r.wantTimes(0, 24*time.Hour, 24*time.Hour, 24*time.Hour)
	})
}

func TestRetryAfterOutranksAQuotasReset(t *testing.T) {
	run(t, throttle.Config{}, func(r *rig) {
		first := quotaHeaders(60, 0, 3000, "Retry-After", "2")
		first.StatusCode = http.StatusTooManyRequests
		r.answerFirst(first)
		if o := r.get(bg, "/"); o.status != http.StatusOK || o.at < 2*sec || o.at > 3*sec {
			t.Errorf("got %+v", o)
		}
	})
}

func TestAbsurdSizeOrCostDoesNotLast(t *testing.T) {
	for _, absurd := range []throttle.Verdict{
		{Quotas: []throttle.Quota{{Rule: "tpm", Quota: retryafter.Quota{Limit: 1, Remaining: 1, Reset: sec}}}},
		{Used: []throttle.Cost{{Unit: "tokens", Amount: 1 << 32}}},
	} {
		cfg := withRules(rule{Name: "tpm", Unit: "tokens", Provisional: true, Limit: budget.TokenBucket(1000, time.Minute, 1000)})
		cfg.Destinations[0].Classify = func(*throttle.Reply) throttle.Verdict { return absurd }
		run(t, cfg, func(r *rig) {
			r.wantPasses(tokens(500), "/", 2, 1)
			r.sleepUntil(62 * time.Minute)
			r.wantPasses(tokens(500), "/", 1, 1)
		})
	}
}

func TestLoneCallerLosesNothingToAMinuteLimitWithNoHint(t *testing.T) {
	provider := throttletest.New(throttletest.Config{
		Limits:  []throttletest.Limit{{Algorithm: throttletest.SlidingLog(60, time.Minute)}},
		Network: throttletest.Network{Delay: 25 * ms}, NoRetryAfter: true,
	})
	run(t, throttle.Config{Base: provider}, func(r *rig) {
		for i := range 600 {
			if o := r.get(bg, "/"); o.status != http.StatusOK {
				t.Errorf("call %d ended in %+v", i, o)
			}
		}
		r.wantBetween("the calls ended", r.elapsed(), 9*time.Minute, 13*time.Minute)
	})
}

func TestAQuotaThatOnlyOneEndpointHasIsAlwaysRead(t *testing.T) {
	var quotas []int
	classify := func(reply *throttle.Reply) throttle.Verdict {
		v := throttle.Classify(reply)
		quotas = append(quotas, len(v.Quotas))
		return v
	}
	base := roundTripFunc(func(req *http.Request) (*http.Response, error) {
		third := "Etag"
		if req.Method == http.MethodPost {
			third = "X-RateLimit-Remaining-Writes"
		}
		return respond(http.StatusOK, "", "Date", "Sat, 01 Jan 2000 00:00:00 GMT", "X-RateLimit-Remaining", "900", third, "9"), nil
	})
	run(t, throttle.Config{Base: base, Destinations: []throttle.Destination{{Host: host, Classify: classify}}}, func(r *rig) {
		for _, target := range []string{"/", "POST /", "POST /", "/", "/", "POST /"} {
			r.get(bg, target)
		}
		if want := []int{1, 2, 2, 1, 1, 2}; !slices.Equal(quotas, want) {
			t.Errorf("the responses had %v quotas, want %v", quotas, want)
		}
	})
}
