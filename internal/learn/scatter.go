package learn

import (
	"cmp"
	"time"
)

// Refusals among calls that mostly pass may come from a limit that is slightly
// overrun, or be strays that no pace would avoid. This file gathers them, and
// experiment.go tells which they are.

const (
	// How many refusals beyond the noise change a pace, start one, and start one
	// against a configured rule, which is presumed right.
	excessToChange, excessToStart, excessToDoubt = 2.5, 4.5, 12

	// Strays are between these shares of the calls.
	leastNoise, mostNoise = 0.001, 0.17
	// So many calls in a row pass only where there are no strays to speak of.
	cleanRun = 150
	// A limit may round its wait up to this. If it asks for more, it passes no call meanwhile.
	shortWait = 2 * time.Second
)

// scatter is the refusals since they last were no more than noise.
type scatter struct {
	noise float64 // the share of calls that are refused at any pace

	excess      float64 // grows by 1 for each refusal, and shrinks with each call between them
	refused     int
	first, last uint32  // the numbers of the first and the last
	from        Instant // when the first was sent
	clean       int     // calls between the last and the one before

	pending Instant // when a refusal came; zero again once a later call has passed
}

func (c *scatter) restart(t *Traffic) { c.excess, c.last, c.pending = 0, t.sent, 0 }

// add takes in a refusal. Unless it counts, it only marks the time.
func (c *scatter) add(now Instant, r Refusal, counts bool) {
	if between := int32(r.number - c.last); between > 0 {
		c.clean, c.last = int(between), r.number
		c.excess -= min(3*max(c.noise, leastNoise), c.noise+0.1) * float64(between)
	}
	if c.excess <= 0 {
		c.excess, c.refused, c.from, c.first = 0, 0, r.SentAt, r.number
	}
	if c.pending = cmp.Or(c.pending, now); counts {
		c.excess, c.refused = c.excess+1, c.refused+1
	}
}

// retract takes back a refusal whose call has been refused again, and so may be to blame itself.
func (c *scatter) retract() { c.excess, c.refused = c.excess-1, max(1, c.refused-1) }

func (c *scatter) noisy() bool { return c.noise > leastNoise }

func (c *scatter) calls() float64 { return float64(int32(c.last - c.first)) }

// share returns the share of calls that were refused beyond the noise. A small sample counts for less.
func (c *scatter) share() float64 { return max(float64(c.refused-1)/(c.calls()+10)-c.noise, 0.01) }

// afterScatter runs when a call has passed that was sent after a refusal. It
// reports whether it has set a new pace.
func (s *State) afterScatter(now, sentAt Instant, resent bool, limits Limits) bool {
	c, p := &s.scatter, &s.pace
	refusedAt := c.pending
	c.pending = 0
	if !p.holds(refusedAt) {
		s.experiment.end()
		*p = p.easingOnly()
	}
	if s.stalls.add(c.clean, refusedAt, sentAt, resent) && !c.noisy() && s.mayBeLockedOut(limits) {
		return s.afterLockout(now, refusedAt, sentAt)
	}
	rate := p.rate(refusedAt)
	if p.basis == proved && c.clean >= cleanRun && c.excess > 0 && !c.noisy() && p.progress(refusedAt) > 0.3 {
		// The climb has found the limit again, so one refusal is enough.
		got := max(s.traffic.rateUntil(sentAt), 0.8*min(rate, p.high))
		s.setPace(now, sentAt, p.next(now, dip*min(got, rate), rate, 0, limits))
		return true
	}
	failed, overrun := s.overrunRate(refusedAt, limits)
	if !overrun {
		return false
	}
	if s.findingLimit(now) && p.basis >= met {
		s.experiment.end() // the pace is still coming down to a limit that runs have shown
	} else if s.experiment.failed(c, p.basis < met && limits.Any) {
		return s.undo(now)
	}
	next := p.next(now, dip*failed*(1-c.share())*s.experiment.deeper(), failed, 0, limits)
	if next.basis == guessed {
		next.credit = time.Minute // the rate was an average, and traffic may come in bursts
	}
	s.try(now, sentAt, next, c.share(), min(seconds(min(max(8/c.share(), 30), 3*cleanRun)/next.low), 40*time.Second))
	return true
}

// overrunRate returns the rate at which the calls went, if too many of them were refused.
func (s *State) overrunRate(refusedAt Instant, limits Limits) (rate float64, overrun bool) {
	c, p := &s.scatter, &s.pace
	pace, span := p.rate(refusedAt), refusedAt-c.from
	if s.experiment.inVain(c) {
		return pace, true
	}
	sending := c.calls() / span.Seconds()
	paced := p.basis > easing && pace < 1.5*sending && (limits.Held == 0 || pace < limits.Held)
	needed := excessToStart
	switch {
	case s.experiment.cuts == 0 && (p.basis < proved || !paced) && (limits.Any || s.wide) && c.share() < 0.2:
		needed = excessToDoubt
		if sending < 0.6*limits.Rate {
			return 0, false // the calls are too few to be overrunning anything near the rule
		}
	case paced && !c.noisy():
		needed = excessToChange
	}
	if c.excess <= needed || c.calls() < 10 {
		return 0, false
	}
	if paced {
		return pace, true
	}
	return min(sending, cmp.Or(limits.Held, sending)), span >= time.Second
}
