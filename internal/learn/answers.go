package learn

import (
	"time"

	"github.com/throttle/throttle/internal/learn/pace"
	"github.com/throttle/throttle/internal/learn/pause"
	"github.com/throttle/throttle/internal/learn/retry"
)

const (
	// For so long after a sign of a limit, a call that was refused is as likely to pass as any other.
	limitSign = time.Minute
	// A limit that is passing other calls may round its wait up to this.
	shortWait = 2 * time.Second
)

// Scope says how a throttle bears on a State.
type Scope uint8

// The scopes.
const (
	// Lane is the calls that draw on the same budgets as the refused one.
	Lane Scope = iota
	// Named is a budget that the provider named in its throttle.
	Named
	// Wider is a budget or host that the call's lane shares with others. Only the
	// first throttle of a quiet lane is worth telling it.
	Wider
)

// Answer is an attempt that has been answered.
type Answer struct {
	Sending
	Attempt int // from 1
}

// Refusal is an attempt that was throttled.
type Refusal struct {
	Answer
	Wait  time.Duration // what the provider stated; zero if it did not
	Scope Scope
	// Crowded says that other calls were waiting already.
	Crowded bool
	// Explained says that an outage or a spent meter is the cause, and not the pace.
	Explained bool
	// Learn is false to do no more than the provider asks.
	Learn bool
}

func (s *State) sent(now Instant, call Call) (probe bool) {
	s.gap.Sent(now)
	s.pacer.Sent(now)
	s.room.Sent(now)
	s.meters.Sent(now, call)
	return s.pause.Sent(now, call)
}

// Asked counts a new call that has to wait.
func (s *State) Asked() { s.pacer.Asked() }

// Landed records that a call is no longer in flight, however it ended.
func (s *State) Landed(sending Sending, call Call) {
	s.meters.Landed(call, s.traffic.Flying == 0)
	if sending.Probe {
		s.pause.ProbeLanded()
	}
}

// ProbeWithdrawn records that a probe was not sent after all, as when a store has turned it away.
func (s *State) ProbeWithdrawn(sending Sending, call Call) { s.pause.ProbeWithdrawn(sending, call) }

// Refused takes in a throttle, and reports whether it began a pause.
func (s *State) Refused(now Instant, r Refusal, call Call) (paused bool) {
	s.wide, r.Wait = r.Scope == Wider, retry.Believed(r.Wait)
	s.pacer.JudgeStand(now)
	if r.Scope != Named && s.isAccountedFor(now, r) {
		s.pause.Remember(now)
		return false
	}
	// An outage or a spent meter explains one run. If throttles come back, the calls go too fast all the same.
	explained := r.Explained && !s.findingLimit(now) && s.pacer.Idle(now)

	verdict := s.pause.Refused(now, pause.Refusal{
		Sending: r.Sending, Wait: r.Wait, Repeat: r.Attempt > 1, Passes: s.traffic.passed, Noise: s.pacer.Noise(),
		Crowded: r.Crowded, Wide: s.wide, Certain: r.Scope == Named || !r.Learn, Explained: explained || !r.Learn,
	}, call)
	if verdict == pause.Excused {
		s.pacer.Wasted()
		return false
	}
	// A long wait in one lane of many says nothing about the pace of them all.
	aboutPace := !s.wide || r.Wait <= shortWait || s.Paused(now)
	if r.Learn && aboutPace {
		s.pacer.Start(s.traffic.Since, int(s.traffic.Accepted))
		s.pacer.Refused(now, r.At, r.Sample && !explained)
	}
	mayBeCap := r.Learn && r.Probe && s.Pause(now).Run
	if mayBeCap && s.cap.ProbeRefused(int(s.traffic.Flying)) {
		s.pause.End()
		s.decided(now, now)
	}
	return verdict == pause.Began
}

// isAccountedFor reports whether a throttle is no news: its call went before the last
// decision, other clients are to blame, or it was one more than a known cap allows.
func (s *State) isAccountedFor(now Instant, r Refusal) bool {
	if r.At < s.decidedAt || s.pacer.HoldsGround(now, r.Wait) {
		return !s.Paused(now)
	}
	if !s.cap.Explains() {
		return false
	}
	s.decidedAt = now
	return true
}

// News is what a call that passed has led to.
type News struct {
	Resumed bool // a pause is over
	// Recovered says that it was a long one, in which the lane accepted nothing.
	Recovered bool
	Paced     bool // a new pace was set
}

// Passed takes in a call that was not refused, after [Traffic.Pass]. limits is called only after throttles.
func (s *State) Passed(now Instant, a Answer, call Call, limits func() pace.Limits) (news News) {
	s.meters.Passed(a.At, call)
	s.cap.Passed()
	s.ramp.Passed()
	s.patience.Passed()
	if a.Attempt > 2 {
		s.passedLate(now, a)
	}
	endsStall := s.pacer.Passed(a.At)
	e, resumed := s.pause.Passed(now, a.Sending, call)
	if !resumed && (!endsStall || s.Paused(now)) {
		return News{}
	}

	news = News{Resumed: resumed, Recovered: e.Run && e.Length > pace.LongStall}
	rules := limits()
	if e.Run {
		s.pacer.Stalled(e.Began)
	}
	if e.Run && !e.Outage {
		s.limitAt = now
	}
	if e.Run || endsStall {
		news.Paced = s.pacer.Resume(now, a.At, pace.Stall{
			Run: e.Run, Shared: !s.wide && (a.Attempt > 1 || e.Agreed), Explained: e.Explained,
			Outage: e.Outage || resumed && !e.Stated && rules.Any, Wide: s.wide, Limits: rules,
		})
	}
	if e.Length > 0 && (!e.Lone || !rules.Any) { // after one stray, a rule is enough
		s.pacer.EaseIn(now, s.traffic.rateUntil(e.Began+e.Length))
	}
	if e.Run || news.Paced {
		s.decided(now, a.At)
	}
	return news
}

// passedLate takes in a call that had been refused twice or more, and so was not to blame.
func (s *State) passedLate(now Instant, a Answer) {
	s.room.Helped()
	if !a.Sample {
		s.pacer.Cleared(a.At, a.Attempt-2) // its first throttle has been counted
	}
	if s.pacer.Noise() == 0 && s.pause.RefusedShare() > pace.MostStrays {
		s.limitAt = now
	}
}

// decided starts the evidence afresh, from a call that was sent at sentAt.
func (s *State) decided(now, sentAt Instant) {
	s.decidedAt = now
	s.pause.Restart(s.traffic.sent)
	s.traffic.Accepted, s.traffic.Since = 1, sentAt
}

func (s *State) findingLimit(now Instant) bool { return s.limitAt != 0 && now-s.limitAt < limitSign }

// Rest returns how long a throttled call should wait by itself, which is never less
// than was stated, or false if another attempt is not worth making.
func (s *State) Rest(now Instant, t retry.Throttle) (wait time.Duration, worthIt bool) {
	return s.patience.Rest(now, t, s.asLane(now))
}

// MakeRoom takes in a call that will be sent again at the given time.
func (s *State) MakeRoom(now, attemptAt Instant, t retry.Throttle) {
	s.room.Make(now, attemptAt, t, s.asLane(now))
}

// KeepOrder holds every call until a throttled one is back at the head of a lane that keeps its order.
func (s *State) KeepOrder(until Instant) { s.room.KeepOrder(until) }

func (s *State) asLane(now Instant) (lane retry.Lane) {
	p := s.Pause(now)
	switch {
	case s.traffic.passed > 0:
		lane.Limited = p.Run || s.findingLimit(now) || s.pacer.Strained()
	case p.Agreed:
		lane.BarrenSince, lane.Outlasted = p.Began, p.Outlasted
	}
	return lane
}
