package link

import (
	"iter"
	"slices"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/store"
)

// Nothing announces a slot that another replica frees, so it is asked for at
// intervals that grow between these.
const minSlotPoll, maxSlotPoll = 5 * time.Millisecond, 100 * time.Millisecond

// placeRenewal is how long a place in the store's line is relied on.
const placeRenewal = store.PlaceLease - time.Second

// leastPatience is how long a claim may take, however near its call's deadline is.
const leastPatience = 25 * time.Millisecond

// Claimant is a call that waits for the store. Unless it is cancelled, it hears
// either Granted or Withdrawn.
type Claimant interface {
	Granted(now budget.Instant)
	// Withdrawn says that the call was not granted, and holds nothing in the store.
	Withdrawn(why Setback, now budget.Instant)
}

// Setback says why a claim was not granted. The zero Setback means to try again.
type Setback struct {
	Err  error // if set, trying again will not help
	Late bool  // the call's deadline came before the store's answer

	Stake  int            // the index of the one that held the call up
	Paused bool           // its budget is paused, and not merely spent
	Until  budget.Instant // zero if that is not known

	Doubtful bool // the pause may concern only the call that drew it
}

// A claim is a call that has been charged here, and waits for the store.
type claim struct {
	store.Claim          // has a draw for each of the stakes
	claimant    Claimant // nil if the call has been cancelled
	stakes      []Stake
	deadline    instant
}

// Claim has the store decide on a call that has just been charged locally. setUp
// is the time allowed for connecting, and deadline when the call must stop waiting.
// A call that may not wait at all still waits for the store's answer.
func (l *Link) Claim(c Claimant, stakes []Stake, setUp time.Duration, deadline, now budget.Instant) {
	l.watched = l.watched[:0]
	for i := range stakes {
		if s := &stakes[i]; s.Budget != nil {
			s.claimed, s.slot = true, s.Budget.meter.Limit().CountsInFlight()
			s.Budget.asking++
			l.watched = append(l.watched, s.Budget)
		}
	}
	l.takeFallback(stakes, now) // at once, or every waiter would see the same room in the share
	if cap(l.draws) < len(stakes) {
		l.draws = make([]store.Draw, 0, 64*len(stakes))
	}
	draws := l.draws
	for i := range stakes {
		draws = append(draws, stakes[i].draw(setUp, now))
	}
	l.draws = draws[len(draws):]
	patience := max(0, deadline-now)
	deadline = now + max(patience, leastPatience)
	if patience == 0 {
		deadline = never
	}
	l.firstDeadline = min(l.firstDeadline, deadline)
	l.claims = append(l.claims, claim{store.Claim{Draws: draws, Patience: patience}, c, stakes, deadline})
}

// draw returns what s asks of the store, less its key.
func (s *Stake) draw(setUp time.Duration, now instant) store.Draw {
	b := s.Budget
	if b == nil {
		return store.Draw{Probe: s.Probe}
	}
	limit := b.meter.Limit()
	s.term = store.SlotLease
	if !limit.CountsInFlight() {
		s.term = b.meter.Term(now, now+setUp+limit.Slack())
	}
	return store.Draw{
		Limit: limit, Units: s.Units, Reserve: s.Reserve, Priority: s.Priority,
		More: s.More && b.rivals > 0 && s.outranks(),
		Term: s.term, Probe: s.Probe, NoLine: s.NoLine,
		// Other replicas may know the real size, and have spent more than the
		// guess. So one call goes regardless, to learn it.
		Unchecked: s.Unsized && !b.sizeSought && b.asking <= 1,
	}
}

// openClaims yields the claims that a call still waits for, oldest first.
func (l *Link) openClaims(yield func(*claim) bool) {
	var sent []claim
	if l.current != nil {
		sent = l.current.claims
	}
	for _, claims := range [...][]claim{sent, l.claims} {
		for i := range claims {
			if claims[i].claimant != nil && !yield(&claims[i]) {
				return
			}
		}
	}
}

// Claimants returns the calls that wait for the store, oldest first. l may be nil.
func (l *Link) Claimants() iter.Seq[Claimant] {
	return func(yield func(Claimant) bool) {
		if l != nil {
			l.openClaims(func(c *claim) bool { return yield(c.claimant) })
		}
	}
}

// Cancel forgets a claim, without waiting for the store's answer to it.
func (l *Link) Cancel(claimant Claimant) {
	for c := range l.openClaims {
		if c.claimant == claimant {
			c.cancel()
			return
		}
	}
}

// withdraw cancels some claims, and tells their calls why.
func (l *Link) withdraw(chosen func(*claim) bool, why Setback, now instant) {
	for c := range l.openClaims {
		if claimant := c.claimant; chosen(c) {
			c.cancel()
			claimant.Withdrawn(why, now)
		}
	}
}

func (l *Link) withdrawLate(now instant) {
	l.withdraw(func(c *claim) bool { return c.deadline <= now }, Setback{Late: true}, now)
	l.firstDeadline = never
	for c := range l.openClaims {
		l.firstDeadline = min(l.firstDeadline, c.deadline)
	}
}

func (c *claim) cancel() {
	c.unclaim()
	c.claimant, c.stakes = nil, slices.Clone(c.stakes) // the call will reuse its own
}

func (c *claim) unclaim() {
	for i := range c.stakes {
		if s := &c.stakes[i]; s.claimed {
			s.claimed = false
			s.Budget.asking--
		}
	}
}

// decided acts on the store's result for a claim that was sent at sentAt.
func (l *Link) decided(c *claim, r *store.Result, stamp store.Stamp, sentAt, now instant) {
	for i := range c.stakes {
		s := &c.stakes[i]
		if b := s.Budget; b != nil {
			b.saw(c.Draws[i].Limit, r.Left[i], now)
			b.rivals, b.lowestRival = r.Rivals, r.LowestRival
			if r.Rivals > 0 {
				b.contendedAt = now
			}
			// Asking for no more than a fair part leaves the others time to ask.
			b.mayAsk = max(1, r.Left[i]/max(1, s.Units)/int64(1+r.Rivals))
			if r.Outcome == store.Granted {
				s.stamp, s.stampAt = stamp, sentAt
				l.granted(s, &c.Draws[i])
			}
		}
	}
	if r.Outcome == store.Granted {
		l.takeFallback(c.stakes, now)
		c.claimant.Granted(now)
		return
	}
	c.unclaim()
	why := Setback{Stake: r.Draw}
	switch s := &c.stakes[r.Draw]; {
	case r.Outcome == store.Paused:
		why.Paused = true
		why.Until = now + r.Wait
		why.Doubtful = r.Doubtful
		l.notePause(s.Key, why.Until, r.Doubtful)
	case r.Outcome == store.Denied && s.Budget != nil && c.Draws[r.Draw].Limit == s.Budget.meter.Limit(): // unless the limit has changed since
		s.Budget.denied(s, r, now)
		why.Until = now + r.Wait
	}
	c.claimant.Withdrawn(why, now)
}

func (l *Link) granted(s *Stake, d *store.Draw) {
	b := s.Budget
	b.asking--
	b.deniedSince, b.askAgainAt = 0, 0
	b.bookedUntil = 0
	b.sizeSought = b.sizeSought || d.Unchecked
	if s.slot {
		l.slots[s.Key] += d.Units
	} else {
		// While little of a budget is spent, the cautious date does no harm, and saves an update.
		s.precise = b.spent > d.Limit.Size()/8
	}
}

// denied holds b back for as long as the store said.
func (b *Budget) denied(s *Stake, r *store.Result, now instant) {
	wait := r.Wait
	if b.deniedSince == 0 || s.Priority > b.deniedPriority {
		b.deniedSince = now
	}
	b.deniedNeed, b.deniedPriority = s.need(), s.Priority
	b.deniedUntil = now + wait
	if wait == 0 {
		wait = min(max((now-b.deniedSince)/4, minSlotPoll), maxSlotPoll)
	}
	// The longer the line, the more a question costs the store.
	recheck := max(time.Second, wait/16, time.Duration(r.Rivals)*20*time.Millisecond)
	b.askAgainAt = now + min(wait, recheck, placeRenewal)
}
