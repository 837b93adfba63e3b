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
	Second  bool
	Crowded bool
	Repeat  bool // the call had been refused before
	// Explained says that the cause is known, so the pace is not to blame.
	Explained bool
	// Learn is false to do no more than the provider asks.
	Learn bool
}

// Refused takes in a refusal, and reports whether it began a pause.
func (s *State) Refused(now Instant, r Refusal, call Call) (paused bool) {
	p, who := &s.pause, call.Identity()
	first := s.refusedAt == 0 || now-s.refusedAt > quietSpell
	p.on = s.Paused(now)
	s.refusedAt, r.Wait = now, Believed(r.Wait)

	// These say nothing about other calls.
	ownFault := r.Scope == Lane && s.suspects.blame(who, s.traffic)
	if r.Scope != Named && (!p.on && r.SentAt < s.decidedAt || ownFault && !(p.on && r.probe)) {
		return false
	}
	if r.Scope != Named && s.inFlight.explains() {
		s.decidedAt = now
		return false
	}

	chance, run := s.record.chance(0, 0, s.scatter.noise), false
	if r.sample {
		s.record.add(r.number)
		least := 2
		if r.Scope == Wider {
			least = lanesToWiden
		}
		chance, run = s.record.run(least, s.scatter.noise)
		if r.Learn && !r.Explained && (r.Scope != Wider || r.Wait <= shortWait) {
			s.scatter.add(now, r, &s.pace)
		}
	} else if r.Second && !p.on && r.Wait <= shortWait {
		s.scatter.retract()
	}
	if ownFault { // a probe, whose refusal tells nothing
		r.Repeat, r.Wait = true, min(r.Wait, p.wait)
	}

	if !p.on {
		if !run && r.Scope != Named && (!first || r.Scope == Wider) {
			return false
		}
		paused = true
		p.begin(now, r, chance, s.traffic)
	}
	p.run, p.explained = p.run || run, p.explained || r.Explained || !r.Learn
	if p.refused(now, r, who, s.traffic); p.run && r.probe && r.Learn && s.inFlight.suspect(s.traffic) {
		p.on = false
		s.decided(now, now)
	}
	return paused
}

// Limits are the configured limits on some traffic.
type Limits struct {
	Any       bool // some rule sets a rate
	Published float64
	Rate      float64 // the calls a second that the rules held it to; zero if they did not
}

// Passed is what a call that passed has led to.
type Passed struct {
	Resumed   bool
	Recovered bool    // from a long time in which the lane accepted nothing
	Pace      float64 // calls a second, if a new pace was set
}

// Passed takes in a call that was not refused, after [Traffic.Pass].
func (s *State) Passed(now Instant, sending Sending, sentAt Instant, call Call, limits func() Limits) (news Passed) {
	s.meters.passed(sentAt, call)
	s.inFlight.passed()
	s.patience.hopeless = false
	if len(s.suspects) > 0 {
		if s.suspects.clear(call.Identity()); now-s.refusedAt > quietSpell {
			s.suspects = nil
		}
	}
	p := &s.pause
	if p.on {
		if news.Resumed = p.passed(now, sending); !news.Resumed {
			return news
		}
		if p.run {
			return Passed{true, p.length > longStall, s.afterRun(now, sentAt, limits())}
		}
		if p.length > 0 && (p.refusals > 1 || !limits().Any) {
			s.easeIn(now)
		}
	}
	if s.scatter.pending != 0 && sentAt >= s.scatter.pending {
		news.Pace = s.afterScatter(now, sentAt, limits)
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
