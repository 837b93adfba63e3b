// Package pace finds the rate at which a provider accepts calls, and spaces calls out to it.
//
// An alarm is more throttles than the lane's noise, or a long stall. The limit then lies
// between the rate that got through since the last alarm, pauses included, and the rate
// that failed. The [Pacer] drops to the low end and holds it for a test. Then it climbs, the
// more slowly the more the alarm cost and the narrower the bracket is. Throttles during
// tests are noise, and a cut that does not lessen them is undone. Beside clients that
// never slow down, it holds its ground (rivals.go).
//
// Beside it are the bounds on calls in flight, and the gap that a classifier may ask for.
// Time is an argument, and nothing here locks or waits.
package pace

import (
	"cmp"
	"time"

	"github.com/throttle/throttle/budget"
)

// Instant is a moment, as the time since the Unix epoch.
type Instant = budget.Instant

const (
	// LongStall is a time without passes that costs enough to be an alarm by itself.
	LongStall = 5 * time.Second
	// MostStrays is the largest share of calls that a provider refuses at random.
	MostStrays = 0.17

	// An alarm is more throttles beyond the noise than this. With no noise it is
	// more than a few, or any at all after a test of so many calls.
	alarmThrottles, fewThrottles, cleanTest = 6, 1.5, 25
	// A lane is strained by more than this.
	strainThrottles = 2.5
	// A rule is presumed right until there have been so many long stalls.
	stallsAgainstRule = 3
	// It has worked if all that it allows at once has passed, with less than this share refused.
	workingShare = 0.12
	// A stall so many times longer than those before it is believed only the second time.
	unheardOf = 3
	// Each alarm keeps this much of the memory of the longest stall.
	stallKept = 0.75

	// A cut is in vain if its test draws so many throttles, at half the share of before or more.
	vainThrottles = 4
	// One for stalls is, if it puts the next off by less than this factor, and lets this share through.
	putOff, vainShare = 2, 0.6
	// The climb that follows takes this long to double, at least.
	undoneDoubling = 3 * time.Second

	// A throttle is fresh for a minute, or at a slow pace for so many gaps.
	freshFor, freshForGaps = time.Minute, 200

	// The calls that a pause has held go at this rate at least, which doubles in easeDoubling.
	easeRate, easeDoubling = 20, 500 * time.Millisecond
	// After easeTime that holds nothing.
	easeTime = 10 * easeDoubling
)

// Limits are the configured limits on some traffic.
type Limits struct {
	Any  bool    // some rule sets a rate
	Size float64 // the calls that the tightest allows at once
	Held float64 // the calls a second that they allow, if the traffic came near their size
}

// Stall says how some throttles came to an end.
type Stall struct {
	Run       bool // there were so many that the lane paused
	Shared    bool // a refused call has passed, or several agreed, so no call was to blame itself
	Explained bool // by an outage that the provider announced, or by a spent meter
	Outage    bool // it looked like one
	Wide      bool // the pacer is shared by lanes that have their own
	Limits    Limits
}

// isAgainstRule reports whether there is a reason to think that the pace was right.
func (s Stall) isAgainstRule() bool { return s.Limits.Any || s.Wide }

// Pacer is the pace of one lane or budget. The zero Pacer holds nothing back.
type Pacer struct {
	pace, ease schedule
	cycle      cycle
	noise      noise
	contest    contest
	stand      stand

	last      bracket // that the pace was last cut to
	cuts      int     // since there was no pace
	since     Instant // the first of them
	testUntil Instant
	refusedAt Instant       // the last throttle
	longest   time.Duration // of the stalls at recent alarms

	ruleWorked bool // the provider has been seen to allow what the rules do
}

// Rate returns the calls a second that throttles have brought the lane down to, or zero.
func (p *Pacer) Rate(now Instant) float64 {
	if !p.pace.holds(now) {
		return 0
	}
	return p.pace.rate(now)
}

// ReadyAt returns when the next call may go, or when to ask again.
func (p *Pacer) ReadyAt(now Instant) Instant { return max(p.pace.readyAt(now), p.ease.readyAt(now)) }

// Firm reports whether a call that can wait no longer must be refused. Against a pace that
// has been borne out none may go while the last throttle is fresh, since the pause that it
// drew would cost other calls their turn. Later one may in each gap, but not a whole queue.
func (p *Pacer) Firm(now Instant) bool {
	if p.cuts <= 1 || p.pace.readyAt(now) <= now {
		return false
	}
	gap := p.pace.gap(now)
	fresh := now-p.refusedAt < max(freshFor, freshForGaps*min(gap, freshFor))
	return fresh || now < p.pace.defiedAt+gap
}

// Easing reports whether the calls that a pause has held are still being let out.
func (p *Pacer) Easing(now Instant) bool { return p.ease.holds(now) }

// Noise returns the share of calls that are refused at any pace.
func (p *Pacer) Noise() float64 { return p.noise.share }

// Strained reports whether more calls are being refused than strays would explain.
func (p *Pacer) Strained() bool {
	return p.cycle.excess > strainThrottles && p.cycle.share() > MostStrays
}

// Sent counts a call that goes now.
func (p *Pacer) Sent(now Instant) {
	p.cycle.sent(now)
	p.pace.sent(now)
	p.ease.sent(now)
	if p.ease.holds(now) && now > p.ease.start+easeTime {
		p.ease = schedule{}
	}
}

// Start gives the calls that were accepted before there was a Pacer, unless it has started.
func (p *Pacer) Start(since Instant, accepted int) {
	if p.cycle.began == 0 {
		p.cycle.began, p.cycle.calls = since, float64(accepted)
		p.cycle.calm = p.cycle.tally
	}
}

// Refused takes in a throttle. One that is no evidence about other calls only marks the time.
func (p *Pacer) Refused(now, sentAt Instant, evidence bool) {
	p.refusedAt = now
	c := &p.cycle
	if sentAt < c.began {
		return
	}
	if c.stalledAt == 0 {
		c.stalledAt, c.beforeStall = now, c.tally
	}
	p.pace.keep(now)
	if !evidence {
		c.wasted++
		return
	}
	c.spentAt = cmp.Or(c.spentAt, now)
	if c.excess == 0 || p.noise.share > 0 {
		c.failedAt = cmp.Or(p.Rate(now), c.failedAt)
	}
	p.count(sentAt, 1)
}

// Wasted takes in a throttle for which its own call is to blame. It took up a turn all the same.
func (p *Pacer) Wasted() { p.cycle.wasted++ }

// Cleared takes in that a call has passed after so many throttles that were no
// evidence. It was not to blame, so now they are.
func (p *Pacer) Cleared(sentAt Instant, throttles int) {
	for range min(throttles, int(p.cycle.wasted)) {
		p.cycle.wasted--
		p.count(sentAt, 1)
	}
}

// Passed takes in a call that was not refused. It reports whether that ends a stall, for [Pacer.Resume].
func (p *Pacer) Passed(sentAt Instant) (endsStall bool) {
	c := &p.cycle
	if c.began != 0 && sentAt >= c.began {
		p.count(sentAt, 0)
	}
	p.stand.passed++
	if c.spentAt != 0 && sentAt >= c.spentAt {
		c.refilled++
	}
	return c.stalledAt != 0 && sentAt >= c.stalledAt
}

// Stalled says that the lane has stood still from the given time, if no throttle has said so.
func (p *Pacer) Stalled(from Instant) { p.cycle.stalledAt = cmp.Or(p.cycle.stalledAt, from) }

func (p *Pacer) count(sentAt Instant, refused float64) {
	p.cycle.count(refused, p.noise.allowance(p.cycle.refused+refused))
	if sentAt < p.testUntil {
		p.noise.tests[0].add(refused)
	}
}

// Resume takes in the end of a stall, by a call that was sent at sentAt. It reports whether it has set a new pace.
func (p *Pacer) Resume(now, sentAt Instant, s Stall) (paced bool) {
	c := &p.cycle
	began, throttles := c.stalledAt, c.peak
	held := p.pace.holds(began)
	testing, climbing := held && began < p.testUntil, held && began > p.pace.start
	length := p.endStall(sentAt, s)
	p.noise.measure(now - p.since)

	long := s.Shared && length >= LongStall
	if long {
		c.stalls++
	}
	inVain := testing && p.noise.outlastedCut(p.last.share)
	if held && long && !s.Run {
		inVain = inVain || p.stalledAsSoon(sentAt)
	}
	if inVain {
		p.undo(now)
		throttles, long = 0, false
	}

	tooMany := throttles > p.throttlesToAlarm(climbing)
	beyondNoise := p.noise.share == 0 || throttles > fewThrottles
	tooOften := long && beyondNoise && c.stalls >= p.stallsToAlarm(held, s)
	if !s.Run && !tooMany && !tooOften {
		return false
	}
	return p.act(now, alarm{Stall: s, cycle: c.restart(sentAt), stall: length, throttles: throttles, began: began, held: held})
}

// endStall returns how long the lane stood still, beyond its pace. So does the climb.
func (p *Pacer) endStall(sentAt Instant, s Stall) (length time.Duration) {
	c := &p.cycle
	at := c.stalledAt
	c.stalledAt, c.peak = 0, 0
	length = max(0, sentAt-at)
	if p.pace.holds(at) {
		c.failedAt = cmp.Or(c.failedAt, p.pace.rate(at))
		length = max(0, length-p.pace.gap(at))
		p.pace.postpone(length)
		if p.testUntil != 0 {
			p.testUntil += length
		}
	}
	if length >= LongStall && !s.Shared && !s.Run { // the callers waited for a call that fails by itself
		c.idle += length
		return 0
	}
	c.stalled += length
	return length
}

// throttlesToAlarm is small where a climb has likely found the limit again, since there are no strays.
func (p *Pacer) throttlesToAlarm(climbing bool) float64 {
	switch {
	case !climbing || p.noise.share > 0 || p.noise.caution() > 1:
		return alarmThrottles
	case p.noise.tests[0].calls < cleanTest:
		return fewThrottles
	}
	return 0
}

func (p *Pacer) stallsToAlarm(held bool, s Stall) float64 {
	if !held && s.isAgainstRule() {
		return max(p.noise.caution(), stallsAgainstRule)
	}
	return p.noise.caution()
}

// stalledAsSoon reports whether a cut that was made for stalls has only made things worse.
// Slowing down puts off a lock-out, but not a stray that asks for a long wait.
func (p *Pacer) stalledAsSoon(sentAt Instant) bool {
	c := &p.cycle
	got := c.passed() / (sentAt - c.began).Seconds()
	return c.calls/c.stalls < putOff*p.last.callsToStall && got < vainShare*p.last.got
}

// undo goes back to the rate that seemed to fail, and climbs on from there.
func (p *Pacer) undo(now Instant) {
	doubling := max(undoneDoubling, min(p.pace.doubling, now-p.cycle.began))
	p.pace.curve = curve{low: p.last.failed, high: p.last.failed, start: now, doubling: doubling}
	p.cuts, p.testUntil = 1, 0
	p.last.callsToStall = 0
	p.cycle.excess, p.cycle.stalls = 0, 0
	p.noise.cutUndone()
}

// act reports whether it has set a new pace.
func (p *Pacer) act(now Instant, a alarm) (paced bool) {
	if before := a.cycle.beforeStall; !a.held && before.share() < workingShare {
		p.ruleWorked = p.ruleWorked || before.passed() >= a.Limits.Size
	}
	mayBeChance := a.Outage || !a.Run
	unusual := a.stall >= LongStall && a.stall > unheardOf*p.longest
	p.longest = max(a.stall, times(stallKept, p.longest))
	nonePassed := a.cycle.calls == a.cycle.refused
	unproven := unusual && mayBeChance
	if a.Explained || nonePassed || unproven {
		return false
	}
	if !a.held {
		p.cuts, p.since = 0, a.began
	}
	if p.contest.add(now, &a.cycle, a.held) {
		p.holdGround(now)
	} else {
		p.cut(now, a)
	}
	return true
}

// EaseIn spaces out the calls that a pause has held, for about two seconds. before is the rate that they had.
func (p *Pacer) EaseIn(now Instant, before float64) {
	if p.pace.holds(now) {
		return
	}
	rate := max(easeRate, before)
	p.ease.begin(now, curve{low: rate, high: rate, start: now, climb: easeDoubling / 2, doubling: easeDoubling})
}

// Idle reports whether there is no pace.
func (p *Pacer) Idle(now Instant) bool { return !p.pace.holds(now) }
