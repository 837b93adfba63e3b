package learn

import (
	"time"
)

// A pace spaces calls evenly. Each throttle brackets the provider's limit between
// the rate that got through and the rate that failed. The pace climbs from the
// one to the other, and then ever faster until it no longer matters.
type pace struct {
	low, high float64 // calls a second; zero for no pace
	climb     float64 // seconds from low to high
	beyond    float64 // seconds to get a tenth above high
	start     Instant
	since     Instant // when the limit was first met

	learned   bool          // from throttles, and not only to ease back in after a pause
	bracketed bool          // a rate has failed, so high is more than a guess
	byRun     bool          // it was set after a run
	lockout   time.Duration // the wait that the run was told
	proved    bool          // the limit has been met more than once

	credit   time.Duration // of idle time, which later calls may use
	last     Instant       // when the last call was due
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
	longestClimb            = 3 * time.Minute

	// lateness is how much of a late timer the next gap makes up for.
	lateness = 2 * time.Millisecond
)

// progress is 0 at the low rate and 1 at the high one.
func (p *pace) progress(now Instant) float64 { return max(0, now-p.start).Seconds() / p.climb }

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
	if p.last = max(min(p.last+gap, now), now-max(lateness, p.credit)); rate > 100*p.high {
		*p = pace{}
	}
}

func seconds(s float64) time.Duration { return time.Duration(min(s, 1e9) * float64(time.Second)) }

// resumed returns p as it was before an interruption of the given length.
func (p pace) resumed(now Instant, after time.Duration) pace {
	p.start, p.last, p.forgetAt = p.start+after, now, now+p.memory
	return p
}

func (s *State) setPace(now, sentAt Instant, p pace) {
	p.memory = s.pause.memory()
	if p.last, p.forgetAt = now, now+p.memory; s.pause.until < sentAt-shortWait {
		p.last += seconds(1 / p.low) // with no pause, the provider's bucket is still empty
	}
	s.pace = p
	s.decided(now, sentAt)
}

// easeIn spaces the calls that a pause has held, for about two seconds.
func (s *State) easeIn(now Instant) {
	if p := &s.pace; p.learned && p.active(s.pause.began) {
		*p = p.resumed(now, now-s.pause.began)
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
	s.ruled = limits.Any
	s.scatter.noise, s.scatter.cuts = 0.9*s.scatter.noise, 0
	if pause.explained || got == 0 || pause.wasOutage() {
		s.easeIn(now)
		s.decided(now, sentAt)
		return 0
	}
	failed := limits.Rate
	if rate := p.rate(pause.began); paced && (failed == 0 || rate < failed) {
		failed = rate
	}
	s.setPace(now, sentAt, s.bracket(now, got, failed, pause.began, pause.length, paced))
	s.runAt, p.byRun, p.lockout = now, true, pause.longest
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
		return pace{low: dip * got, high: got, climb: pause / 2, beyond: pause / 2, start: now, since: now, learned: true}
	}

	// A provider that banks unused quota fails above its limit, and got is the
	// truth. One that does not loses the pause, and fails right at its limit:
	// the sign is that the same rate fails twice.
	allowed, trust, floor := failed, 0.5, failed/3
	if paced {
		allowed = min(failed, old.low)
	}
	if length == 0 {
		trust = 0
	} else if sending := float64(t.Accepted) / (at - t.Since).Seconds(); t.Accepted >= 30 && sending < 0.7*allowed {
		trust = 0.75 // got only shows how little was asked for
	} else if paced && old.byRun && t.Accepted < 10 && length < longStall { // the pace was far too high
		trust, floor = 0.1, failed/6
	} else if paced && old.bracketed {
		trust = 0.85 * min(1, old.progress(at))
	}
	got = min(got, failed)
	// One early throttle with a long pause must not bring the lane to a standstill.
	low := max(dip*(got+trust*(failed-got)), floor)
	p := pace{low: low, high: min(failed, 2*low), start: now, since: now, learned: true, bracketed: true}
	if paced {
		p.since, p.proved = old.since, old.proved || old.byRun && s.scatter.cuts == 0 || s.scatter.worked
	}
	if !p.proved && !old.byRun {
		p.since = now
	}
	// The narrower the bracket, the less there is to gain from another throttle. But a
	// limit is expected to last only about as long as it has, unless it locks us out.
	p.climb = max(climbPauses*pause, climbCalls/low) * failed / (failed - low)
	longest := min(max(pause, (now-p.since).Seconds()/2, min(climbCalls/low, 15)), longestClimb.Seconds())
	// A window's wait varies with the time, and a lock-out's does not.
	if paced && old.byRun && length >= longStall && s.scatter.cuts == 0 && (!s.ruled || old.lockout > 0 && old.lockout == s.pause.longest && length >= 3*longStall) {
		longest = max(longest, min(60*pause, 1800))
	}
	p.climb = min(p.climb, longest)
	p.beyond = min(p.climb/2, max(20, 10*pause))
	return p
}

// Pace returns the calls a second that throttles have brought s down to, or zero.
func (s *State) Pace(now Instant) float64 {
	if !s.pace.learned || !s.pace.active(now) {
		return 0
	}
	return s.pace.rate(now)
}
