package pace

import (
	"math/rand/v2"
	"testing"
	"time"
)

const (
	start = Instant(1e18)
	trip  = 10 * time.Millisecond
)

// A provider answers a call that arrives now. A refusal keeps the caller away for stall.
type provider func(now Instant) (refused bool, stall time.Duration)

// bucket allows rate calls a second, ten at once.
func bucket(rate float64, stall time.Duration) provider {
	var full Instant
	gap := seconds(1 / rate)
	return func(now Instant) (bool, time.Duration) {
		if full-now > 9*gap {
			return true, stall
		}
		full = max(full, now) + gap
		return false, 0
	}
}

func withStrays(share float64, stall time.Duration, api provider) provider {
	luck := rand.New(rand.NewPCG(1, 2))
	return func(now Instant) (bool, time.Duration) {
		if luck.Float64() < share {
			return true, stall
		}
		return api(now)
	}
}

// drive has one caller follow p from one time to another. It returns the calls a second that passed, and the share refused.
func drive(p *Pacer, api provider, from, until time.Duration) (rate, refused float64) {
	var all tally
	p.Start(start, 0)
	for now := start + from; now < start+until; {
		if at := p.ReadyAt(now); at > now {
			now = at
			continue
		}
		sentAt := now
		p.Sent(now)
		now += trip
		all.calls++
		throttled, stall := api(sentAt)
		if throttled {
			all.refused++
			p.Refused(now, sentAt, true)
			now += stall
		} else if p.Passed(sentAt) {
			p.Resume(now, sentAt, Stall{Shared: true})
		}
	}
	return (all.calls - all.refused) / (until - from).Seconds(), all.share()
}

func TestPacerFindsTheLimit(t *testing.T) {
	const unlimited = 1e6
	for name, c := range map[string]struct {
		api                    provider
		leastRate, mostRefused float64
	}{
		"a bucket":               {bucket(10, time.Second), 9.5, 0.003},
		"a slow one":             {bucket(0.5, 2*time.Second), 0.48, 0.02},
		"with strays":            {withStrays(0.02, 0, bucket(10, time.Second)), 9, 0.04},
		"a lock-out":             {bucket(10, 30*time.Second), 8, 0.002},
		"strays alone":           {withStrays(0.05, 0, bucket(unlimited, 0)), 0.9 * 95, 0.06},
		"strays with long waits": {withStrays(0.05, 10*time.Second, bucket(unlimited, 0)), 0.7 * 1.86, 0.07},
	} {
		rate, refused := drive(new(Pacer), c.api, 0, time.Hour)
		if rate < c.leastRate || refused > c.mostRefused {
			t.Errorf("%s: %.3g calls a second passed, and %.2g of them were refused", name, rate, refused)
		}
	}
}

func TestPacerFollowsALimitThatChanges(t *testing.T) {
	const stretch = 20 * time.Minute
	var p Pacer
	for i, limit := range []float64{10, 40, 5} {
		api, from := bucket(limit, time.Second), 2*time.Duration(i)*stretch
		drive(&p, api, from, from+stretch)
		if rate, refused := drive(&p, api, from+stretch, from+2*stretch); rate < 0.95*limit || refused > 0.01 {
			t.Errorf("under %v a second: %.3g passed, and %.2g of them were refused", limit, rate, refused)
		}
	}
}

func TestAPaceThatHoldsNothingFades(t *testing.T) {
	var p Pacer
	drive(&p, bucket(10, time.Second), 0, time.Minute)
	if p.Rate(start+time.Minute) == 0 || !p.Idle(start+time.Hour) {
		t.Errorf("the pace is %v, and an hour later %v", p.Rate(start+time.Minute), p.Rate(start+time.Hour))
	}
}

func TestOnlyAGrowingBacklogHoldsItsGround(t *testing.T) {
	for asked, want := range map[float64]bool{0: false, 100: true} {
		var c contest
		losing := false
		for i, passed := range []float64{100, 50, 20, 10} {
			began := start + time.Duration(i)*20*time.Second
			c.asked += max(asked, passed)
			losing = c.add(began+20*time.Second, &cycle{tally: tally{2 * passed, passed}, began: began}, i > 0)
		}
		if losing != want {
			t.Errorf("with %v calls asked for in each cycle, losing is %v", asked, losing)
		}
	}
}

func TestASpentBurstIsNoSignOfRivals(t *testing.T) {
	var c contest
	c.add(start+time.Second, &cycle{tally: tally{100, 75}, began: start}, false)
	for i := range time.Duration(5) { // five a second get through each time
		began := start + time.Second + i*20*time.Second
		c.asked += 1000
		if c.add(began+20*time.Second, &cycle{tally: tally{125, 25}, began: began}, true) {
			t.Fatalf("it holds its ground after %d cuts", i+1)
		}
	}
}

func TestAFallFromWhatPassedAfterAThrottleIsASignOfRivals(t *testing.T) {
	var p Pacer
	p.Start(start, 0)
	p.Refused(start, start, true)
	for i := range time.Duration(4) { // one a second gets through
		p.Passed(start + i*time.Second)
	}
	var c contest
	c.add(start+4*time.Second, &p.cycle, false)
	losing := false
	for i := range time.Duration(2) { // and then a quarter of that
		began := start + 4*time.Second + i*20*time.Second
		c.asked += 40
		losing = c.add(began+20*time.Second, &cycle{tally: tally{10, 5}, began: began}, true)
	}
	if !losing {
		t.Errorf("it yields: %+v", c)
	}
}

func TestALongContestNeedsLessOfAFall(t *testing.T) {
	c := contest{since: start, most: 1}
	for i, want := range []bool{false, false, false, true} { // 0.65 a second get through each time
		began := start + time.Duration(i)*20*time.Second
		c.asked += 40
		losing := c.add(began+20*time.Second, &cycle{tally: tally{20, 7}, began: began}, true)
		if losing != want {
			t.Errorf("after %d cuts, losing is %v", i+1, losing)
		}
	}
}

func TestAShortCalmCycleIsJudgedWithItsContest(t *testing.T) {
	for calls, wantCuts := range map[float64]int{10: 2, tellingCalls: 0} {
		var c contest
		c.add(start+20*time.Second, &cycle{tally: tally{20, 10}, began: start}, true)
		c.add(start+40*time.Second, &cycle{tally: tally{calls, 1}, began: start + 20*time.Second}, true)
		if c.cuts != wantCuts {
			t.Errorf("after one throttle in %v calls, %d cuts count as in vain; want %d", calls, c.cuts, wantCuts)
		}
	}
}

// standing returns a pacer that has just begun to hold its ground. One call a second got through before.
func standing(askedPerSecond float64, longestStall time.Duration) *Pacer {
	p := &Pacer{contest: contest{since: start - time.Minute, asked: 60 * askedPerSecond, last: 1}, longest: longestStall}
	p.holdGround(start)
	return p
}

func TestAStandLastsOnlyIfMoreGetThrough(t *testing.T) {
	for name, c := range map[string]struct {
		asked      float64
		stall, age time.Duration
		passed     int
		holds      bool
	}{
		"no more pass":           {asked: 3, age: 20 * time.Second, passed: 20},
		"twice as many pass":     {asked: 3, age: 20 * time.Second, passed: 40, holds: true},
		"all that are asked for": {asked: 1.5, age: 20 * time.Second, passed: 30, holds: true},
		"too soon to tell":       {asked: 3, age: time.Second, holds: true},
		"stalls are long":        {asked: 3, stall: 10 * time.Second, age: 20 * time.Second, holds: true},
	} {
		p := standing(c.asked, c.stall)
		for range c.passed {
			p.Passed(start)
		}
		p.JudgeStand(start + c.age)
		if got := p.HoldsGround(start+c.age, 0); got != c.holds {
			t.Errorf("%s: holding is %v", name, got)
		}
	}
}

func TestAStandThatEndsEarlyLeavesNothingBehind(t *testing.T) {
	p, end := standing(3, 0), start+20*time.Second
	p.JudgeStand(end)
	if !p.Idle(end + shortestMemory) {
		t.Errorf("a minute later the pace is %v", p.Rate(end+shortestMemory))
	}
	p.Refused(end, end, true)
	if p.cycle.refused != 1 || p.contest.since != end {
		t.Errorf("the next throttle does not count: %+v, %+v", p.cycle, p.contest)
	}
}

func TestACutEndsAStand(t *testing.T) {
	p, now := standing(3, 0), start+10*time.Second
	p.cycle.restart(now)
	p.cut(now, alarm{cycle: cycle{tally: tally{20, 10}, began: start, failedAt: 12, spacing: 0.1}})
	if p.HoldsGround(now, 0) {
		t.Error("throttles are still put down to rivals")
	}
}

func TestCapIsFoundAndOutgrown(t *testing.T) {
	var c Cap
	if c.ProbeRefused(5) || !c.ProbeRefused(5) || c.Full(4) || !c.Full(5) {
		t.Fatalf("got %+v", c)
	}
	for range 7 * passesToGrow {
		c.Passed()
	}
	if c.Size() != 0 {
		t.Errorf("no throttle came, and the cap is %d", c.Size())
	}
}

func TestRampDoubles(t *testing.T) {
	var r Ramp
	r.Reached(start)
	if at := r.ReadyAt(start, 4*ColdStart-1); at != start+2*rampDoubling {
		t.Errorf("four times as many may fly after %v", at-start)
	}
}

func TestACycleThatOnlyWaitedOutTheLastSetsNoLowPace(t *testing.T) {
	// Of ten a second, twenty pass in two bursts. The first alarm comes as the second burst ends.
	var p Pacer
	p.cycle.began = start + time.Second
	p.cut(p.cycle.began, alarm{cycle: cycle{tally: tally{40, 20}, began: start}})

	waited := cycle{tally: tally{31, 30}, began: p.cycle.began, stalled: time.Second, failedAt: 20, spacing: 0.05}
	p.cycle.began += time.Second
	p.cut(p.cycle.began, alarm{cycle: waited, stall: time.Second, held: true})
	if rate := p.Rate(p.cycle.began); rate < 8 || rate > 16 {
		t.Errorf("the pace is %.1f calls a second, want about 10", rate)
	}
}
