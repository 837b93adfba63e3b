package acceptance

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
)

var oneASecond = budget.LeakyBucket(1, sec)

func TestLimitsSpaceCalls(t *testing.T) {
	for limit, want := range map[budget.Limit][]time.Duration{
		budget.TokenBucket(10, sec, 2): {0, 0, 100 * ms, 200 * ms, 300 * ms},
		budget.LeakyBucket(4, sec):     {0, 250 * ms, 500 * ms, 750 * ms, sec},
		budget.FixedWindow(2, sec):     {0, 0, sec, sec, 2 * sec},
		budget.SlidingWindow(2, sec):   {0, 0, sec, sec, 2 * sec},
		budget.SlidingCounter(4, sec):  {0, 0, 0, 0, 1250 * ms},
		budget.Unlimited():             {0, 0, 0, 0, 0},
	} {
		t.Run(limit.String(), func(t *testing.T) {
			run(t, withLimit(limit), func(r *rig) {
				r.beginMany(bg, "/", 5)
				r.wantTimes(want...)
			})
		})
	}
}

func TestCancelledWaitersCostNothing(t *testing.T) {
	run(t, withLimit(oneASecond), func(r *rig) {
		ctx, cancel := context.WithCancel(bg)
		r.begin(bg, "/a")
		cancelled := r.begin(ctx, "/x")
		r.beginMany(ctx, "/x", 20)
		r.begin(bg, "/b")
		r.begin(bg, "/c")
		cancel()
		r.wantOrder("a b c")
		r.wantTimes(0, sec, 2*sec)
		if !errors.Is(cancelled.err, context.Canceled) || cancelled.at != 0 {
			t.Errorf("the cancelled call ended in %+v", cancelled)
		}
	})
}

func TestHopelessWaitIsRefusedAtOnce(t *testing.T) {
	cfg := withLimit(oneASecond)
	cfg.MaxWait = 10 * sec
	run(t, cfg, func(r *rig) {
		r.beginMany(bg, "/", 3)
		ctx, cancel := context.WithTimeout(bg, 2500*ms)
		defer cancel()
		o := r.get(ctx, "/")
		refusal := r.wantRefusal(o, throttle.ErrWaitTooLong)
		if o.at != 0 || refusal.RetryAt.Sub(r.start) != 3*sec || refusal.Sent || refusal.Rule != "rule-1" || refusal.Host != host {
			t.Errorf("refused at %v with %+v", o.at, refusal)
		}
		if !errors.Is(o.err, context.DeadlineExceeded) || !refusal.Timeout() {
			t.Error("a missed deadline does not look like one")
		}

		r.beginMany(bg, "/", 8) // the last goes at exactly MaxWait
		o = r.get(bg, "/")
		if r.wantRefusal(o, throttle.ErrWaitTooLong); o.at != 0 || errors.Is(o.err, context.DeadlineExceeded) {
			t.Errorf("past MaxWait: %+v", o)
		}
		if r.calls.Wait(); len(r.arrivals) != 11 {
			t.Errorf("%d calls were sent, want 11", len(r.arrivals))
		}
	})
}

func TestUnforeseenWaitIsRefusedBeforeTheClientTimesOut(t *testing.T) {
	run(t, withLimit(budget.Concurrent(1)), func(r *rig) {
		held, err := r.RoundTrip(request(bg, "/", nil))
		r.must(err)
		defer held.Body.Close()
		_, err = (&http.Client{Transport: r.Transport, Timeout: sec}).Do(request(bg, "/", nil))
		r.wantRefusal(outcome{err: err}, throttle.ErrWaitTooLong)
		r.wantBetween("refused", r.elapsed(), 900*ms, sec-ms)
	})
}

func TestAllBudgetsOrNone(t *testing.T) {
	run(t, withLimit(budget.SlidingWindow(3, time.Hour), oneASecond), func(r *rig) {
		for range 3 {
			r.wantPasses(bg, "/", 10, 1)
			time.Sleep(sec)
		}
		if refusal := r.wantRefusal(r.get(bg, "/"), throttle.ErrWaitTooLong); refusal.Rule != "rule-1" {
			t.Errorf("refused by %q", refusal.Rule)
		}
	})
}

func TestFullQueueShedsBulkThenTheBusiestTenant(t *testing.T) {
	cfg := withRules(rule{Limit: oneASecond}, rule{Match: []string{"/{id}"}, Per: keys{throttle.PathValue("id")}, Limit: oneASecond})
	cfg.MaxQueue = 4
	run(t, cfg, func(r *rig) {
		r.begin(bg, "/first")
		shedFirst := r.begin(bulk, "/bulk")
		r.begin(tenant("a"), "/a1")
		r.begin(tenant("a"), "/a2")
		shedSecond := r.begin(tenant("a"), "/a3")
		r.begin(tenant("b"), "/b1")
		r.begin(tenant("c"), "/c1")
		shedThird := r.begin(tenant("a"), "/a4")
		r.wantOrder("first a1 b1 c1 a2")
		for _, o := range []*outcome{shedFirst, shedSecond, shedThird} {
			r.wantRefusal(*o, throttle.ErrQueueFull)
		}
	})
}

func TestPriorities(t *testing.T) {
	run(t, withLimit(oneASecond), func(r *rig) {
		r.beginMany(bulk, "/b", 3)
		r.beginMany(urgent, "/u", 20)
		r.wantOrder("b " + strings.Repeat("u ", 15) + "b " + strings.Repeat("u ", 5) + "b")
	})
}

func TestTenantsAndLanesTakeTurns(t *testing.T) {
	perPath := rule{Match: []string{"/{id}"}, Per: keys{throttle.PathValue("id")}, Limit: budget.TokenBucket(9, sec, 9)}
	run(t, withRules(rule{Limit: oneASecond}, perPath), func(r *rig) {
		r.begin(bg, "/0")
		r.beginMany(tenant("heavy"), "/a", 3)
		r.beginMany(tenant("heavy"), "/b", 2)
		r.beginMany(tenant("light"), "/x", 2)
		r.wantOrder("0 a x b x a b a")
	})
}

func TestBlockedLaneHoldsUpNoOther(t *testing.T) {
	slow := rule{Match: []string{"/slow"}, Limit: budget.LeakyBucket(1, time.Minute)}
	run(t, withRules(rule{Limit: oneASecond}, slow), func(r *rig) {
		r.beginMany(urgent, "/slow", 3)
		r.beginMany(bg, "/fast", 3)
		r.wantTimes(0, sec, 2*sec, 3*sec, 60*sec, 120*sec)
	})
}

func TestCallNeedingTwoContendedBudgetsIsNotStarved(t *testing.T) {
	cfg := withRules(
		rule{Match: []string{"/a", "/both"}, Limit: oneASecond},
		rule{Match: []string{"/b", "/both"}, Limit: oneASecond},
	)
	run(t, cfg, func(r *rig) {
		r.beginMany(bg, "/a", 60)
		time.Sleep(300 * ms) // so that the two never have room at the same moment
		r.beginMany(bg, "/b", 60)
		both := r.begin(bg, "/both")
		r.calls.Wait()
		r.wantBetween("the call went", both.at, sec, 8*sec)
		r.wantBetween("all had gone", r.elapsed(), 60*sec, 63*sec)
	})
}

func TestCosts(t *testing.T) {
	cfg := withRules(rule{Name: "tpm", Unit: "Tokens", Cost: throttle.Flat(10), Limit: budget.TokenBucket(10, sec, 100)})
	run(t, cfg, func(r *rig) {
		r.wantRefusal(r.get(tokens(101), "/"), throttle.ErrCostTooHigh)
		if o := r.get(tokens(-1), "/"); o.err == nil || !strings.Contains(o.err.Error(), "negative") {
			t.Errorf("a negative cost ended in %+v", o)
		}
		r.wantPasses(bg, "/cheap", 11, 10)

		r.beginMany(tenant("other"), "/cheap", 30)
		costly := r.begin(tokens(100), "/costly")
		r.calls.Wait()
		r.wantBetween("the costly call went", costly.at, 10*sec, 11*sec+ms)
	})
}

func TestReserveIsKeptForUrgentCalls(t *testing.T) {
	run(t, withRules(rule{Reserve: 0.4, Limit: budget.SlidingWindow(50, time.Minute)}), func(r *rig) {
		r.beginMany(bg, "/campaign", 35)
		r.wantPasses(urgent, "/reply", 25, 20) // more in a row than may overtake
		if r.calls.Wait(); r.arrivals[50].at != time.Minute {
			t.Errorf("the campaign went on at %v", r.arrivals[50].at)
		}
	})
}

func TestWindowOnTheClock(t *testing.T) {
	cfg := withLimit(budget.OnClock(3, time.Minute, time.UTC))
	cfg.MaxWait = -1
	run(t, cfg, func(r *rig) {
		var sent []bool
		for _, second := range []time.Duration{1, 2, 2, 3, 3, 61} {
			r.sleepUntil(second * sec)
			sent = append(sent, r.get(bg, "/").err == nil)
		}
		if want := []bool{true, true, true, false, false, true}; !slices.Equal(sent, want) {
			t.Errorf("sent %v, want %v", sent, want)
		}
	})
}

func TestRuleForSomeHours(t *testing.T) {
	night := rule{During: throttle.Between(time.Hour, 6*time.Hour, time.UTC), Limit: budget.SlidingWindow(2, 24*time.Hour)}
	run(t, withRules(night), func(r *rig) {
		r.wantPasses(bg, "/", 5, 5)
		r.sleepUntil(time.Hour)
		r.wantPasses(bg, "/", 5, 2)
		r.sleepUntil(6*time.Hour - time.Minute)
		if o := r.get(bg, "/"); o.err != nil || o.at != 6*time.Hour {
			t.Errorf("a call that waited for the hours to end: %+v", o)
		}
	})
}

func TestExemptCallsSkipBudgetsAndPauses(t *testing.T) {
	run(t, withRules(rule{Limit: oneASecond}, rule{Match: []string{"/poll"}, Exempt: true}), func(r *rig) {
		r.throttleFirst(1, "Retry-After", "3600")
		r.get(bg, "/")
		r.wantPasses(bg, "/poll", 5, 5)
		r.wantPasses(bg, "/", 1, 0)
	})
}

func TestReadyAtChargesNothing(t *testing.T) {
	run(t, withRules(rule{Per: keys{throttle.BodyField("to")}, Limit: oneASecond}), func(r *rig) {
		post := func(to string) *http.Request {
			return request(bg, "POST /", strings.NewReader(fmt.Sprintf(`{"to":%q}`, to)), "Content-Type", "application/json")
		}
		for range 3 {
			r.calls.Go(func() { r.do(post("a")) })
		}
		synctest.Wait()
		for to, want := range map[string]time.Duration{"a": 3 * sec, "b": 0} {
			req := post(to)
			for range 2 {
				if at, err := r.ReadyAt(req); err != nil || at.Sub(r.start) != want {
					t.Errorf("ReadyAt(%s) = %v, %v; want %v from the start", to, at, err, want)
				}
			}
			r.calls.Go(func() {
				if o := r.do(req); o.at != want || o.err != nil {
					t.Errorf("the call to %s: %+v, want it at %v", to, o, want)
				}
			})
		}
		unrepeatable := post("a")
		unrepeatable.GetBody = nil
		if _, err := r.ReadyAt(unrepeatable); err == nil {
			t.Error("ReadyAt guessed at a body that it could not read")
		}
	})
}

func TestCallNeedingTwoBusySlotsIsNotStarved(t *testing.T) {
	cfg := withRules(
		rule{Match: []string{"/a", "/both"}, Limit: budget.Concurrent(1)},
		rule{Match: []string{"/b", "/both"}, Limit: budget.Concurrent(1)},
	)
	run(t, cfg, func(r *rig) {
		r.answer = func(int, *http.Request) *http.Response {
			time.Sleep(sec)
			return nil
		}
		r.beginMany(bg, "/a", 60)
		time.Sleep(300 * ms)
		r.beginMany(bg, "/b", 60)
		both := r.begin(bg, "/both")
		r.calls.Wait()
		r.wantBetween("the call ended", both.at, sec, 10*sec)
	})
}

func TestWaitersAreRefusedOnceOthersHaveSpentTheBudget(t *testing.T) {
	run(t, withLimit(budget.SlidingWindow(5, 24*time.Hour), budget.Concurrent(2)), func(r *rig) {
		r.answer = func(int, *http.Request) *http.Response {
			time.Sleep(20 * ms)
			return nil
		}
		for i := range 10 {
			r.begin(tenant(fmt.Sprint(i)), "/")
		}
		r.calls.Wait()
		r.wantBetween("all had ended", r.elapsed(), 60*ms, 2*sec)
	})
}
