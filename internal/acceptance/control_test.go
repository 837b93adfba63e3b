package acceptance

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/testkit/fleettest"
)

// sends reports whether a call that may not wait gets through.
func sends(ctx context.Context, tr *throttle.Transport, target string) bool {
	req, _ := http.NewRequestWithContext(throttle.WithMaxWait(ctx, 0), http.MethodGet, "https://"+target, nil)
	resp, err := tr.RoundTrip(req)
	return err == nil && resp.Body.Close() == nil && resp.StatusCode == http.StatusOK
}

// inFleets runs a test on one Transport, and on two that share a store.
func inFleets(t *testing.T, test func(*fleettest.Fleet)) {
	t.Run("alone", func(t *testing.T) { fleettest.Run(t, nil, test) })
	t.Run("store", func(t *testing.T) { fleettest.Run(t, fleettest.InMemory, test) })
}

func steered() throttle.Config {
	many := budget.SlidingWindow(1000, time.Minute)
	return throttle.Config{Destinations: []throttle.Destination{
		{Host: host, Rules: []rule{
			{Name: "all", Limit: many},
			{Name: "search", Match: []string{"/search"}, Per: keys{throttle.Tenant()}, Limit: many},
		}},
		{Host: "*.desk.example", Rules: []rule{
			{Name: "shared", Limit: many},
			{Name: "search", Match: []string{"/search"}, Per: keys{throttle.Tenant(), throttle.Host()}, Limit: many},
		}},
	}}
}

func TestPauseHoldsItsCallsAndNoOthers(t *testing.T) {
	calls := []string{
		"a " + host + "/", "a " + host + "/search", "b " + host + "/search",
		"a one.desk.example/", "a one.desk.example/search", "b one.desk.example/search", "a two.desk.example/search",
		"a plain.example/", "a other.example/",
	}
	for _, c := range []struct {
		throttle.Budget
		held string
	}{
		{throttle.Budget{Host: " HTTPS://" + host}, "xxx......"},
		{throttle.Budget{Host: host, Rule: "all"}, "xxx......"},
		{throttle.Budget{Host: host, Rule: "Search"}, ".xx......"},
		{throttle.Budget{Host: host, Rule: "search", Key: []string{"a"}}, ".x......."},
		{throttle.Budget{Host: "*.desk.example"}, "...xxxx.."},
		{throttle.Budget{Host: "*.desk.example", Rule: "search"}, "....xxx.."},
		{throttle.Budget{Host: "one.desk.example"}, "...xxx..."},
		{throttle.Budget{Host: "one.desk.example", Rule: "shared"}, "...xxx..."},
		{throttle.Budget{Host: "one.desk.example", Rule: "search"}, "....xx..."},
		{throttle.Budget{Host: "one.desk.example", Rule: "search", Key: []string{"a"}}, "....x...."},
		{throttle.Budget{Host: "*.desk.example", Rule: "search", Key: []string{"a", "two.desk.example"}}, "......x.."},
		{throttle.Budget{Host: "plain.example"}, ".......x."},
	} {
		t.Run(fmt.Sprint(c.Budget), func(t *testing.T) {
			inFleets(t, func(f *fleettest.Fleet) {
				f.Join(2, steered())
				want := func(when, want string) {
					got := ""
					for _, call := range calls {
						name, target, _ := strings.Cut(call, " ")
						got += map[bool]string{true: ".", false: "x"}[sends(tenant(name), f.Replicas[len(f.Replicas)-1], target)]
					}
					if got != want {
						f.Errorf("%s: held %s, want %s", when, got, want)
					}
				}
				want("before", ".........")
				f.Must(f.Replicas[0].Pause(bg, c.Budget, 30*time.Hour))
				want("at once", c.held)

				// Calls that wait for the pause must not be in the way of others.
				ctx, cancel := context.WithCancel(throttle.WithMaxWait(bg, 40*time.Hour))
				for _, call := range calls {
					name, target, _ := strings.Cut(call, " ")
					req, _ := http.NewRequestWithContext(throttle.WithTenant(ctx, name), http.MethodGet, "https://"+target, nil)
					go func() { _, _ = f.Replicas[1].RoundTrip(req) }()
				}
				time.Sleep(sec)
				want("beside waiting calls", c.held)
				cancel()

				f.Must(f.Replicas[1].Forget(c.Host))
				f.Join(1, steered())
				want("in a later process, after Forget", c.held)
				f.Must(f.Replicas[1].Resume(bg, c.Budget))
				time.Sleep(2 * sec)
				want("after Resume", ".........")
			})
		})
	}
}

func TestPauseEndsOnTimeAndRefusesThoseThatCannotWait(t *testing.T) {
	inFleets(t, func(f *fleettest.Fleet) {
		f.Join(2, steered())
		whole := throttle.Budget{Host: host}
		f.Must(f.Replicas[0].Pause(bg, whole, time.Hour))
		err := f.Get(bg, 1, "/")
		refusal, _ := errors.AsType[*throttle.Error](err)
		if !errors.Is(err, throttle.ErrWaitTooLong) || !strings.Contains(err.Error(), "paused by an operator") ||
			refusal.RetryAt.Sub(f.Start).Round(sec) != time.Hour {
			f.Errorf("got %v", err)
		}
		f.Must(f.Replicas[0].Pause(bg, whole, time.Minute))
		time.Sleep(2 * sec)
		if f.Must(f.Get(bg, 1, "/")); time.Since(f.Start).Round(sec) != time.Minute {
			f.Errorf("the call went after %v", time.Since(f.Start))
		}
	})
}

func TestResumeEndsTheProvidersPauses(t *testing.T) {
	perTenant := func(name string) rule {
		return rule{Name: name, Per: keys{throttle.Tenant()}, Limit: budget.SlidingWindow(100, time.Minute)}
	}
	for name, header := range map[string][]string{"stated": {"Retry-After", "79200"}, "guessed": nil} {
		for _, b := range []throttle.Budget{{Host: host}, {Host: host, Rule: "one"}, {Host: host, Rule: "two", Key: []string{"a"}}} {
			t.Run(fmt.Sprint(name, b), func(t *testing.T) {
				inFleets(t, func(f *fleettest.Fleet) {
					cfg := withRules(perTenant("one"), perTenant("two"))
					cfg.MaxWait, cfg.MaxAttempts = 48*time.Hour, 100
					cfg.Base = roundTripFunc(func(*http.Request) (*http.Response, error) {
						if time.Since(f.Start) < 5*time.Minute {
							return respond(http.StatusTooManyRequests, "", header...), nil
						}
						return respond(http.StatusOK, ""), nil
					})
					f.Join(2, cfg)
					done := make(chan error)
					for range 5 {
						go func() { done <- f.Get(tenant("a"), 1, "/") }()
					}
					f.SleepUntil(5 * time.Minute)
					f.Must(f.Replicas[0].Resume(bg, b))
					for range 5 {
						f.Must(<-done)
					}
					if late := time.Since(f.Start) - 5*time.Minute; late > 1500*ms {
						f.Errorf("the calls went %v after Resume", late)
					}
				})
			})
		}
	}
}

func TestResumeLeavesWiderPauses(t *testing.T) {
	inFleets(t, func(f *fleettest.Fleet) {
		f.Join(2, steered())
		key := throttle.Budget{Host: host, Rule: "search", Key: []string{"a"}}
		f.Must(f.Replicas[0].Pause(bg, key, time.Hour))
		f.Must(f.Replicas[1].Pause(bg, throttle.Budget{Host: host, Rule: "search"}, time.Hour))
		f.Must(f.Replicas[0].Resume(bg, key))
		f.WantPasses(tenant("a"), "/search", 2, 0)
		f.Must(f.Replicas[0].Pause(bg, key, time.Hour))
		f.Must(f.Replicas[1].Resume(bg, throttle.Budget{Host: host}))
		time.Sleep(2 * sec)
		f.WantPasses(tenant("a"), "/search", 2, 2)
	})
}

func TestPauseOutlastsTroubleInTheStore(t *testing.T) {
	fleettest.Run(t, fleettest.InMemory, func(f *fleettest.Fleet) {
		f.Join(2, steered())
		f.Store.Set(fleettest.Refusing)
		if err := f.Replicas[0].Pause(bg, throttle.Budget{Host: host}, 30*time.Hour); !errors.Is(err, throttle.ErrStoreDown) {
			f.Errorf("got %v", err)
		}
		f.WantPasses(bg, "/", 1, 0)
		f.Store.Set(fleettest.Healthy)
		time.Sleep(3 * sec)
		f.WantPasses(bg, "/", 2, 0)

		f.Store.LoseState()
		time.Sleep(3 * sec)
		f.Must(errors.Join(f.Replicas[0].Close(), f.Replicas[1].Close()))
		time.Sleep(29 * time.Hour)
		f.Replicas = nil
		f.Join(1, steered())
		f.WantPasses(bg, "/", 1, 0)
	})
}

func TestPauseFollowsAnUnnamedRule(t *testing.T) {
	first, second := rule{Match: []string{"/a"}, Limit: plenty}, rule{Match: []string{"/b"}, Limit: budget.SlidingWindow(9, sec)}
	run(t, withRules(second), func(r *rig) {
		r.must(r.Pause(bg, throttle.Budget{Host: host, Rule: r.Stats().Destinations[0].Rules[0].Name}, time.Hour))
		r.must(r.Reload(withRules(first, second)))
		r.wantPasses(bg, "/a", 1, 1)
		r.wantPasses(bg, "/b", 1, 0)
		if rules := r.Stats().Destinations[0].Rules; rules[0].Paused.Total() != 0 || rules[1].Paused.Configured != 1 {
			r.Errorf("%+v", rules)
		}
	})
}

func TestPauseRefusesMistakes(t *testing.T) {
	run(t, steered(), func(r *rig) {
		for want, err := range map[string]error{
			"the host is empty":        r.Pause(bg, throttle.Budget{}, sec),
			`it has ["all" "search"]`:  r.Pause(bg, throttle.Budget{Host: host, Rule: "serch"}, sec),
			"needs 1 key values":       r.Resume(bg, throttle.Budget{Host: host, Rule: "search", Key: []string{"a", "b"}}),
			"want a time above zero":   r.Pause(bg, throttle.Budget{Host: host}, 0),
			"no destination has the h": r.Pause(bg, throttle.Budget{Host: "*.other.example"}, sec),
		} {
			if err == nil || !strings.Contains(err.Error(), want) {
				r.Errorf("got %v, want %q", err, want)
			}
		}
		r.must(r.Close())
		if err := r.Pause(bg, throttle.Budget{Host: host}, sec); !errors.Is(err, throttle.ErrClosed) {
			r.Errorf("got %v", err)
		}
	})
}

func TestChargeRejects(t *testing.T) {
	tr, err := throttle.New(throttle.ForHost(host, budget.SlidingWindow(2, time.Hour), budget.Concurrent(2)))
	if err != nil {
		t.Fatal(err)
	}
	window := throttle.Budget{Host: host, Rule: "rule-1"}
	for name, err := range map[string]error{
		"negative units":  tr.Charge(bg, window, -1),
		"too many units":  tr.Charge(bg, window, budget.MaxUnits+1),
		"slots":           tr.Charge(bg, throttle.Budget{Host: host, Rule: "rule-2"}, 1),
		"an unknown rule": tr.Charge(bg, throttle.Budget{Host: host, Rule: "daily"}, 1),
	} {
		if err == nil {
			t.Errorf("%s: no error", name)
		}
	}
	if u, err := tr.Usage(bg, window); u.Spent != 0 || err != nil {
		t.Errorf("%d are spent: %v", u.Spent, err)
	}
	if err := errors.Join(tr.Close(), tr.Charge(bg, window, 1)); !errors.Is(err, throttle.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}

func TestChargeRefusesWaitersThatCanNoLongerGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr, _ := throttle.New(throttle.ForHost(host, budget.TokenBucket(1, time.Minute, 1)))
		start, only := time.Now(), throttle.Budget{Host: host}
		_ = tr.Charge(bg, only, 1)
		time.AfterFunc(time.Second, func() { _ = tr.Charge(bg, only, 60) })
		if _, err := tr.Acquire(bg, throttle.Op{Host: host}); !errors.Is(err, throttle.ErrWaitTooLong) || time.Since(start) != time.Second {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
	})
}
