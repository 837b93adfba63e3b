// Package pause decides when throttles stop a lane, and which calls that binds.
//
// A throttle concerns its own call until others show that it concerns more. A lane
// pauses for its first in a while and for a long wait that comes twice, which are cheap
// to check, and for a run (record.go), leaving
// out calls that fail by themselves (suspects.go). One call at a time then
// probes, until one passes. A long wait binds a call only once enough calls like it
// have been refused (likeness.go), and a bound call that cannot wait may go as a probe.
//
// Time is an argument, and nothing here locks or waits.
package pause

import (
	"time"

	"github.com/throttle/throttle/budget"
)

// Instant is a moment, as the time since the Unix epoch.
type Instant = budget.Instant

const (
	// quietSpell is how long a throttle, or a lesson about throttles, is recent.
	quietSpell = 10 * time.Minute
	// rounding is how much a provider may add to a wait by rounding it up.
	rounding = 2 * time.Second
	// shortestStated is the least wait that Retry-After can ask for.
	shortestStated = time.Second
	// A run has so many refusals at least: in a lane, and on a budget that lanes
	// share, where fewer would let a handful of greedy tenants delay all the others.
	leastRun, leastWideRun = 2, 8
	// Once a call has passed long before the end of a stated wait, so many long
	// waits in a row are taken to concern only their own calls.
	mostExcused = 20
	// A lane that has had so many calls accepted is known to work.
	passesToWork = 3
	// A pause is remembered for so many times its length, within these bounds.
	memoryFactor, shortestMemory, longestMemory = 10, time.Minute, 30 * time.Minute
)

// Identity tells calls apart, by hashes.
type Identity struct {
	Caller uint64 // the host, and the tenant or the credentials
	Route  uint64 // the caller, the method, and the path without its IDs
	Target uint64 // the caller, the method and the URL
	// Body is of the start of the body, and Words of the same without its IDs
	// and numbers. Both are zero if it has not been read.
	Body, Words uint64
}

// Call is a call that waits, or is in flight.
type Call interface {
	// Identity takes some work the first time, so it is asked for only when needed.
	Identity() Identity
	// Deadline returns when the call must stop waiting.
	Deadline() Instant
	// HasDeadline reports whether the call waits under a context's deadline.
	HasDeadline() bool
	// ToldUntil returns the end of the wait that was stated to this very call, or zero.
	ToldUntil() Instant
}

// Sending is one attempt, as it was when it went.
type Sending struct {
	At     Instant
	Number uint32 // in the order of sending
	Probe  bool   // it went to see whether a pause was over
	Sample bool   // its fate is evidence about other calls
}

// Refusal is one throttled attempt.
type Refusal struct {
	Sending
	Wait   time.Duration // what the provider stated; zero if it did not
	Repeat bool          // the call has been refused before
	Passes uint32        // how many calls the lane has had accepted
	Noise  float64       // the share of calls that are refused at any pace

	Crowded   bool // other calls were waiting already
	Explained bool // the pace is not to blame
	Wide      bool // the budget is shared by lanes that pause by themselves
	Certain   bool // it needs no test: a verdict names the budget, or nothing is to be learned
}

// Lane is the pause of one lane or budget, and the evidence for the next. The zero Lane holds nothing.
type Lane struct {
	spell *spell // nil unless it is paused

	record   record
	suspects suspects

	refusedAt   Instant // the latest refusal
	passes      uint32  // the lane's count then
	forgetAt    Instant // when that, and the pause that it brought, are no longer recent
	narrowUntil Instant // see mostExcused
	excused     int
}

// Paused reports whether calls wait for a probe to pass. A pause that nobody comes to probe lapses.
func (l *Lane) Paused(now Instant) bool { return l.spell != nil && now < l.forgetAt }

// WasThrottled reports whether the lane is paused, or has lately seen a refusal.
func (l *Lane) WasThrottled(now Instant) bool { return now < l.forgetAt }

// Verdict is what a Refusal has led to.
type Verdict uint8

// The verdicts.
const (
	Excused Verdict = iota // the call itself is to blame
	Noted                  // it is evidence about the lane
	Began                  // and a pause has begun
)

// Refused takes in a refusal.
func (l *Lane) Refused(now Instant, r Refusal, call Call) Verdict {
	if !l.Paused(now) {
		l.spell = nil
	}
	first := l.refusedAt == 0 || now-l.refusedAt > quietSpell
	// Two callers that each sit out a lock-out by themselves would keep starting it again.
	longAgain := r.Wait > LongestUntested && r.Passes == l.passes
	l.passes = r.Passes
	l.Remember(now)
	who := call.Identity()
	ownFault := !r.Certain && !r.Wide && l.suspects.blame(who, r.Passes)
	if l.spell == nil && l.excusesLongWait(now, r, call) {
		return Excused
	}
	if ownFault && (l.spell == nil || !r.Probe) {
		return Excused
	}

	verdict, run := Noted, l.completesRun(r)
	if l.spell == nil {
		worthChecking := (first || longAgain) && !r.Wide
		if !run && !r.Certain && !worthChecking {
			return Noted
		}
		verdict, l.spell = Began, newSpell(now, r.Number, r.Passes)
		l.spell.wide = r.Wide
		l.spell.cold = r.Passes < passesToWork && !r.Crowded && !r.Wide
	}
	if ownFault { // a probe, whose refusal neither lengthens the pause nor ends it
		r.Repeat, r.Wait = true, min(r.Wait, l.spell.wait)
	}
	l.spell.run = l.spell.run || run
	l.spell.explained = l.spell.explained || r.Explained
	l.spell.refused(now, r, who)
	l.forgetAt = max(l.forgetAt, l.spell.until+shortestMemory)
	return verdict
}

// Remember notes that there has been a refusal, without weighing it.
func (l *Lane) Remember(now Instant) {
	l.refusedAt = now
	l.forgetAt = max(l.forgetAt, now+shortestMemory)
}

// excusesLongWait reports whether a wait that would refuse calls is taken to concern only this one.
func (l *Lane) excusesLongWait(now Instant, r Refusal, call Call) bool {
	if r.Certain || now >= l.narrowUntil || l.excused >= mostExcused {
		return false
	}
	if r.Wait <= rounding || now+r.Wait <= call.Deadline() {
		return false
	}
	l.excused++
	return true
}

func (l *Lane) completesRun(r Refusal) bool {
	if !r.Sample {
		return false
	}
	l.record.add(r.Number)
	if r.Wide {
		return l.record.hasRun(leastWideRun, r.Noise)
	}
	return l.record.hasRun(leastRun, r.Noise)
}

// Sent reports whether a call that goes now is a probe.
func (l *Lane) Sent(now Instant, call Call) (probe bool) {
	if !l.Paused(now) {
		l.spell = nil
		return false
	}
	l.spell.sent(now, call)
	return true
}

// ProbeLanded lets the next probe go, however this one ended.
func (l *Lane) ProbeLanded() {
	if l.spell != nil {
		l.spell.probeUntil = 0
	}
}

// ProbeWithdrawn says that a probe was never sent, so its turn is still to be had.
func (l *Lane) ProbeWithdrawn(s Sending, call Call) {
	if l.spell != nil {
		l.spell.trials.withdrawn(s.At, call.Identity())
	}
}

// Passed takes in a call that was not refused, and reports whether it has ended a pause.
func (l *Lane) Passed(now Instant, s Sending, call Call) (e Ending, ended bool) {
	if l.excused > 0 && s.At >= l.refusedAt-rounding {
		l.excused, l.narrowUntil = 0, now+quietSpell
	}
	if len(l.suspects) > 0 {
		l.suspects.acquit(call.Identity())
		if now-l.refusedAt > quietSpell {
			l.suspects = nil
		}
	}
	if l.spell == nil || !l.spell.passed(now, s) {
		return Ending{}, false
	}
	e = l.spell.ending(s.At)
	if e.early && l.spell.trials.likeness(call.Identity()) > sameRoute { // the wait was for other calls, and no limit of the lane's
		e.Run, e.Explained = false, true
	}
	if e.early && !e.Run {
		l.excused, l.narrowUntil = 0, now+quietSpell
	}
	l.spell = nil
	l.forgetAt = now + min(max(memoryFactor*e.Length, shortestMemory), longestMemory)
	return e, true
}

// Restart forgets the refusals of calls up to the given number, once they have been acted on.
func (l *Lane) Restart(number uint32) { l.record = record{newest: number} }

// End ends the pause, because its cause has been found elsewhere.
func (l *Lane) End() { l.spell = nil }

// RefusedShare returns about what share of the calls have been refused since the last Restart.
func (l *Lane) RefusedShare() float64 { return l.record.chance(0, 0, 0) }
