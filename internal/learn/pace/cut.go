package pace

import (
	"cmp"
	"math"
	"time"
)

const (
	// dip starts the pace a little under the bracket.
	dip = 0.99
	// narrowing is how far both ends of the bracket move towards the likely limit.
	narrowing = 0.7
	// leastFirstPace is in calls a second. Fewer passes show the lack of a burst, more than a rate.
	leastFirstPace = 0.5
	// A cycle with fewer passes than this may only have waited out what the one before it spent.
	tooFewToMeasure = 5
	// recentMargin allows for the error in the spacing of the last few calls.
	recentMargin = 2

	// A test holds the pace level for testCalls, but not much longer than the last cycle sent calls.
	testCalls, testCycles = 100, 1.25
	// It lasts until the pace has risen by testRise, or for testPart of the climb.
	testRise, testPart = 0.1, 0.2

	// A climb over the whole rate would last so many times the cost of the alarm,
	// in which a throttle counts as so many calls.
	climbCosts, throttleCost = 4, 6
	// It lasts at most so many times as long as the last cycle. The first has no bracket, and is quicker.
	climbCycles, firstClimbCycles = 2, 0.8
	// Nor is it longer than all of these: lock-outs, and the throttles of slow lanes, cost too much to test often.
	longestClimb, climbCalls, climbStalls = 5 * time.Minute, 1000, 40
	// Beyond the bracket the pace doubles in this time, or in so many stalls.
	usualDoubling, doublingStalls = 45 * time.Second, 10

	// A limit that contradicts a rule is expected to last about as long as it has, so a climb takes this share of that.
	ruleAgeShare = 0.5
	// If the rule has worked before, the limit has only dipped. All is then quicker,
	// so that full speed is back within five minutes.
	dipAgeShare                            = 0.35
	dipLevel, longestDipClimb, dipDoubling = 30 * time.Second, 3 * time.Minute, 15 * time.Second
	// A limit that lets so many times more through than at the last alarm is a new one.
	risen = 1.3
)

// An alarm is the evidence for a cut.
type alarm struct {
	Stall
	cycle     cycle
	began     Instant       // the last stall
	stall     time.Duration // its length
	throttles float64       // beyond the noise
	held      bool          // there was a pace
}

// A bracket is where a limit was found to lie.
type bracket struct {
	got, failed float64 // calls a second

	// If its cycle ended with no stall, what passed in it was still spent when the next began.
	leftSpent float64 // calls
	span      time.Duration

	// What a cut to it must improve on.
	share        float64 // of the calls that were refused
	callsToStall float64 // if stalls alone raised the alarm
}

// cut sets a new pace from the cycle that has just ended.
func (p *Pacer) cut(now Instant, a alarm) {
	span := max(p.cycle.began-a.cycle.began-a.cycle.idle, time.Millisecond)
	busy := max(span-a.cycle.stalled, time.Millisecond)
	b := p.bracketOf(a, span, busy)
	if p.cuts > 1 && b.got > risen*p.last.got {
		p.since = now
	}
	c := curve{low: b.got, high: b.failed}
	if p.cuts > 1 {
		c.low, c.high = b.narrowed(p.last)
	}
	c.low *= dip
	c.start = now + min(seconds(testCalls/c.low), times(testCycles, busy))
	c.climb = p.climbTime(a, c, span)
	c.doubling = max(usualDoubling, doublingStalls*a.stall)
	if a.Limits.Any {
		p.hastenUnderRule(now, &c)
	}
	c.climb = max(c.climb, time.Second)
	c.doubling = min(c.doubling, c.climb)

	p.beginTest(a, c)
	p.stand = stand{}
	p.last = b
	p.cuts++
	p.cycle.spacing = 1 / c.low
	p.pace.begin(now, c)
}

// climbTime is longer the more the alarm cost, and the less there is to gain.
func (p *Pacer) climbTime(a alarm, c curve, span time.Duration) time.Duration {
	if p.cuts == 0 {
		return min(times(firstClimbCycles, span), usualDoubling)
	}
	cost := a.stall.Seconds() + throttleCost*max(1, a.throttles)/c.low
	gain := (c.high - c.low) / c.high
	longest := max(longestClimb, seconds(climbCalls/c.low), climbStalls*a.stall)
	return min(seconds(climbCosts*cost/gain), climbCycles*span, longest)
}

func (p *Pacer) hastenUnderRule(now Instant, c *curve) {
	age := now - p.since
	if p.ruleWorked {
		c.climb = min(c.climb, times(dipAgeShare, age), longestDipClimb)
		c.start, c.doubling = min(c.start, now+dipLevel), dipDoubling
		return
	}
	c.climb = min(c.climb, times(ruleAgeShare, age))
	c.start = min(c.start, now+max(c.climb, dipLevel))
}

func (p *Pacer) beginTest(a alarm, c curve) {
	if p.testUntil != 0 {
		p.noise.cutStood()
	}
	switch { // the pace that the calls had by themselves was a test too
	case p.cuts > 0:
	case a.Run && a.cycle.beforeStall.calls >= cleanTest:
		p.noise.tests[0] = a.cycle.beforeStall
	case !a.Run && a.isAgainstRule():
		p.noise.tests[0] = a.cycle.tally
	}
	p.noise.beginTest()
	p.testUntil = c.start + times(min(testPart, testRise*c.low/(c.high-c.low)), c.climb)
}

func times(factor float64, d time.Duration) time.Duration { return seconds(factor * d.Seconds()) }

// bracketOf measures a cycle that lasted for span, and sent calls for busy of that.
func (p *Pacer) bracketOf(a alarm, span, busy time.Duration) bracket {
	c := &a.cycle
	passed := c.passed()
	b := bracket{got: passed / span.Seconds(), span: span, share: c.sinceCalm().share()}
	if a.stall == 0 {
		b.leftSpent = passed
	}
	if p.cuts > 0 && p.last.leftSpent > 0 && passed < tooFewToMeasure {
		b.got = max(b.got, (p.last.leftSpent+passed)/(p.last.span+span).Seconds())
	}
	if !a.Run {
		b.got += c.wasted / span.Seconds()
	}
	if !a.Run && c.stalls > 0 {
		b.callsToStall = c.calls / c.stalls
	}
	sending := (c.calls + c.wasted) / busy.Seconds()
	if p.cuts == 0 { // nothing held the calls to a rate, so the climb must find one that fails
		b.got = max(b.got, leastFirstPace)
		b.failed = min(cmp.Or(a.Limits.Held, b.got), sending)
	} else {
		b.failed = min(c.failedAt, max(sending, recentMargin/c.spacing))
	}
	b.got = min(b.got, b.failed)
	return b
}

// narrowed moves both ends towards the limit, which is nearer to the one that has moved less.
func (b bracket) narrowed(before bracket) (low, high float64) {
	rose, fell := max(0, b.got-before.got), math.Abs(before.failed-b.failed)
	if rose+fell == 0 {
		return b.got, b.failed
	}
	limit := b.got + (b.failed-b.got)*rose/(rose+fell)
	return b.got + narrowing*(limit-b.got), b.failed + narrowing*(limit-b.failed)
}
