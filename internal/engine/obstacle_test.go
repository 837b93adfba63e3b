package engine

import (
	"slices"
	"testing"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/retryafter"
)

// A sighting is an obstacle, with its certain end as a wait.
type sighting struct {
	cause   Cause
	source  Source
	certain time.Duration
	own     bool
}

// obstacles returns what is in the way of a routed call, and whether it could go.
func (c *testCall) obstacles() (found []sighting, free bool) {
	now := c.dest.lock()
	defer c.dest.unlock()
	c.open(now)
	defer c.close()
	for i := range c.charges {
		c.eachObstacle(i, noneAhead, now, func(o obstacle) {
			found = append(found, sighting{o.cause, o.source, max(0, o.certain-now), o.own})
		})
	}
	return found, c.canSendNow(now)
}

func TestObstacles(t *testing.T) {
	answer := func(v Outcome) func(*rig) {
		return func(r *rig) { r.send(Options{}).Settle(&v) }
	}
	spentQuota := Quota{Quota: retryafter.Quota{Limit: 3, Reset: time.Minute}, Rule: "calls"}
	ownCap := perMinute("own", 1)
	ownCap.Cap = true

	for _, c := range []struct {
		name   string
		rule   *Rule
		before func(*rig)
		want   []sighting // each must be found; with none, nothing may be
	}{
		{"room in the budget", perMinute("calls", 2), answer(Outcome{}), nil},
		{"a cap, which is never waited for", ownCap, answer(Outcome{}), nil},
		{
			"a spent budget", perMinute("calls", 1), answer(Outcome{}),
			[]sighting{{CauseBudget, Configured, time.Minute, false}},
		},
		{
			"a slot, which may come free at any time", &Rule{Name: "slots", Limit: budget.Concurrent(1)}, answer(Outcome{}),
			[]sighting{{CauseBudget, Configured, 0, false}},
		},
		{
			"an operator's pause", perMinute("calls", 5), func(r *rig) { r.pause(time.Hour) },
			[]sighting{{CausePause, Configured, time.Hour, false}},
		},
		{
			"a spent quota in the headers", perMinute("calls", 5), answer(Outcome{Quotas: []Quota{spentQuota}}),
			[]sighting{{CauseQuota, Stated, time.Minute, false}},
		},
		{
			"a stated wait, and a spent budget too", perMinute("calls", 1),
			answer(Outcome{Kind: Throttled, Wait: time.Second, Rules: []string{"calls"}}),
			[]sighting{{CausePause, Stated, time.Second, false}, {CauseBudget, Configured, time.Minute, false}},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			withRules(t, func(r *rig) {
				c.before(r)
				found, free := r.call(Options{}).obstacles()
				if wantFree := c.want == nil; free != wantFree || wantFree && found != nil {
					r.Errorf("free to go: %t, past %+v", free, found)
				}
				for _, want := range c.want {
					if !slices.Contains(found, want) {
						r.Errorf("found %+v, want %+v among them", found, want)
					}
				}
			}, c.rule)
		})
	}
}

func TestRetryIsAnObstacleToItsOwnCallAlone(t *testing.T) {
	withRules(t, func(r *rig) {
		c := r.send(Options{})
		c.Settle(&Outcome{Kind: Busy, Wait: time.Minute})
		c.route()
		found, _ := c.obstacles()
		if len(found) != 1 || found[0].cause != CauseRetry || !found[0].own {
			r.Errorf("found %+v, want only its own wait to retry", found)
		}
	}, perMinute("calls", 5))
}
