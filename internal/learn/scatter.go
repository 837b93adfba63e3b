package learn

import (
	"cmp"
	"time"
)

// scatter deals with refusals among calls that mostly pass. They may come from a
// limit that is slightly overrun, or be strays that no pace would avoid. Slowing
// down is the experiment that tells: if they go on after two cuts, both are
// undone, and their share is taken for noise.
type scatter struct {
	noise  float64 // the share of calls that are refused at any pace
	wide   bool
	undone int // experiments that have shown so

	// The cluster is the refusals since they last were no more than noise.
	excess      float64 // grows by 1 for each, and shrinks with each call between them
	refused     int
	first, last uint32  // the numbers of its first and last call
	from        Instant // when the first was sent
	clean       int     // calls between the last refusal and the one before

	// Until a later call passes: when a refusal came, and the end of its wait if that is long.
	pending, longUntil Instant
	resumed            Instant // when the call was sent that passed after the refusal before
	cleanBefore        int
	stalled            bool // the lane had sat out a long wait until then

	// The experiment holds the pace level for long enough to expect several refusals.
	cuts       int
	worked     bool   // none came
	began      uint32 // the number of the last call before the latest cut
	share      float64
	vain       int // refusals since
	paceBefore pace
}

const (
	// How many more refusals than noise start a pace, and change one.
	excessToStart, excessToChange = 4.5, 2.5
	excessToDoubt                 = 12
	leastNoise, mostNoise         = 0.001, 0.17
	// So many calls in a row pass only where there are no strays to speak of.
	cleanRun = 150
	// A limit may round its wait up to this. If it asks for more, it passes no call meanwhile.
	shortWait = 2 * time.Second
	// A lane that sends nothing for so long may have been locked out.
	longStall = 5 * time.Second
)

func (c *scatter) restart(t *Traffic) { c.excess, c.last, c.pending = 0, t.sent, 0 }

// add takes in a refusal. proved says that runs have shown a limit.
func (c *scatter) add(now Instant, r Refusal, p *pace) {
	proved := p.proved
	c.wide = r.Scope == Wider
	if c.vain++; c.cuts > 0 && now > p.start { // the pace has begun to climb, and the experiment is over
		calls := float64(max(1, int32(r.number-c.began)))
		if c.cuts, c.worked = 0, c.vain == 1 && calls*c.share >= 3; c.worked && c.noise*calls > 3 {
			c.noise, c.undone = 0, 0
		} else if c.vain > 2 {
			c.noise = max(c.noise, min(float64(c.vain-1)/calls, mostNoise))
		}
	}
	if r.Wait > shortWait && !proved {
		c.pending, c.longUntil = now, now+r.Wait
		c.clean, c.last = int(int32(r.number-c.last)), r.number
		c.excess -= 3 * max(c.noise, leastNoise) * float64(max(0, c.clean))
		return
	}
	if between := int32(r.number - c.last); between > 0 {
		c.clean, c.last = int(between), r.number
		c.excess -= min(3*max(c.noise, leastNoise), c.noise+0.15) * float64(between)
	}
	if c.excess <= 0 {
		c.excess, c.refused, c.from, c.first = 0, 0, r.SentAt, r.number
	}
	c.noise -= c.noise / float64(int(40)<<min(c.undone, 5)) // so that it is tested again, ever more seldom
	c.excess, c.refused, c.pending = c.excess+1, c.refused+1, cmp.Or(c.pending, now)
}

// retract takes back a refusal whose call has been refused again, and so may be to blame itself.
func (c *scatter) retract() { c.excess, c.refused = c.excess-1, max(1, c.refused-1) }

// afterScatter runs when a call has passed that was sent after a refusal. It
// returns the new pace, if it sets one.
func (s *State) afterScatter(now, sentAt Instant, limits func() Limits) float64 {
	c, p, t := &s.scatter, &s.pace, s.traffic
	refusedAt, resumed, stalledBefore := c.pending, c.resumed, c.stalled
	stall, cleanBefore := sentAt-refusedAt, c.cleanBefore
	c.cleanBefore = c.clean
	c.stalled = !c.wide && stall >= longStall && sentAt >= c.longUntil && c.clean >= 30 && c.noise <= leastNoise
	c.pending, c.longUntil, c.resumed = 0, 0, sentAt
	paced, failed := p.learned && p.active(refusedAt), p.rate(refusedAt)
	if !paced {
		c.cuts, c.worked, failed = 0, false, 0
	}

	got := float64(t.Accepted) / (sentAt - t.Since).Seconds()
	calls := float64(int32(c.last - c.first))
	share := max(float64(c.refused-1)/(calls+10)-c.noise, 0.01)
	locked := false
	switch {
	case c.stalled && paced && p.lockout > 0 && c.clean >= max(cleanRun, 2*cleanBefore*min(1, c.cuts)): // slowing down has put it off
		c.cuts, s.pause.longest, p.byRun, s.ruled = 0, p.lockout, true, false
		next := s.bracket(now, got, failed, refusedAt, stall, paced)
		next.lockout = p.lockout
		s.setPace(now, sentAt, next)
		return p.low
	// A limit that locks out is met after the same number of calls each time.
	case c.stalled && (paced && p.lockout > 0 || stalledBefore && (!limits().Any || 30*max(c.clean-cleanBefore, cleanBefore-c.clean) <= c.clean)):
		if share, locked = 1/float64(c.clean), true; !paced {
			failed, got = float64(c.clean)/max(refusedAt-resumed, time.Millisecond).Seconds(), float64(c.clean)/(sentAt-resumed).Seconds()
		}
	case paced && (p.proved || c.worked) && c.clean >= cleanRun && c.excess > 0 && c.noise <= leastNoise && p.progress(refusedAt) > 0.3: // the climb has found the limit again
		s.setPace(now, sentAt, s.bracket(now, max(got, 0.8*min(failed, p.high)), failed, refusedAt, 0, paced))
		return p.low
	// A rule is presumed right until there is much against it.
	case c.cuts == 0 && !p.proved && (limits().Published > 0 || c.wide) && !(share >= 0.2 && c.excess > excessToStart) &&
		(c.excess < excessToDoubt || calls < 0.6*limits().Published*(refusedAt-c.from).Seconds()):
		return 0
	case c.cuts > 0 && c.vain >= 3 && c.noise <= leastNoise && c.last-c.began >= 10:
		got = failed * (1 - share)
	case calls < 10 || c.excess <= excessToChange || c.noise > leastNoise && c.excess <= excessToStart:
		return 0
	case paced && (limits().Rate == 0 || failed < limits().Rate) && failed < 1.5*calls/(refusedAt-c.from).Seconds():
		got = min(max(got, 0.95*failed*(1-share)), failed*(1-share))
	case c.excess > excessToStart && refusedAt-c.from >= time.Second:
		failed = calls / (refusedAt - c.from).Seconds()
		got = failed * (1 - share)
	default:
		return 0
	}

	if share > 2*mostNoise && !locked { // too many for strays
		c.cuts = min(c.cuts, 1)
	} else if noise := float64(c.vain) / float64(max(1, int32(c.last-c.began))); c.cuts >= 3 || c.cuts == 2 && (noise <= mostNoise || locked) ||
		c.cuts == 1 && noise <= mostNoise && c.share <= mostNoise && !locked && limits().Published > 0 && !p.proved && !c.paceBefore.byRun {
		c.noise, c.cuts, c.undone = min(max(c.noise, (noise+c.share)/2), 2*mostNoise), 0, c.undone+1
		s.pace = c.paceBefore.resumed(now, 0)
		c.restart(t)
		return 0
	}
	if c.cuts++; c.cuts == 1 {
		c.paceBefore = *p
	} else {
		got *= 0.93
	}
	c.began, c.vain, c.share = t.sent, 0, share
	next := s.bracket(now, got, failed, refusedAt, 0, paced)
	level := min(min(max(8/share, 30), 3*cleanRun)/next.low, 40)
	if locked {
		next.low, next.high = dip*got, min(failed, 2*got)
		next.climb, next.beyond, level, next.lockout = 5*stall.Seconds(), stall.Seconds(), float64(c.clean)/next.low, stall
	} else if !next.proved {
		next.credit = time.Minute
	}
	next.start += seconds(level)
	s.setPace(now, sentAt, next)
	return p.low
}
