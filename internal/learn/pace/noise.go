package pace

import (
	"cmp"
	"slices"
	"time"
)

const (
	// Throttles raise no alarm up to so many times the noise, but no further above it than
	// noiseHeadroom. One in a thousand never does.
	noiseMargin, noiseHeadroom, leastAllowance = 4, 0.1, 0.001
	// The allowance halves after so many throttles, so that noise is tested again.
	retestAfter = 40
	// Each cut that is undone makes the next so many times harder to bring about.
	doubtGrowth, mostDoubt = 4, 1000

	// mostNoise is the largest share that is borne, from strays or from other clients. It
	// loses one call in 400 at five attempts. More is taken for a limit.
	mostNoise = 0.3
	// The first tests may be above the limit themselves, so for a while less is believed.
	settlingTime, earlyNoise = 30 * time.Second, 0.05
	// shortestTest is in calls.
	shortestTest = 20
	// So many more throttles than a test has seen are within chance.
	unseenThrottles = 3
)

// noise is the throttles that no pace avoids, as the last few tests have shown them.
type noise struct {
	share float64
	tests [3]tally // the latest first
	doubt float64  // grows with each cut that is undone
}

// beginTest drops the oldest test. If the last was too short to show anything, it goes on instead.
func (n *noise) beginTest() {
	if n.tests[0].calls >= shortestTest {
		n.tests = [3]tally{{}, n.tests[0], n.tests[1]}
	}
}

// measure pools the tests but the worst, which may have met a limit that had fallen.
// age is the time since the first cut.
func (n *noise) measure(age time.Duration) {
	t := n.tests
	latest := (t[0].refused + unseenThrottles) / t[0].calls
	slices.SortFunc(t[:], func(a, b tally) int { return cmp.Compare(a.share(), b.share()) })
	pooled := t[0].plus(t[1])
	n.share = min(pooled.share(), latest)
	if n.share > mostNoise {
		n.share = 0
	}
	if age < settlingTime {
		n.share = min(n.share, earlyNoise)
	}
}

// outlastedCut reports whether the test of a cut draws throttles much as before, when that share were refused.
func (n *noise) outlastedCut(before float64) bool {
	return n.tests[0].refused >= vainThrottles && n.share > before/2
}

// allowance returns the share of throttles that raises no alarm, after so many since the last.
func (n *noise) allowance(throttles float64) float64 {
	fade := 1 + throttles/(retestAfter*n.caution())
	return max(leastAllowance, min(noiseMargin*n.share, n.share+noiseHeadroom)/fade)
}

// caution is 1 until cuts have been undone.
func (n *noise) caution() float64 { return max(1, n.doubt) }

func (n *noise) cutUndone() { n.doubt = min(n.caution()*doubtGrowth, mostDoubt) }

func (n *noise) cutStood() { n.doubt /= 2 }
