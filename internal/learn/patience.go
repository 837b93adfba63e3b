package learn

import (
	"time"

	"github.com/cenkalti/backoff/v4"
)

// FirstBackoff is the least wait after a throttle that states none.
const FirstBackoff = 500 * time.Millisecond

// patience decides how long a refused call waits by itself. Long waits are a
// guess too, and are dropped once a call has sat through them in vain.
type patience struct {
	vainUntil Instant // a call has lately been lost after all its waits
	hopeless  bool    // see State.Hopeless
}

func newBackoff(initial time.Duration, multiplier float64, longest time.Duration) *backoff.ExponentialBackOff {
	return backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(initial),
		backoff.WithMultiplier(multiplier),
		backoff.WithMaxInterval(longest),
		backoff.WithMaxElapsedTime(0),
		backoff.WithRandomizationFactor(0), // its jitter also goes down
	)
}

// nth returns the nth of the delays, from 1.
func nth(n int, delays backoff.BackOff) (wait time.Duration) {
	for range min(n, 16) {
		wait = delays.NextBackOff()
	}
	return wait
}

// patient gives 0.5, 2.5, 12.5 and 48 s, so that five attempts outlast a limit by the minute.
func patient(refusals int) time.Duration {
	return nth(refusals, newBackoff(FirstBackoff, 5, 48*time.Second))
}

// Retry is a call that has just been throttled.
type Retry struct {
	Refusals int           // so far
	Left     int           // attempts
	Wait     time.Duration // what the provider stated; zero if it did not
	// HostPassedAt is when the host last accepted a call of any lane, or zero.
	HostPassedAt Instant
}

// Rest returns how long the call should wait by itself, which is never less than
// was stated, or false if another attempt is not worth making.
func (s *State) Rest(now Instant, r Retry) (time.Duration, bool) {
	p, stated := &s.patience, Believed(r.Wait)
	if s.refusesEverything() && s.waitedInVain(now, r) {
		p.hopeless, s.pause.confirmed = true, true
	}
	// Where many calls are being refused, one that was lost does not show that waiting is useless.
	inVain := now < p.vainUntil && !s.limited(now)
	switch {
	case r.Left == 0 || p.hopeless && s.pause.confirmed:
		p.vainUntil = now + quietSpell
		return stated, false
	case stated > 0 && inVain:
		return stated, true
	case stated > 0: // from the third refusal on, it has been too short before
		return max(stated, patient(r.Refusals-1)), true
	case inVain:
		return nth(r.Refusals, newBackoff(time.Second, 2, 30*time.Second)), true
	}
	return patient(r.Refusals), true
}

// refusesEverything reports whether the lane has never accepted a call, and has refused
// several. More are needed of different callers, since each may have a reason of its own.
func (s *State) refusesEverything() bool {
	p := &s.pause
	return s.traffic.passed == 0 && p.on && p.agreeing > 1 && (p.caller != 0 || p.agreeing > 3)
}

// waitedInVain reports whether the pause has lasted a minute, and either a call has used up its
// attempts with no wait stated, or it has far outlasted what was stated although the host works.
// A host that used to work, and has passed nothing since, is in an outage that will end.
func (s *State) waitedInVain(now Instant, r Retry) bool {
	lasted, works := now-s.pause.began, r.HostPassedAt > s.pause.began
	if lasted <= time.Minute || r.HostPassedAt != 0 && !works {
		return false
	}
	return r.Wait <= 0 && (r.Left == 0 || now < s.patience.vainUntil) || works && s.pause.outlasts(lasted, 0)
}

// limited reports whether calls that the lane would accept compete for too little room.
func (s *State) limited(now Instant) bool {
	c := &s.scatter
	return s.traffic.passed > 0 && (s.pause.on && s.pause.run || s.findingLimit(now) || c.excess > excessToChange && c.share() > mostNoise)
}

// Hopeless reports whether the lane has never accepted a call, although calls have
// waited long. Its calls then do not wait: one goes at the end of each pause, once.
func (s *State) Hopeless(now Instant, call Call) bool {
	return s.patience.hopeless && s.pausedFor(now, call)
}

// BusyWait returns how long a call waits that has been turned away so many times
// for a reason of its own. stated is the provider's wait, or zero.
func BusyWait(times int, stated time.Duration) time.Duration {
	if stated > 0 {
		return Believed(stated)
	}
	return nth(times, backoff.NewExponentialBackOff(backoff.WithMaxElapsedTime(0))) // with jitter, as callers may be after one lock
}
