// Package arrival estimates when a call reached its provider, which is when the
// provider counted it. Too late an estimate wastes quota, and too early a one gets
// a later call throttled. Time is an argument, and nothing here locks.
package arrival

import (
	"time"

	"github.com/throttle/throttle/budget"
)

const (
	tripsToTrust = 20
	tripsInBatch = 32
	neighbours   = 3
	// A call is overtaken by more than so many times the jitter less than once in 100.
	jitters   = 3
	mostSlack = 300 * time.Millisecond
)

// The calls of a first burst can all be held up in our own process, which makes
// the network look slower than it is. So much is not counted on for so long.
const coldDelay, coldSpell = 50 * time.Millisecond, time.Second

// Network sums up the round trips to one provider. The zero Network has seen none.
type Network struct {
	// Silent means that the base transport does not report when it writes a request.
	Silent bool

	warmAt budget.Instant // coldSpell after the first answer
	warm   bool           // an answer has come since

	trips    int
	quickest time.Duration // of all round trips
	quick    time.Duration // what the quickest of each batch of them tends to be
	inBatch  time.Duration // the quickest of this batch
	spread   time.Duration // how much longer than the quickest they have lately been

	// A refusal takes the provider no time, so refusals show the network alone.
	lastRefusal time.Duration // its round trip
	jitter      time.Duration // the mean difference from one such round trip to the next
}

// Observe records a round trip that ended now.
func (n *Network) Observe(now budget.Instant, roundTrip time.Duration) {
	if n.trips == 0 {
		n.warmAt = now + coldSpell
	}
	n.warm = now >= n.warmAt
	if n.trips == 0 || roundTrip < n.quickest {
		n.quickest = roundTrip
	}
	n.jitter -= n.jitter / 2000 // or too high a figure would draw no refusal to correct it
	n.spread = max(n.spread-n.spread/256, roundTrip-n.quickest)
	if n.trips%tripsInBatch == 0 || roundTrip < n.inBatch {
		n.inBatch = roundTrip
	}
	n.trips++
	if n.trips%tripsInBatch == 0 {
		// It falls faster than it rises, and a slow spell can raise it only so far.
		n.quick += min((n.inBatch-n.quick)/2, (n.inBatch-n.quick)/8)
		n.quick = min(max(n.quick, n.quickest), n.quickest+n.quickest/4)
	}
}

// ObserveRefusal records the round trip of a throttled call.
func (n *Network) ObserveRefusal(roundTrip time.Duration) {
	if n.lastRefusal > 0 {
		// A stall is too rare to allow for, so one difference counts only so much.
		difference := min((roundTrip - n.lastRefusal).Abs(), jitters*n.jitter+10*time.Millisecond)
		n.jitter += (difference - n.jitter) / 8
	}
	n.lastRefusal = roundTrip
}

// Fastest returns a time that every round trip can be counted on to take.
func (n *Network) Fastest() time.Duration {
	if n.trips < tripsToTrust {
		return 0
	}
	// The fewer the trips and the more they vary, the likelier is a quicker one.
	doubt := max(n.spread*8/time.Duration(n.trips), min(n.spread, n.quickest)/4)
	if !n.warm {
		doubt = max(doubt, coldDelay)
	}
	return max(0, n.quickest-n.quickest/100-doubt)
}

// Slack returns the longest that a call is assumed to take to arrive, once written.
// Without a burst any slack lowers the rate, so there it is only as much as round
// trips really vary. It is more than one interval only once refusals show the need.
func (n *Network) Slack(limit *budget.Limit) time.Duration {
	slack := limit.Slack()
	if limit.Size() == 1 && limit.Shape() == budget.Bucket && n.trips >= tripsToTrust {
		return min(max(n.spread, slack/16), max(slack, min(jitters*n.jitter, mostSlack)))
	}
	return slack
}

// SetUp returns the time allowed for connecting, to a call that is not traced.
func (n *Network) SetUp() time.Duration {
	if n.Silent {
		return 0
	}
	return 700 * time.Millisecond
}

// WorthTracing reports whether it matters when a call that is about to take units
// from m is really written.
func (n *Network) WorthTracing(m *budget.Meter, now budget.Instant, units int64) bool {
	return n.trips == 0 || m.Tight(now, units)
}

// GoesByTrips reports whether calls under the limit are dated by how long round trips take.
// The slack of a bucket with a burst costs no throughput, so it need not rely on estimates.
func GoesByTrips(limit *budget.Limit) bool {
	return limit.Shape() != budget.Bucket || limit.Size() == 1
}

// WayBack returns how long before its answer, which came now, a call can be dated:
// had it arrived any later, it could not have been answered yet. fastest is from
// [Network.Fastest].
func (n *Network) WayBack(m *budget.Meter, now budget.Instant, units int64, trip, fastest time.Duration) time.Duration {
	limit := m.Limit()
	if fastest == 0 || !GoesByTrips(limit) {
		return 0
	}
	span := limit.Period()
	if limit.Shape() == budget.Bucket {
		span = time.Duration(float64(time.Second) / limit.Rate())
	} else if n.warm && trip < limit.Slack() && m.SpentSince(now-n.quick-n.spread/4, neighbours*units) {
		// If this call is dated a little early, those just before it, which are dated
		// late, make up for it.
		fastest = max(fastest, n.quick)
	}
	// A call that was unusually quick may have been so after a slow way out. And
	// no risk is worth taking for less than a hundredth of the quota.
	return max(0, min(fastest, trip-max(trip/8, span/100)))
}
