package learn

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/cenkalti/backoff/v4"
)

const (
	// A daily quota is the longest wait that is believed. Past that a value is
	// taken for a mistake, and a probe goes after longestTrust.
	longestWait  = 25 * time.Hour
	longestTrust = time.Hour + time.Minute

	// A wait that may concern only the refused call holds its lane in full if it is no
	// longer than longestUntested, or longestUntestedCold while no calls have been
	// passing. Otherwise other calls test it, testGap apart.
	longestUntested, longestUntestedCold = 5 * time.Second, 2 * time.Minute
	testGap                              = 500 * time.Millisecond
	// A wait is confirmed once the time that it is likely to waste is below this.
	tolerableWaste = 200 * time.Millisecond

	// probePatience keeps one long poll from prolonging a pause.
	probePatience = 10 * time.Second
)

// A pause holds every call but one at a time, the probe, until a call passes.
type pause struct {
	on        bool
	run       bool // so many calls were refused that they must have met a limit
	confirmed bool // the wait is the whole lane's, beyond reasonable doubt
	explained bool // the pace is not to blame
	wide      bool // it holds many lanes
	doubted   bool // other calls have been passing

	began       Instant
	until       Instant       // when the next probe may go
	statedUntil Instant       // the end of the provider's wait
	target      uint64        // which that wait binds while it is not confirmed
	caller      uint64        // who alone has been refused, so that others may test even a confirmed wait; or zero
	length      time.Duration // set when it ends

	wait         time.Duration // the last that was stated
	longest      time.Duration // of those that agree with it
	refusals     int           // since it began
	agreeing     int           // different calls refused since the last pass
	chance       float64       // that a call is refused for a reason of its own
	latest       uint32        // the number of the last call that was refused
	probeRefused bool

	probeUntil Instant       // set while a probe is out
	patience   time.Duration // with that probe
	backoff    *backoff.ExponentialBackOff
}

// Believed returns how long a stated wait is honoured.
func Believed(wait time.Duration) time.Duration {
	if wait > longestWait {
		return longestTrust
	}
	return max(0, wait)
}

func (p *pause) begin(now Instant, r Refusal, chance float64, t *Traffic) {
	*p = pause{
		on: true, wide: r.Scope == Wider, doubted: t.passed >= 3 || r.Crowded, began: now, chance: chance, latest: r.number,
		backoff: newBackoff(FirstBackoff, backoff.DefaultMultiplier, time.Minute),
	}
}

// refused sets the time of the next probe.
func (p *pause) refused(now Instant, r Refusal, who Identity, t *Traffic) {
	if p.refusals++; after(r.number, p.latest) {
		p.latest = r.number
	}
	leads := r.probe || p.refusals == 1 // the others were in flight already
	p.probeRefused = p.probeRefused || r.probe
	if r.Attempt == 1 && (leads || !p.wide) {
		p.agreeing++
	}
	if p.refusals == 1 && r.Scope == Lane && r.Learn {
		p.caller = who.Caller
	} else if p.caller != 0 && (p.caller != who.Caller || r.Scope == Named) {
		// It concerns more than one caller, and that must be confirmed anew.
		p.caller, p.agreeing, p.confirmed, p.until = 0, min(p.agreeing, 2), false, min(p.until, now+p.untested())
	}
	if p.disagrees(r) {
		if r.Wait < p.wait && p.confirmed && now < p.until {
			return
		}
		p.agreeing, p.confirmed, p.statedUntil, p.longest, p.until = 1, false, 0, 0, min(p.until, now+testGap)
	}
	p.wait, p.longest = r.Wait, max(p.longest, r.Wait)

	hold := r.Wait
	if hold == 0 && leads {
		hold = p.backoff.NextBackOff()
	}
	p.confirmed = p.confirmed || p.confirms(r, hold, t)
	if r.Wait > 0 {
		p.statedUntil, p.target = max(p.statedUntil, now+r.Wait), who.Target
		if who.Opaque && p.doubted || p.wide {
			p.target = 0 // the URL does not say what was refused
		}
		if !p.confirmed && (r.Wait > p.untested() || r.Attempt > 1 && p.agreeing <= 1) {
			hold = min(hold, testGap)
		}
	}
	if leads { // jitter keeps processes that were throttled together from probing together
		hold += rand.N(1 + min(hold/50, time.Second))
	}
	p.until = max(p.until, now+hold)
}

// disagrees reports whether r was told a wait so different from the last that the
// two calls were not refused for one reason.
func (p *pause) disagrees(r Refusal) bool {
	return p.refusals > 1 && r.Scope != Named && r.Learn && max(r.Wait, p.wait) > 2*min(r.Wait, p.wait)+longestUntested
}

// confirms reports whether r shows that a hold of this length is the whole lane's.
// The longer the hold and the more strays the lane has, the more calls must agree.
func (p *pause) confirms(r Refusal, hold time.Duration, t *Traffic) bool {
	switch {
	case r.Scope == Named, !r.Learn && r.Wait > 0:
		return true
	case p.agreeing < 2 || p.agreeing == 2 && r.Wait == 0, !r.probe && t.Flying > 0: // calls in flight may yet pass
		return false
	}
	// p.chance errs high, so that runs are not seen too soon. A third of it is nearer the truth.
	return math.Pow(p.chance/3, float64(p.agreeing-1))*float64(hold) <= float64(tolerableWaste)
}

// binds reports whether the pause, if it is confirmed, is so for the call.
func (p *pause) binds(call Call) bool { return p.caller == 0 || call.Identity().Caller == p.caller }

// untested returns the longest stated wait that holds the lane in full before it is confirmed.
func (p *pause) untested() time.Duration {
	switch {
	case p.wide:
		return time.Second
	case p.doubted:
		return longestUntested
	}
	return longestUntestedCold
}

// passed reports whether a call that has passed ends the pause.
func (p *pause) passed(now Instant, s Sending, call Call) (ended bool) {
	switch {
	case s.probe && s.at >= p.began:
		ended = !p.confirmed || now >= p.until || !p.binds(call)
	case !p.confirmed: // it was already in flight
		ended = !p.run && after(s.number, p.latest)
		if p.agreeing, p.doubted = 1, true; p.until > p.began+p.untested()+time.Second && p.statedUntil != 0 {
			p.until = now + testGap
		}
	}
	if ended {
		// A few refusals that asked for a long wait, during which a call passes, met no limit.
		p.run = p.run && (p.refusals >= 10 || s.at >= p.statedUntil-shortWait)
		p.until = min(max(p.until, p.statedUntil), max(s.at, p.began))
		p.on, p.length, p.statedUntil = false, p.until-p.began, 0
	}
	return ended
}

// sent reports whether a call that goes now is a probe.
func (p *pause) sent(now Instant) (probe bool) {
	if !p.on {
		return false
	}
	if p.probeUntil == 0 {
		p.patience = probePatience
	} else {
		p.patience /= 2 // throttles come back quickly, so the last probe has likely passed
	}
	p.probeUntil = now + p.patience
	return true
}

// outlasts reports whether refusals that go on for so long are past what the
// provider said, or past unstated if it said nothing.
func (p *pause) outlasts(length, unstated time.Duration) bool {
	if p.longest == 0 {
		return length > unstated
	}
	return length > 2*p.longest+2*longStall
}

func (p *pause) why() Why {
	if p.statedUntil != 0 {
		return Wait
	}
	return Backoff
}

// memory is how long a pause is remembered after it has ended.
func (p *pause) memory() time.Duration { return min(max(10*p.length, time.Minute), 30*time.Minute) }

// Probe takes in a pause that somebody else has drawn: nothing goes until its end,
// and then one call goes first. It reports whether s was not paused already.
func (s *State) Probe(now, until Instant) (began bool) {
	p := &s.pause
	if began = !s.Paused(now); began {
		p.begin(now, Refusal{Sending: Sending{number: s.traffic.sent}}, s.record.chance(0, 0, s.scatter.noise), s.traffic)
		p.explained, p.refusals, p.agreeing = true, 2, 1
	}
	if s.refusedAt, p.until = now, max(p.until, until); until > now {
		p.confirmed, p.statedUntil = true, p.until
	}
	return began
}

// Pause is a snapshot of a pause.
type Pause struct {
	Block               // until the next probe
	StatedUntil Instant // the end of the provider's wait, or zero
	Confirmed   bool    // it may refuse calls
}

// Pause returns the present pause, or the zero Pause.
func (s *State) Pause(now Instant) Pause {
	if p := &s.pause; s.Paused(now) {
		return Pause{Block{p.until, p.why()}, p.statedUntil, p.confirmed}
	}
	return Pause{}
}

// Paused reports whether calls wait for a probe to pass.
func (s *State) Paused(now Instant) bool { return s.pause.on && s.WasThrottled(now) }

// Risky reports whether the next call may well be refused, so that it should be
// one that has attempts to spare. lastTries says that the first in line has few.
func (s *State) Risky(now Instant, lastTries bool) bool {
	p := &s.pause
	return p.on && p.probeRefused || lastTries && (s.Paused(now) || s.findingLimit(now) && s.traffic.Accepted < leastBeforeStall)
}
