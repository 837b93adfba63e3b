package acceptance

import (
	"context"
	"encoding/json"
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

func TestWaitersSayWhy(t *testing.T) {
	type held struct {
		cause  throttle.Cause
		source throttle.Source
		until  time.Duration
	}
	answer := func(status int, headers ...string) func(*throttle.Config) {
		return func(cfg *throttle.Config) {
			cfg.Base = roundTripFunc(func(*http.Request) (*http.Response, error) { return respond(status, "", headers...), nil })
		}
	}
	limit := func(l budget.Limit) func(*throttle.Config) {
		return func(cfg *throttle.Config) { cfg.Destinations[0].Rules[0].Limit = l }
	}
	for name, c := range map[string]struct {
		change func(*throttle.Config)
		want   []held
	}{
		"budget":  {limit(budget.SlidingWindow(1, time.Minute)), []held{{"budget", "configured", time.Minute}, {"budget", "configured", 2 * time.Minute}}},
		"slots":   {limit(budget.Concurrent(1)), []held{{"budget", "configured", 0}, {"budget", "configured", 0}}},
		"stated":  {answer(429, "Retry-After", "4"), []held{{"pause", "stated", 4 * sec}, {"pause", "stated", 4 * sec}, {"pause", "stated", 4 * sec}}},
		"guessed": {answer(429), []held{{"", "guessed", -1}, {"pause", "guessed", -1}, {"pause", "guessed", -1}}},
	} {
		t.Run(name, func(t *testing.T) {
			inFleets(t, func(f *fleettest.Fleet) {
				cfg := withRules(rule{Name: "each", Per: keys{throttle.Header("Key"), throttle.Tenant()}, Limit: plenty})
				c.change(&cfg)
				f.Join(1, cfg)
				ctx, cancel := context.WithCancel(tenant("acme"))
				defer cancel()
				for range 3 {
					go func() {
						if resp, err := f.Replicas[0].RoundTrip(request(ctx, "/", nil, "Key", "s3cret")); err == nil {
							<-ctx.Done()
							resp.Body.Close()
						}
					}()
					time.Sleep(10 * ms)
				}
				waiters := f.Replicas[0].Waiters(host, 0)
				if len(waiters) != len(c.want) || len(f.Replicas[0].Waiters("", 1)) != 1 || f.Replicas[0].Waiters("other.example", 9) != nil {
					f.Fatalf("%+v", waiters)
				}
				for i, w := range waiters {
					h, want := w.Hold, c.want[i]
					onTime := want.until < 0 || want.until == 0 && h.Until.IsZero() || (h.Until.Sub(f.Start)-want.until).Abs() < sec
					if want.cause != "" && h.Cause != want.cause || h.Source != want.source || !onTime ||
						h.Rule != "each" || h.Key != throttle.KeyHash("s3cret", "acme") || w.Tenant != throttle.KeyHash("acme") {
						f.Errorf("call %d: %+v, want %v", i, w, want)
					}
				}
				calls := 0
				for _, h := range f.Replicas[0].Stats().Destinations[0].Held {
					calls += h.Calls
				}
				status, _ := json.Marshal(f.Replicas[0].Status(bg, throttle.StatusOptions{}))
				if text := string(status); calls != len(waiters) || strings.Contains(text, "s3cret") || strings.Contains(text, "acme") {
					f.Errorf("%d calls are held, in %s", calls, text)
				}
			})
		})
	}
}

func TestWaitersIncludeThoseOutsideTheQueue(t *testing.T) {
	want := func(f *fleettest.Fleet, cause throttle.Cause) {
		ctx, cancel := context.WithCancel(bg)
		defer cancel()
		go func() { _ = f.Get(ctx, 0, "/") }()
		synctest.Wait()
		if w := f.Replicas[0].Waiters(host, 9); len(w) != 1 || w[0].Hold.Cause != cause {
			f.Errorf("%+v, want %s", w, cause)
		}
	}
	fleettest.Run(t, fleettest.InMemory, func(f *fleettest.Fleet) {
		f.Join(1, steered())
		f.Store.Set(fleettest.Hanging)
		want(f, throttle.CauseStore)
	})
	fleettest.Run(t, nil, func(f *fleettest.Fleet) {
		cfg := steered()
		cfg.Destinations[0].Classify = func(*throttle.Reply) throttle.Verdict { return throttle.Verdict{Kind: throttle.Busy, Wait: sec} }
		f.Join(1, cfg)
		want(f, throttle.CauseRetry)
	})
}

// The value is also the key's part of its name in a store.
func TestKeyHashIsFixed(t *testing.T) {
	run(t, withRules(rule{Per: keys{throttle.Tenant()}, Limit: budget.SlidingWindow(1, sec)}), func(r *rig) {
		r.get(tenant("acme"), "/")
		r.get(tenant("acme"), "/")
		const want = "363b48e20ce95121"
		if got := r.eventsOf(throttle.EventWait)[0].Key; got != want || throttle.KeyHash("acme") != want {
			r.Errorf("the event has %s, and KeyHash gives %s", got, throttle.KeyHash("acme"))
		}
	})
}

func TestUsageAllowsForPausesAndQuotas(t *testing.T) {
	perTenant := func(name string) rule {
		return rule{Name: name, Per: keys{throttle.Tenant()}, Limit: budget.SlidingWindow(100, time.Minute)}
	}
	for name, rules := range map[string][]rule{"one rule": {perTenant("one")}, "two rules": {perTenant("one"), perTenant("two")}} {
		t.Run(name, func(t *testing.T) {
			inFleets(t, func(f *fleettest.Fleet) {
				cfg := withRules(rules...)
				cfg.Base = roundTripFunc(func(req *http.Request) (*http.Response, error) {
					if req.URL.Path == "/throttled" {
						return respond(http.StatusTooManyRequests, "", "Retry-After", "79200"), nil
					}
					return respond(http.StatusOK, "", "RateLimit-Limit", "50", "RateLimit-Remaining", req.URL.Query().Get("left"), "RateLimit-Reset", "600"), nil
				})
				f.Join(1, cfg)
				tr := f.Replicas[0]
				f.Must(f.Get(tenant("low"), 0, "/?left=7"))
				f.Must(f.Get(tenant("spent"), 0, "/?left=0"))
				_ = f.Get(tenant("throttled"), 0, "/throttled")
				f.Must(tr.Pause(bg, throttle.Budget{Host: host, Rule: "one", Key: []string{"paused"}}, time.Hour))
				time.Sleep(5 * time.Minute) // for idle budgets to be forgotten
				for key, want := range map[string]string{
					"low": "7 quota stated 10m0s", "throttled": "0 pause stated 22h0m0s", "paused": "0 pause configured 1h0m0s", "other": "100   0s",
				} {
					u, err := tr.Usage(bg, throttle.Budget{Host: host, Rule: "one", Key: []string{key}})
					if got := fmt.Sprintf("%d %s %s %v", u.Left, u.Hold.Cause, u.Hold.Source, max(0, u.NextRefill.Sub(f.Start)).Round(time.Minute)); got != want || err != nil {
						f.Errorf("%s: %s (%v), want %s", key, got, err, want)
					}
				}
				for key, want := range map[string]time.Duration{"throttled": 22 * time.Hour, "paused": time.Hour, "spent": 10 * time.Minute, "low": 5 * time.Minute} {
					if at, err := tr.ReadyAt(request(tenant(key), map[bool]string{true: "/throttled", false: "/"}[key == "throttled"], nil)); err != nil || at.Sub(f.Start).Round(time.Minute) != want {
						f.Errorf("%s: ready at %v (%v), want after %v", key, at, err, want)
					}
				}
				if got := tr.Stats().Destinations[0].Paused; got != (throttle.Paused{Configured: 1, Stated: 1}) {
					f.Errorf("paused: %+v", got)
				}
				time.Sleep(23 * time.Hour)
				if got := tr.Stats().Destinations[0].Paused; got.Total() != 0 {
					f.Errorf("paused a day later: %+v", got)
				}
			})
		})
	}
}

func TestStatusHasTheFullestBudgetsAndTheLastMinutes(t *testing.T) {
	inFleets(t, func(f *fleettest.Fleet) {
		f.Join(2, withRules(rule{Name: "each", Per: keys{throttle.Tenant()}, Limit: budget.SlidingWindow(10, time.Hour)}))
		for i := range 1200 { // more than one batch
			f.Must(f.Get(tenant(fmt.Sprint(i)), 0, "/"))
		}
		f.SleepUntil(10 * time.Minute)
		f.WantPasses(tenant("700"), "/", 12, 9)
		f.SleepUntil(11 * time.Minute)
		d := f.Replicas[0].Status(bg, throttle.StatusOptions{Max: 2}).Destinations[0]
		if b := d.Rules[0].Budgets; len(b) != 2 || b[0].Key != throttle.KeyHash("700") || b[0].Spent != 10 || b[1].Spent != 1 || d.Rules[0].Keys != 1200 {
			f.Errorf("%+v", d.Rules)
		}
		for i, step := range d.History {
			if aMinuteAgo := i == len(d.History)-1-12; (step.Sent > 0 && step.Refused > 0) != aMinuteAgo || step.Sent > 9 {
				f.Errorf("step %d: %+v", i, step)
			}
		}
		d = f.Replicas[1].Status(bg, throttle.StatusOptions{Keys: []string{throttle.KeyHash("5"), "no hash"}}).Destinations[0]
		if b := d.Rules[0].Budgets; len(b) != 1 || b[0].Key != throttle.KeyHash("5") {
			f.Errorf("%+v", b)
		}
	})
}

func BenchmarkExplaining(b *testing.B) {
	const waiting = 10_000
	cfg := withRules(rule{Per: keys{throttle.Tenant()}, Limit: budget.SlidingWindow(1, time.Hour)})
	cfg.MaxWait = 1000 * time.Hour
	tr, err := throttle.New(cfg)
	if err == nil {
		err = tr.Pause(bg, throttle.Budget{Host: host}, time.Hour)
	}
	if err != nil {
		b.Fatal(err)
	}
	defer tr.Close()
	for i := range waiting {
		go func() {
			_, _ = tr.Acquire(throttle.WithTenant(context.Background(), fmt.Sprint(i%100)), throttle.Op{Host: host}) // it ends with Close
		}()
	}
	for tr.Stats().Destinations[0].Waiting < waiting {
		time.Sleep(time.Millisecond)
	}
	for name, explain := range map[string]func(){"Stats": func() { tr.Stats() }, "Waiters": func() { tr.Waiters(host, 10) }} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				explain()
			}
		})
	}
}
