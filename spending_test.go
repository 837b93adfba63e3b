package throttle_test

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
)

func TestReloadOfAZonedLimitLeavesTomorrowWhole(t *testing.T) {
	load := func(text string) throttle.Config {
		limit, err := budget.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		return withLimit(limit)
	}
	for text, want := range map[string]int{"10/day clock America/New_York": 10, "12/day clock America/New_York": 12} {
		run(t, load("10/day clock America/New_York"), func(r *rig) {
			r.wantPasses(bg, "/", 20, 10)
			r.must(r.Reload(load(text)))
			r.sleepUntil(5 * time.Hour) // midnight there
			r.get(bg, "/")
			r.sleepUntil(6 * time.Hour)
			r.wantPasses(bg, "/", 20, want-1)
		})
	}
}

func TestChangeToABucketAndBackKeepsWhatWasSpent(t *testing.T) {
	hourly, bucket := budget.SlidingWindow(100, time.Hour), budget.TokenBucket(100, sec, 100)
	on := func(plan string) throttle.Config {
		cfg := withRules(rule{Name: "account", Plan: "hourly", Limit: hourly}, rule{Name: "account", Plan: "bucket", Limit: bucket})
		cfg.Destinations[0].Plan = plan
		return cfg
	}
	for name, change := range map[string]func(*rig, string, budget.Limit) error{
		"SetPlan":  func(r *rig, plan string, _ budget.Limit) error { return r.SetPlan(host, plan) },
		"SetLimit": func(r *rig, _ string, l budget.Limit) error { return r.SetLimit(throttle.Budget{Host: host}, l) },
		"Reload":   func(r *rig, plan string, _ budget.Limit) error { return r.Reload(on(plan)) },
	} {
		t.Run(name, func(t *testing.T) {
			run(t, on("hourly"), func(r *rig) {
				r.wantPasses(bg, "/", 90, 90)
				r.must(change(r, "bucket", bucket))
				r.wantPasses(bg, "/", 1, 1)
				r.sleepUntil(5 * time.Minute)
				r.must(change(r, "hourly", hourly))
				r.wantPasses(bg, "/", 100, 9)
			})
		})
	}
}

func TestSetPlanAwayAndBackCountsNamedCallsOnce(t *testing.T) {
	cfg := withRules(
		rule{Name: "account", Plan: "free", Limit: budget.SlidingWindow(20, time.Hour)},
		rule{Name: "account", Plan: "pro", Limit: budget.SlidingWindow(50, time.Hour)},
	)
	cfg.Destinations[0].Plan = "free"
	run(t, cfg, func(r *rig) {
		free := throttle.WithPlan(bg, "free")
		r.wantPasses(free, "/", 4, 4)
		for range 3 {
			r.must(r.SetPlan(host, "pro"))
			r.wantPasses(free, "/", 1, 1)
			r.must(r.SetPlan(host, "free"))
		}
		r.must(r.SetPlan(host, "pro"))
		r.wantPasses(free, "/", 100, 13)
	})
}

func TestProvisionalSizeLastsAnHour(t *testing.T) {
	cfg := func() throttle.Config {
		limit := budget.OnClock(2, time.Minute, time.FixedZone("here", 0))
		cfg := withRules(rule{Name: "user", Per: keys{throttle.Tenant()}, Limit: limit, Provisional: true})
		cfg.Destinations[0].Classify = func(*throttle.Reply) throttle.Verdict {
			quota := throttle.Quota{Rule: "user"}
			quota.Limit, quota.Remaining = 100, 99
			return throttle.Verdict{Quotas: []throttle.Quota{quota}}
		}
		return cfg
	}
	run(t, cfg(), func(r *rig) {
		if o := r.get(tenant("a"), "/"); o.status != http.StatusOK {
			t.Fatal(o)
		}
		r.must(r.Reload(cfg()))
		for _, step := range []struct {
			at   time.Duration
			size int64
		}{{time.Hour, 100}, {70 * time.Minute, 2}} {
			r.sleepUntil(step.at)
			if u, err := r.Usage(bg, throttle.Budget{Host: host, Key: []string{"a"}}); err != nil || u.Limit.Size() != step.size {
				t.Errorf("after %v: %+v, %v, want a size of %d", step.at, u, err, step.size)
			}
		}
	})
}

func TestReserveThatCannotKeepAUnitIsAMistake(t *testing.T) {
	for _, limit := range []budget.Limit{onePerHour, budget.Concurrent(1), budget.LeakyBucket(10, sec)} {
		_, err := throttle.New(withRules(rule{Limit: limit, Reserve: 0.1}))
		if mistake, ok := errors.AsType[*throttle.ConfigError](err); !ok || mistake.Field != "Reserve" {
			t.Errorf("%v: got %v", limit, err)
		}
	}
}

func TestReserveKeepsAtLeastOneUnit(t *testing.T) {
	for _, c := range []struct {
		size, kept int
		share      float64
	}{{2, 1, 0.1}, {5, 1, 0.1}, {100, 29, 0.29}, {3, 2, 0.9999999}} {
		run(t, withRules(rule{Limit: budget.SlidingWindow(c.size, time.Hour), Reserve: c.share}), func(r *rig) {
			r.wantPasses(bg, "/", c.size, c.size-c.kept)
			r.wantPasses(urgent, "/", c.size, c.kept)
		})
	}
}
