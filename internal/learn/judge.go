package learn

import "time"

// Scope says how a refusal bears on a State.
type Scope uint8

// The scopes.
const (
	// Lane is the calls that draw on the same budgets as the refused one.
	Lane Scope = iota
	// Named is a budget that the provider named in its refusal.
	Named
	// Wider is a budget or host that the call's lane shares with others. Only the
	// first refusal of a quiet lane is worth telling it.
	Wider
)

const (
	// A lane pauses for its first refusal in so long, which is cheap to check.
	quietSpell = 10 * time.Minute
	// Fewer would let a handful of greedy tenants delay all the others.
	lanesToWiden = 8
)

// Refusal is one throttled call.
type Refusal struct {
	Sending
	SentAt  Instant
	Wait    time.Duration // what the provider stated; zero if it did not
	Scope   Scope
	Attempt int  // from 1
	Crowded bool // other calls were waiting already
	// Explained says that an outage or a spent meter is the cause, and not the pace.
	Explained bool
	// Learn is false to do no more than the provider asks.
	Learn bool
}

// Refused takes in a refusal, and reports whether it began a pause.
func (s *State) Refused(now Instant, r Refusal, call Call) (paused bool) {
	p, who := &s.pause, call.Identity()
	first := s.refusedAt == 0 || now-s.refusedAt > quietSpell
	p.on = s.Paused(now)
	s.refusedAt, s.wide, r.Wait = now, r.Scope == Wider, Believed(r.Wait)
	// An outage or a spent meter explains one run. If refusals come back, the calls go too fast all the same.
	r.Explained = r.Explained && !s.findingLimit(now) && !s.pace.holds(now)

	ownFault := r.Scope == Lane && r.Learn && s.suspects.blame(who, s.traffic)
	switch {
	case r.Scope == Named: // the provider has said whom it concerns
	case !p.on && r.SentAt < s.decidedAt: // it went before the last decision
		return false
	case ownFault && (!p.on || !r.probe):
		return false
	case s.inFlight.explains():
		s.decidedAt = now
		return false
	}
	chance, run := s.weigh(now, r)
	if !p.on {
		// With no learning no pace will follow, so pauses are the only brake.
		if paused = run || r.Scope == Named || !r.Learn || first && r.Scope == Lane; !paused {
			return false
		}
		p.begin(now, r, chance, s.traffic)
	}
	if ownFault { // a probe, whose refusal neither confirms the pause nor ends it
		r.Attempt, r.Wait = max(r.Attempt, 2), min(r.Wait, p.wait)
	}
	p.run, p.explained = p.run || run, p.explained || r.Explained || !r.Learn
	p.refused(now, r, who, s.traffic)
	if p.run && r.probe && r.Learn && s.inFlight.suspect(s.traffic) {
		p.on = false // the cap takes its place
		s.decided(now, now)
	}
	return paused
}

// weigh adds a refusal to the evidence. It returns how likely a call is to be
// refused for a reason of its own, and whether this one completes a run.
func (s *State) weigh(now Instant, r Refusal) (chance float64, run bool) {
	if !r.sample {
		if r.Attempt == 2 && !s.pause.on && r.Wait <= shortWait {
			s.scatter.retract()
		}
		return s.record.chance(0, 0, s.scatter.noise), false
	}
	if r.Learn && !r.Explained && (!s.wide || r.Wait <= shortWait) {
		s.observe(now, r.number)
		s.scatter.add(now, r, s.mayBeLimit(now, r.Wait))
		s.stalls.waitUntil = now + r.Wait
	}
	least := 2 // refusals in a run
	if s.wide {
		least = lanesToWiden
	}
	s.record.add(r.number)
	return s.record.run(least, s.scatter.noise)
}

// mayBeLimit reports whether a refusal that stated this wait can come from a limit
// that is passing other calls. A long wait can only where runs have stated one like it.
func (s *State) mayBeLimit(now Instant, wait time.Duration) bool {
	return wait <= shortWait || wait <= 2*s.limitWait && (s.pace.basis == proved || s.findingLimit(now))
}

// Pass is one call that was not refused.
type Pass struct {
	Sending
	SentAt  Instant
	Attempt int // from 1
}

// Passed is what a Pass has led to.
type Passed struct {
	Resumed   bool
	Recovered bool // from a long time in which the lane accepted nothing
	Paced     bool // a new pace was set
}

// Passed takes in a call that was not refused, after [Traffic.Pass].
func (s *State) Passed(now Instant, pass Pass, call Call, limits func() Limits) (news Passed) {
	sending, sentAt := pass.Sending, pass.SentAt
	s.meters.passed(sentAt, call)
	s.inFlight.passed()
	s.ramp.passes++
	s.patience.hopeless = false
	if sending.late { // so the call was not to blame
		s.room.nextTry = 0
		// An experiment must be left to fail, or strays would cut the pace again and again.
		if s.experiment.cuts == 0 && !s.scatter.noisy() && s.record.chance(0, 0, 0) > mostNoise {
			s.limitAt = now
		}
	}
	if len(s.suspects) > 0 {
		s.suspects.clear(call.Identity())
		if now-s.refusedAt > quietSpell {
			s.suspects = nil
		}
	}
	if p := &s.pause; p.on {
		if news.Resumed = p.passed(now, sending, call); !news.Resumed {
			return news
		}
		if p.run {
			return Passed{Resumed: true, Recovered: p.length > longStall, Paced: s.afterRun(now, sentAt, limits())}
		}
		if p.length > 0 && (p.refusals > 1 || !limits().Any) {
			s.easeIn(now)
		}
	}
	if s.scatter.pending != 0 && sentAt >= s.scatter.pending {
		news.Paced = s.afterScatter(now, sentAt, pass.Attempt > 1, limits())
	}
	return news
}

// decided starts the evidence afresh, from a call that was sent at sentAt.
func (s *State) decided(now, sentAt Instant) {
	s.decidedAt = now
	s.record.restart(s.traffic)
	s.scatter.restart(s.traffic)
	s.traffic.Accepted, s.traffic.Since = 1, sentAt
}
