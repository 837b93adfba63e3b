package engine

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/retryafter"
)

// TestAClearWayHasNoObstacle checks the short way against the walk of obstacles, while
// calls, answers and an operator keep changing the budgets.
func TestAClearWayHasNoObstacle(t *testing.T) {
	var wentClear, held int
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		rules := []*Rule{drawRule(random, "calls", ""), drawRule(random, "tokens", "tokens")}
		withRules(t, func(r *rig) {
			var flying []*testCall
			for step := range 300 {
				o := Options{Costs: tokens(random.Int64N(4) * random.Int64N(4))}
				free := r.call(o).walksFree()
				c := r.call(o)
				now := r.dest.lock()
				went := c.takeIfClear(now)
				r.dest.unlock()
				switch {
				case went && !free:
					t.Fatalf("seed %d, step %d: a call went past an obstacle", seed, step)
				case went:
					wentClear++
					c.Send()
					flying = append(flying, c)
				case free:
					flying = append(flying, r.send(o))
				default:
					held++
				}
				for len(flying) > 0 && random.IntN(3) > 0 {
					flying[0].answerAtRandom(random)
					flying = flying[1:]
				}
				r.disturb(random, rules[0])
			}
		}, rules...)
	}
	if wentClear < 5000 || held < 5000 {
		t.Errorf("%d calls went clear and %d were held, which is too few of one kind to tell", wentClear, held)
	}
}

func drawLimit(random *rand.Rand) budget.Limit {
	n := 1 + random.IntN(60)
	limits := []budget.Limit{
		budget.TokenBucket(n, time.Second, 1+random.IntN(40)), budget.LeakyBucket(n, time.Second),
		budget.SlidingWindow(n, time.Second), budget.FixedWindow(n, time.Second), budget.SlidingCounter(n, time.Second),
		budget.OnClock(n, time.Second, time.UTC), budget.Concurrent(1 + n/10), budget.Unlimited(),
	}
	return limits[random.IntN(len(limits))]
}

func drawRule(random *rand.Rand, name, unit string) *Rule {
	r := &Rule{Name: name, Unit: unit, Limit: drawLimit(random), Provisional: random.IntN(5) == 0}
	if random.IntN(5) == 0 && r.Limit.Size() > 1 {
		r.Reserve = 0.8
	}
	return r
}

// walksFree reports whether the long way would let the call go now.
func (c *testCall) walksFree() bool {
	now := c.dest.lock()
	defer c.dest.unlock()
	c.prepare(now)
	defer c.close()
	return c.refuseAtOnce(now) == nil && c.canSendNow(now)
}

func (c *testCall) answerAtRandom(random *rand.Rand) {
	var v Outcome
	switch random.IntN(100) {
	case 0:
		v = Outcome{Kind: Throttled, Wait: time.Duration(random.IntN(2)) * time.Second}
	case 1:
		v.Quotas = []Quota{{Quota: retryafter.Quota{Limit: 5, Remaining: random.Int64N(3), Reset: time.Second}, Rule: "calls"}}
	case 2:
		v.Slowdowns = []Slowdown{{Gap: 100 * time.Millisecond}}
	case 3:
		v.Used = tokens(50)
	}
	c.Settle(&v)
}

// disturb lets time pass, and now and then does what an operator may.
func (r *rig) disturb(random *rand.Rand, rule *Rule) {
	time.Sleep(time.Duration(random.ExpFloat64() * float64(100*time.Millisecond)))
	switch random.IntN(200) {
	case 0:
		r.pause(time.Second)
	case 1:
		rule.SetLimit(0, drawLimit(random))
	case 2:
		rule.SetLimit(0, budget.Limit{})
	}
}
