package learn

import "time"

// A lone caller never draws a run: after one refusal it sends nothing more. If the
// provider locks clients out, that refusal is costly all the same, and shows only
// as a stall that comes again and again.

const (
	longStall = 5 * time.Second
	// A stall after fewer calls is no sign of a limit.
	leastBeforeStall = 30
)

// stalls remembers what happened around the last two refusals.
type stalls struct {
	waitUntil    Instant // the end of the wait that the last was told
	resumed      Instant // when the call was sent that passed after it
	last, before stall
}

// A stall is a stretch of calls that passed, and the silence after the refusal that ended it.
type stall struct {
	calls         int
	sending, idle time.Duration // idle is zero if there was no stall
}

// add takes in the first pass after a refusal, and reports whether the lane had stalled.
// A lock-out ends for the refused call too, so one that never passed was itself to blame.
func (s *stalls) add(calls int, refusedAt, sentAt Instant, resent bool) bool {
	s.before, s.last = s.last, stall{calls: calls, sending: max(refusedAt-s.resumed, time.Millisecond)}
	if s.resumed = sentAt; resent && sentAt >= max(refusedAt+longStall, s.waitUntil) && calls >= leastBeforeStall {
		s.last.idle = sentAt - refusedAt
	}
	return s.last.idle > 0
}

// mayBeLockedOut reports whether the latest stall is one of a series. To put a rule
// in doubt they must be regular: a limit is met after the same number of calls each time.
func (s *State) mayBeLockedOut(limits Limits) bool {
	last, before := s.stalls.last, s.stalls.before
	regular := 30*max(last.calls-before.calls, before.calls-last.calls) <= last.calls
	measured := before.sending > 0 // nothing says when the calls before the first stall began
	return !s.wide && measured && (s.pace.lockout > 0 || before.idle > 0 && (!limits.Any || regular))
}

// afterLockout acts on such a stall, and reports whether it has set a new pace.
func (s *State) afterLockout(now, refusedAt, sentAt Instant) bool {
	p, last := &s.pace, s.stalls.last
	got := float64(last.calls) / (last.sending + last.idle).Seconds()
	failed := float64(last.calls) / last.sending.Seconds()
	switch cuts := s.experiment.cuts; {
	case p.lockout > 0 && last.calls >= max(cleanRun, 2*s.stalls.before.calls*min(1, cuts)): // slowing down has put it off
		s.experiment.end()
		p.basis, failed = max(p.basis, met), p.rate(refusedAt)
		next := p.next(now, s.safeRate(got, failed, refusedAt, last.idle), failed, last.idle, Limits{})
		next.lockout = last.idle
		s.setPace(now, sentAt, next)
	case p.lockout > 0 && p.basis == guessed && last.calls <= s.stalls.before.calls: // it has not, so these are strays
		s.experiment.end()
		s.pace, s.stalls.last = pace{}, stall{}
		return false
	case cuts >= 2:
		return s.undo(now)
	default:
		low := dip * got * s.experiment.deeper()
		next := pace{
			basis: guessed, low: low, high: min(failed, 2*got), climb: 5 * last.idle.Seconds(), beyond: last.idle.Seconds(),
			start: now, since: now, lockout: last.idle,
		}
		s.try(now, sentAt, next, 1/float64(last.calls), seconds(float64(last.calls)/low))
	}
	return true
}
