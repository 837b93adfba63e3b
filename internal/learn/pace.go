package learn

import (
	"math"
	"time"
)

// A pace spaces calls evenly. Each throttle brackets the provider's limit between
// the rate that got through and the rate that failed. The pace climbs from the
// one to the other, and then ever faster until it no longer matters.
type pace struct {
	low, high float64 // calls a second; zero for no pace
	safe      float64 // a rate that has been accepted, so that refusals below it are strays
	climb     float64 // seconds from low to high
	beyond    float64 // seconds to get a tenth above high
	start     Instant

	learned   bool  // from throttles, and not only to ease back in after a pause
	bracketed bool  // a rate has failed, so high is more than a guess
	proved    bool  // the limit has been met more than once
	trial     bool  // it was set to see whether scattered refusals stop
	before    *pace // what it replaced then

	last     Instant // when the last call was due
	memory   time.Duration
	forgetAt Instant
}

const (
	easeInRate = 20 // calls a second

	// dip starts a climb a little under what is believed to be safe.
	dip = 0.97
	// A climb over a bracket as wide as the whole rate would last this many pauses
	// or calls, whichever is longer.
	climbPauses, climbCalls = 3, 150
	// A longer pause that comes out of the blue is an outage, and teaches no rate.
	longestClimb = 3 * time.Minute

	// lateness is how much of a late timer the next gap makes up for.
	lateness = 2 * time.Millisecond
)

// progress is 0 at the low rate and 1 at the high one.
func (p *pace) progress(now Instant) float64 { return (now - p.start).Seconds() / p.climb }

func (p *pace) rate(now Instant) float64 {
	if p.high == 0 {
		return 0
	}
	x := p.progress(now)
	beyond := max(0, x-1) * p.climb / p.beyond
	return p.low + (p.high-p.low)*x + p.high*beyond*beyond*beyond/10
}

func (p *pace) active(now Instant) bool { return p.high > 0 && now < p.forgetAt }

func (p *pace) insists(now Instant) bool {
	return p.proved && p.active(now) && p.progress(now) < 1 && p.readyAt(now) > now
}

func (p *pace) readyAt(now Instant) Instant {
	if !p.active(now) {
		return 0
	}
	// The gap shrinks as the rate climbs, so a long one is looked at again.
	return min(p.last+seconds(1/p.rate(now)), now+seconds(p.beyond/4)+time.Millisecond, p.forgetAt)
}

func (p *pace) sent(now Instant) {
	if !p.active(now) {
		return
	}
	rate := p.rate(now)
	gap := seconds(1 / rate)
	if now < p.last+2*gap { // a pace that holds nothing back fades
		p.forgetAt = now + max(p.memory, 2*gap)
	}
	if p.last = max(min(p.last+gap, now), now-lateness); rate > 100*p.high {
		*p = pace{}
	}
}

func seconds(s float64) time.Duration { return time.Duration(min(s, 1e9) * float64(time.Second)) }

// trialAt returns a pace a little under a rate that was accepted among refusals.
func (p *pace) trialAt(now Instant, got, failed float64, paced bool) pace {
	low := 0.95 * got
	trial := pace{low: low, high: max(failed, got), safe: got, start: now, learned: true, bracketed: true, proved: paced, trial: true}
	if trial.climb = 2 * climbCalls / low; paced {
		trial.climb *= trial.high / (trial.high - low) / 2
		if trial.before = p.before; !p.trial {
			trial.before = new(*p)
		}
	}
	trial.climb = min(trial.climb, longestClimb.Seconds())
	trial.beyond = min(trial.climb, 20)
	return trial
}

// undone returns the pace to go on with when slowing down has not helped.
func (p *pace) undone(now Instant) pace {
	if !p.trial {
		return *p
	}
	if p.before == nil {
		return pace{}
	}
	before := *p.before
	before.start += now - p.start
	before.last, before.forgetAt = p.last, p.forgetAt
	return before
}

func (s *State) setPace(now, sentAt Instant, p pace) {
	p.memory = s.pause.memory()
	p.last, p.forgetAt = now, now+p.memory
	s.pace = p
	s.decided(now, sentAt)
}

// easeIn spaces the calls that a pause has held, for about two seconds.
func (s *State) easeIn(now Instant) {
	if p := &s.pace; p.learned && p.active(s.pause.began) {
		p.start += now - s.pause.began // carry on as before
		p.last, p.forgetAt = now, now+p.memory
		return
	}
	rate := max(easeInRate, s.got())
	s.pace = pace{low: rate, high: rate, climb: 0.2, beyond: 0.2, start: now, last: now, memory: time.Minute, forgetAt: now + time.Minute}
}

// got returns the calls a second that were accepted, up to the end of the pause.
func (s *State) got() float64 {
	return float64(s.traffic.Accepted-1) / max(s.pause.until-s.traffic.Since, time.Millisecond).Seconds()
}

// afterRun sets the pace at the end of a pause in which many calls were refused.
// It returns the new pace, if it sets one.
func (s *State) afterRun(now, sentAt Instant, limits Limits) float64 {
	p, pause, got := &s.pace, &s.pause, s.got()
	paced := p.learned && p.active(pause.began)
	s.scatter.noise /= 2
	if pause.explained || got == 0 || pause.length > longestClimb && !(paced && pause.statedUntil != 0) {
		s.easeIn(now)
		s.decided(now, sentAt)
		return 0
	}
	failed := limits.Rate
	if rate := p.rate(pause.began); paced && (failed == 0 || rate < failed) {
		failed = rate
	}
	s.setPace(now, sentAt, s.bracket(now, got, failed, pause.began, pause.length, paced))
	return p.low
}

// bracket returns the pace that follows a throttle at the given time and of the
// given length. failed is zero if nothing held the calls to a rate.
func (s *State) bracket(now Instant, got, failed float64, at Instant, length time.Duration, paced bool) pace {
	old, t, pause := &s.pace, s.traffic, max(length, time.Second/2).Seconds()
	if failed == 0 {
		if t.Accepted <= 5 { // that shows the lack of a burst, more than a rate
			got = max(got, 1)
		}
		return pace{low: dip * got, high: got, climb: pause / 2, beyond: pause / 2, start: now, learned: true}
	}

	// A provider that banks unused quota fails above its limit, and got is the
	// truth. One that does not loses the pause, and fails right at its limit:
	// the sign is that the same rate fails twice.
	allowed, trust := failed, 0.5
	if paced {
		allowed = min(failed, old.low)
	}
	if sending := float64(t.Accepted) / (at - t.Since).Seconds(); sending < 0.7*allowed {
		trust = 0.75 // got only shows how little was asked for
	} else if paced && old.bracketed {
		trust = 0.85 * min(1, old.progress(at))
	}
	got = min(got, failed)
	// One early throttle with a long pause must not bring the lane to a standstill.
	low := max(dip*(got+trust*(failed-got)), failed/3)
	p := pace{low: low, high: failed, safe: got, start: now, learned: true, bracketed: true, proved: paced}
	// Any one pause may be a mishap. After two, the narrower the bracket, the less
	// there is to gain from another.
	if p.climb = max(pause, climbCalls/low/4); paced {
		p.climb = max(climbPauses*pause, climbCalls/low) * failed / (failed - low)
		p.climb = math.Min(p.climb, max(longestClimb.Seconds(), min(60*pause, 1800)))
	}
	p.beyond = min(p.climb, max(20, 10*pause))
	return p
}

// Pace returns the calls a second that throttles have brought s down to, or zero.
func (s *State) Pace(now Instant) float64 {
	if !s.pace.learned || !s.pace.active(now) {
		return 0
	}
	return s.pace.rate(now)
}
