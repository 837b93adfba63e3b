package acceptance

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/testkit/fleettest"
)

func senderOps(senders ...string) (ops []throttle.Op) {
	for _, from := range senders {
		ops = append(ops, throttle.Op{Host: host, Header: http.Header{"From": {from}}})
	}
	return ops
}

func perSender(limit budget.Limit) rule {
	return rule{Name: "sender", Per: keys{throttle.Header("From")}, Limit: limit}
}

// sendAs makes a call over HTTP that p pays for.
func sendAs(r *rig, p *throttle.Permit, url string, header http.Header) {
	req, _ := http.NewRequestWithContext(throttle.WithPermit(r.Context(), p), http.MethodPost, url, nil)
	req.Header = header
	resp, err := r.RoundTrip(req)
	if err != nil {
		r.Error(err)
		return
	}
	resp.Body.Close()
}

func TestThreeSendersAreChargedOnce(t *testing.T) {
	for _, shared := range []bool{false, true} {
		cfg := withRules(perSender(budget.SlidingWindow(1, sec)))
		if shared {
			cfg.Store = fleettest.InMemory(t, time.Now)
		}
		run(t, cfg, func(r *rig) {
			defer r.Close()
			ops := senderOps("a", "b", "c")
			for range 30 {
				r.calls.Go(func() {
					i, permit, err := r.AcquireAny(r.Context(), ops...)
					if err != nil {
						r.Error(err)
						return
					}
					defer permit.Release()
					sendAs(r, permit, "https://"+host+"/", ops[i].Header)
				})
			}
			r.calls.Wait()
			if sent := r.Stats().Destinations[0].Sent; sent != 30 || r.elapsed() < 9*sec || r.elapsed() > 9500*ms {
				t.Errorf("with a store %t: %d calls were charged in %v, want 30 in 9 s", shared, sent, r.elapsed())
			}
		})
	}
}

func TestAcquireAnyTakesTheFirstWithRoom(t *testing.T) {
	cfg := withLimit(budget.SlidingWindow(2, time.Hour))
	cfg.Destinations = append(cfg.Destinations, throttle.ForHost("smtp.example.com", budget.SlidingWindow(1, time.Minute)).Destinations...)
	run(t, cfg, func(r *rig) {
		ops := []throttle.Op{{Host: host}, {Host: "smtp.example.com"}}
		for n, want := range []int{0, 0, 1, 1} {
			i, permit, err := r.AcquireAny(r.Context(), ops...)
			if i != want || err != nil {
				t.Fatalf("call %d: got %d, %v; want %d", n, i, err, want)
			}
			permit.Release()
		}
		i, _, err := r.AcquireAny(throttle.WithMaxWait(r.Context(), 0), ops...)
		refusal, refused := errors.AsType[*throttle.Error](err)
		if i != -1 || !refused || refusal.Host != "smtp.example.com" || time.Until(refusal.RetryAt) > 61*sec {
			t.Errorf("with no room: %d, %v", i, err)
		}
		if _, _, err := r.AcquireAny(r.Context()); err == nil {
			t.Error("no ops gave no error")
		}
		if _, _, err := r.AcquireAny(r.Context(), ops[0], throttle.Op{Host: "a b"}); err == nil {
			t.Error("a bad host gave no error")
		}
	})
}

func TestAPermitPaysOnlyForWhatItCovers(t *testing.T) {
	run(t, withRules(perSender(budget.SlidingWindow(1, time.Minute))), func(r *rig) {
		ops := senderOps("a", "b")
		spent := func(sender string) int64 {
			usage, _ := r.Usage(r.Context(), throttle.Budget{Host: host, Key: []string{sender}})
			return usage.Spent
		}
		_, permit, _ := r.AcquireAny(r.Context(), ops...)
		sendAs(r, permit, "https://login.example.com/", nil)
		if spent("a") != 1 {
			t.Error("a call to another host used the permit")
		}
		sendAs(r, permit, "https://"+host, ops[1].Header)
		if spent("a") != 0 || spent("b") != 1 {
			t.Errorf("a call by the other sender left %d and %d spent", spent("a"), spent("b"))
		}

		_, permit, _ = r.AcquireAny(r.Context(), ops...)
		sendAs(r, permit, "https://"+host, ops[0].Header)
		permit.Cancel()
		sendAs(r, permit, "https://"+host, ops[0].Header)
		if r.elapsed() < time.Minute {
			t.Error("one permit paid for two calls")
		}
	})
}

func TestACallFreesItsPermitsSlot(t *testing.T) {
	run(t, withRules(perSender(budget.Concurrent(1))), func(r *rig) {
		ops := senderOps("a")
		_, permit, _ := r.AcquireAny(r.Context(), ops...)
		defer permit.Release()
		r.calls.Go(func() {
			_, next, err := r.AcquireAny(r.Context(), ops...)
			if err != nil || r.elapsed() != sec {
				t.Errorf("the next call got %v at %v", err, r.elapsed())
				return
			}
			next.Release()
		})
		synctest.Wait()
		r.answer = func(int, *http.Request) *http.Response { time.Sleep(sec); return nil }
		sendAs(r, permit, "https://"+host, ops[0].Header)
		r.calls.Wait()
	})
}

func TestOfLateCallsThatChooseTheNewestGoesFirst(t *testing.T) {
	op := throttle.Op{Host: host}
	run(t, withLimit(budget.SlidingWindow(2, 9*sec)), func(r *rig) {
		for range 2 {
			r.get(bg, "/")
			time.Sleep(300 * ms)
		}
		var went [3]bool
		for i := range went {
			r.calls.Go(func() {
				ctx, cancel := context.WithTimeout(bg, 10*sec)
				defer cancel()
				if _, permit, err := r.AcquireAny(ctx, op, op); err == nil {
					went[i] = true
					time.Sleep(sec)
					permit.Release()
				}
			})
			time.Sleep(300 * ms)
		}
		r.calls.Wait()
		if went != [3]bool{false, true, true} {
			r.Errorf("of three calls, oldest first, these went: %v", went)
		}
	})
}

func TestAcquireAnyIsNotCrowdedOutByAnotherDestination(t *testing.T) {
	const other = "other.example"
	cfg := withLimit(budget.SlidingWindow(1, 10*sec))
	cfg.Destinations = append(cfg.Destinations, throttle.Destination{Host: other, Rules: cfg.Destinations[0].Rules})
	cfg.MaxQueue = 3
	run(t, cfg, func(r *rig) {
		for _, host := range []string{host, other} {
			r.acquireAnyUntilFull(host, cfg.MaxQueue)
		}
		r.calls.Wait()
	})
}

func TestAcquireAnyIsNotCrowdedOutByAnotherHostOfAWildcard(t *testing.T) {
	perHost := rule{Per: []throttle.Key{throttle.Host()}, Limit: budget.SlidingWindow(1, 10*sec)}
	cfg := throttle.Config{MaxQueue: 3, Destinations: []throttle.Destination{{Host: "*.example.com", Rules: []rule{perHost}}}}
	run(t, cfg, func(r *rig) {
		for _, host := range []string{"a.example.com", "b.example.com"} {
			r.acquireAnyUntilFull(host, cfg.MaxQueue)
		}
		r.calls.Wait()
	})
}

// acquireAnyUntilFull starts one call that goes, and as many as may wait. None may be refused.
func (r *rig) acquireAnyUntilFull(host string, maxQueue int) {
	for range 1 + maxQueue {
		r.calls.Go(func() {
			_, permit, err := r.AcquireAny(bg, throttle.Op{Host: host})
			if err != nil {
				r.Error(err)
				return
			}
			permit.Release()
		})
		time.Sleep(ms)
	}
}
