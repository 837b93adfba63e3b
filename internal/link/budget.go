package link

import (
	"math"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/store"
)

// Budget is what this replica knows of one budget in the store.
type Budget struct {
	key   uint64
	meter *budget.Meter // this replica's own account

	spent  int64 // by all the replicas, when last seen
	seenAt instant

	// Claims that are sure to be denied are not made: none that needs as much as
	// the last denied one until its wait is over, and only so many at once.
	asking, mayAsk int64
	deniedNeed     int64
	deniedUntil    instant
	askAgainAt     instant // sooner, in case another replica gives units back
	deniedSince    instant // zero if the last claim was granted
	contendedAt    instant // when another replica last stood in line

	// scouted says that a call has gone to learn a provisional limit's size.
	scouted bool

	fallback   *fallback
	unreported *budget.Meter // spent in an outage; nil once the store has been told
}

// NewBudget returns the budget that the store knows by key, and this replica by meter.
func NewBudget(key uint64, meter *budget.Meter) *Budget {
	return &Budget{key: key, meter: meter, mayAsk: math.MaxInt64}
}

// Spent returns what all the replicas had spent when the store last said.
func (b *Budget) Spent() int64 { return b.spent }

// AskAgain forgets the store's last denial, as when the limit has changed.
func (b *Budget) AskAgain() { b.askAgainAt = 0 }

// Idle reports whether forgetting b would grant nothing. b may be nil. A share
// refills more slowly than the replica's own meter.
func (b *Budget) Idle(now budget.Instant) bool {
	return b == nil || (b.unreported == nil || b.unreported.Idle(now)) &&
		(b.fallback == nil || now >= b.fallback.next && b.fallback.share.Idle(now))
}

func (b *Budget) saw(limit *budget.Limit, left int64, now instant) {
	b.spent, b.seenAt = limit.Size()-left, now
}

// Stake is what one attempt of a call asks of one budget in the store. It must
// stay where it is from Claim or Bypass until Settle.
type Stake struct {
	Key     uint64
	Budget  *Budget // nil if only a pause matters
	Units   int64   // as corrected since
	Reserve int64   // units that must be left over
	Unsized bool    // the limit is a guess, which the provider has yet to size

	slot     bool          // the units are slots
	claimed  bool          // the store is asked for the units, or has them
	precise  bool          // and is told when the call really arrived
	term     time.Duration // of the charge there, from stampAt
	stamp    store.Stamp   // when the store granted the claim,
	stampAt  instant       // which was no earlier than this
	fallback *fallbackHold
}

// Precise reports whether the store should be told when the call is really written.
func (s *Stake) Precise() bool { return s.precise }

func (s *Stake) need() int64 { return s.Units + s.Reserve }

// ReadyAt returns now if it is worth asking the store, or when it will be.
// mayWait is false for a call to which any delay is a refusal.
func (l *Link) ReadyAt(s *Stake, mayWait bool, now budget.Instant) budget.Instant {
	b := s.Budget
	if b == nil {
		return now
	}
	at := l.fallbackReadyAt(s, now)
	switch {
	case l.down:
	case b.asking >= b.mayAsk && mayWait:
		return never
	case s.need() >= b.deniedNeed:
		at = max(at, b.askAgainAt)
	}
	return at
}

// Earliest returns until when the store is known to lack the units. That is soon
// out of date, unless the store is down and can say no more.
func (l *Link) Earliest(s *Stake, now budget.Instant) budget.Instant {
	b := s.Budget
	if b != nil && (now < b.askAgainAt || l.down && b.deniedSince != 0) && s.need() >= b.deniedNeed {
		return b.deniedUntil
	}
	return now
}
