package learn

import "time"

// An experiment cuts the pace, and holds it level for long enough to expect several
// refusals. If they come all the same, it cuts deeper. If that does not help
// either, the cuts are undone, and the refusals are taken for noise.
type experiment struct {
	cuts    int     // zero if none is under way
	before  pace    // the first cut
	share   float64 // of the calls that were refused before the latest cut
	began   uint32  // the number of the last call before it
	refused int     // since

	strays     int     // refusals in earlier level stretches that settled nothing,
	levelCalls float64 // and the calls in them
	undone     int     // experiments that have failed
}

const mostCuts = 3

func (e *experiment) end() { e.cuts = 0 }

// try cuts the pace, and holds it level for a time.
func (s *State) try(now, sentAt Instant, next pace, share float64, level time.Duration) {
	e := &s.experiment
	if e.cuts++; e.cuts == 1 {
		e.before = s.pace
	}
	e.share, e.began, e.refused = share, s.traffic.sent, 0
	next.start += level
	s.setPace(now, sentAt, next)
}

// observe takes in a refusal. The first that comes after the level stretch ends the experiment.
func (s *State) observe(now Instant, number uint32) {
	e, c := &s.experiment, &s.scatter
	c.noise -= c.noise / float64(int(40)<<min(e.undone, 5)) // it fades, so that it is tested again, but ever more seldom
	if e.cuts == 0 || now <= s.pace.start {
		e.refused++
		return
	}
	calls := e.calls(number)
	e.end()
	switch {
	case e.refused == 0 && calls*e.share >= 3: // several were due, and none came
		s.pace.basis = proved
		if calls*c.noise > 3 {
			c.noise, e.undone = 0, 0
		}
		e.strays, e.levelCalls = 0, 0
	default: // a slow lane needs several level stretches to show its noise
		if e.strays, e.levelCalls = e.strays+e.refused, e.levelCalls+calls; e.strays >= 3 {
			c.noise = max(c.noise, min(float64(e.strays)/e.levelCalls, mostNoise))
			e.strays, e.levelCalls = 0, 0
		}
	}
}

// calls counts those from the latest cut up to the given number.
func (e *experiment) calls(until uint32) float64 { return float64(max(1, int32(until-e.began))) }

// inVain reports whether the latest cut has not stopped the refusals.
func (e *experiment) inVain(c *scatter) bool {
	return e.cuts > 0 && e.refused >= 4-min(e.cuts, 2) && !c.noisy() && e.calls(c.last) >= 10
}

// failed reports whether refusals that go on are more likely strays than a limit
// further down. Against a rule that nothing else has put in doubt, one cut tells.
func (e *experiment) failed(c *scatter, ruleStands bool) bool {
	share := float64(e.refused) / e.calls(c.last)
	if c.share() > 2*mostNoise || e.cuts >= mostCuts && share > 1.5*mostNoise { // too many for strays
		e.cuts = min(e.cuts, 1)
		return false
	}
	return e.cuts >= mostCuts || share <= mostNoise && (e.cuts == 2 || e.cuts == 1 && ruleStands && e.share <= mostNoise)
}

// deeper returns how much further than the refusals suggest the next cut should go.
func (e *experiment) deeper() float64 {
	if e.cuts > 0 {
		return 0.93
	}
	return 1
}

// undo ends an experiment that has failed. It sets no new pace, and reports so.
func (s *State) undo(now Instant) bool {
	e, c := &s.experiment, &s.scatter
	c.noise = min(max(c.noise, (float64(e.refused)/e.calls(c.last)+e.share)/2), mostNoise)
	e.cuts, e.undone = 0, e.undone+1
	s.pace = e.before.resumed(now, 0)
	c.restart(s.traffic)
	return false
}
