package engine

import (
	"time"

	"github.com/throttle/throttle/budget"
)

// enoughToGuess is how many calls a provider must have taken for that to say
// something about its limit.
const enoughToGuess = 5

// blindPace spaces out the calls of a lane when nothing is known of its limit.
var blindPace = budget.LeakyBucket(100, time.Second)

// unstatedLimit estimates the limit that holds the call back at a gate, if the
// provider does so and no rule. It errs on the fast side, which only costs some runs.
func (c *Call) unstatedLimit(g *gate, now Instant) (budget.Limit, bool) {
	if g.learned == nil {
		return budget.Limit{}, false
	}
	until := max(g.learned.Stated(now, &c.attempt).Until, g.learned.Advised(now, &c.attempt).Until)
	if pace := g.learned.Pace(now); pace > 0 && until < now+time.Minute {
		return budget.LeakyBucket(1, time.Duration(float64(time.Second)/pace/1.25)), true // a pace starts low, and climbs
	}
	if until <= now || until == never || g.traffic.Accepted < enoughToGuess {
		return budget.Limit{}, false
	}
	return budget.LeakyBucket(int(g.traffic.Accepted), max(time.Second, until-g.traffic.LastUsed)), true
}
