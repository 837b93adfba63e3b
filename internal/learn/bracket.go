package learn

import (
	"cmp"
	"time"
)

// A throttle brackets the provider's limit between the rate that got through and
// the rate that failed. This file turns such a bracket into a pace.

const (
	easeInRate = 20 // calls a second

	// Refusals that name no wait and go on for longer are an outage, which teaches no rate.
	longestLimit = 2 * time.Minute

	// dip starts a climb a little under what is believed to be safe.
	dip = 0.97
	// A climb over a bracket as wide as the whole rate would last this many pauses
	// or calls, whichever is longer.
	climbPauses, climbCalls = 3, 150
	// The bounds of a climb, in seconds: under a rule, with none, and after a lock-out.
	shortestClimb                                  = 15
	longestUnderRule, longestClimb, longestLockout = 180, 420, 1800
)

// Limits are the configured limits on some traffic.
type Limits struct {
	Any  bool    // some rule sets a rate
	Rate float64 // the calls a second that they allow
	Held float64 // the same, if the traffic came near their size; otherwise zero
}

// setPace puts p in force, after a call that was sent at sentAt has passed.
func (s *State) setPace(now, sentAt Instant, p pace) {
	p.memory = s.pause.memory()
	p.last, p.forgetAt = now, now+p.memory
	if s.pause.until < sentAt-shortWait {
		p.last += seconds(1 / p.low) // with no pause, the provider's bucket is still empty
	}
	s.pace = p
	s.decided(now, sentAt)
}

// easeIn spaces out the calls that a pause has held, for about two seconds.
func (s *State) easeIn(now Instant) {
	if p := &s.pace; p.holds(s.pause.began) {
		*p = p.resumed(now, now-s.pause.began)
		return
	}
	rate := max(easeInRate, s.traffic.rateUntil(s.pause.until))
	s.pace = pace{basis: easing, low: rate, high: rate, climb: 0.2, beyond: 0.2, start: now, memory: time.Minute}.resumed(now, 0)
}

// afterRun runs at the end of a pause in which many calls were refused. It reports
// whether it has set a new pace.
func (s *State) afterRun(now, sentAt Instant, limits Limits) bool {
	p, pause, got := &s.pace, &s.pause, s.traffic.rateUntil(s.pause.until)
	s.experiment.end()
	s.scatter.noise *= 0.9 // some of it may have been this limit
	outage := got == 0 || pause.outlasts(pause.until-min(pause.began, cmp.Or(s.scatter.pending, now)), longestLimit)
	if !outage {
		s.limitAt = now
	}
	if outage || pause.explained {
		s.easeIn(now)
		s.decided(now, sentAt)
		return false
	}
	if !p.holds(pause.began) {
		*p, s.limitWait = pace{}, 0
	}
	s.limitWait = max(s.limitWait, pause.longest)
	failed := limits.Held
	if rate := p.rate(pause.began); rate > 0 && (failed == 0 || rate < failed) {
		failed = rate
	}

	var next pace
	if failed == 0 { // nothing held the calls to a rate, so the climb must find one that fails
		if s.traffic.Accepted <= 5 { // that shows the lack of a burst, more than a rate
			got = max(got, 1)
		}
		half := max(pause.length, FirstBackoff).Seconds() / 2
		if limits.Any {
			half = min(half, 8)
		}
		next = pace{low: dip * got, high: got, climb: half, beyond: half, start: now, since: now}
	} else {
		// A window's wait varies with the time, and a lock-out's does not.
		if pause.longest >= 3*longStall && pause.longest == p.lockout {
			limits = Limits{}
		}
		next = p.next(now, s.safeRate(got, failed, pause.began, pause.length), failed, pause.length, limits)
	}
	next.basis, next.lockout = met, pause.longest
	if p.basis >= met {
		next.basis = proved
	}
	s.setPace(now, sentAt, next)
	return true
}

// safeRate returns where to start a climb, after a throttle at the given time
// that brought a pause of the given length.
//
// A provider that banks unused quota fails above its limit, and got is the truth.
// One that does not loses the pause, and fails right at its limit: the sign is
// that the same rate fails twice.
func (s *State) safeRate(got, failed float64, at Instant, length time.Duration) float64 {
	p, t := &s.pace, s.traffic
	allowed, trust, floor := failed, 0.5, failed/3 // trust is how far from got towards failed to start
	if p.basis > easing {
		allowed = min(failed, p.low)
	}
	switch {
	case t.Accepted >= 30 && t.rateUntil(at) < 0.7*allowed:
		trust = 0.75 // got only shows how little was asked for
	case p.basis >= met && t.Accepted < 10 && length < longStall:
		trust, floor = 0.1, failed/6 // the pace was far too high
	case p.basis == proved:
		trust = 0.85 * min(1, p.progress(at))
	}
	got = min(got, failed)
	// One early throttle with a long pause must not bring the lane to a standstill.
	return max(dip*(got+trust*(failed-got)), floor)
}

// next returns the pace that follows p, from low up to the rate that failed.
func (p *pace) next(now Instant, low, failed float64, pause time.Duration, limits Limits) pace {
	next := pace{basis: max(guessed, p.basis), low: low, high: min(failed, 2*low), start: now, since: now}
	if p.basis >= met {
		next.since = p.since
	}
	// The narrower the bracket, the less there is to gain from another throttle.
	length := max(pause, FirstBackoff).Seconds()
	next.climb = max(climbPauses*length, climbCalls/low) * failed / (failed - low)

	// But a limit is expected to last only about as long as it has, and not even
	// that where it contradicts a rule. Lock-outs cost too much to test so often.
	age, least := (now - next.since).Seconds(), max(length, min(climbCalls/low, shortestClimb))
	switch {
	case limits.Any:
		next.climb = min(next.climb, max(least, age/2), longestUnderRule)
	case p.basis >= met && pause >= longStall:
		next.climb = min(next.climb, 60*length, longestLockout)
	default:
		next.climb = min(next.climb, max(least, 2*age), longestClimb)
	}
	if next.beyond = min(next.climb/2, max(20, 10*length)); limits.Any {
		next.beyond = min(next.beyond, max(8, length/2))
	}
	return next
}
