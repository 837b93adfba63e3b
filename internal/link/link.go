// Package link is one destination's conversation with a shared store: batches,
// heartbeats, and what to do while the store is unreachable.
//
// A call that the local budgets let through becomes a claim, and goes once the
// store grants it. One exchange runs at a time, never under the lock, and
// carries all that has gathered since the last. The package knows nothing of
// queues or calls: it reaches them through [Owner] and [Claimant].
package link

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/store"
)

type instant = budget.Instant

const never = budget.Never

const (
	// Heartbeat is how often a replica reports in, until it has been idle for
	// heartbeatLife. That renews its slots, counts the replicas, and finds the
	// end of an outage.
	Heartbeat     = time.Second
	heartbeatLife = time.Minute

	// A store's client may ignore its context. Once this many exchanges hang in
	// it, each further one doubles the time to the next, up to heartbeatLife.
	patienceForStuck = 5
)

// Owner is the destination that a Link serves. Its lock guards the Link, and all
// its methods but Lock run under that lock.
type Owner interface {
	Lock() budget.Instant
	// Unlock must call [Link.Watch], run the queue, and call [Link.Advance].
	Unlock()
	// RunQueue lets every call go that now can.
	RunQueue()
	// LongestPeriod returns that of the destination's limits.
	LongestPeriod() time.Duration
	// StoreDown says that an outage has begun.
	StoreDown(cause error, now budget.Instant)
	// StoreUp says that it has ended.
	StoreUp()
	// Replay must call [Link.Replay] for each budget, and [Link.Pause] for each pause.
	Replay(lost bool, now budget.Instant)
}

// Config is the store, and what to do without it.
type Config struct {
	Store store.Store
	// Refuse and LetThrough are outage policies. With neither, a replica keeps to its share.
	Refuse, LetThrough bool
	Timeout            time.Duration
	Replicas           int // assumed until the store has counted them
}

// Link is the conversation. Its methods need the Owner's lock, unless they say otherwise.
type Link struct {
	config  Config
	owner   Owner
	scope   uint64
	replica uint64
	serial  uint64
	epoch   store.Stamp

	// What the next exchange will carry.
	claims  []claim
	peeks   []*peek
	updates []store.Update
	draws   []store.Draw // room for the claims' draws

	// Slots are filed by key, since a key can outlive its Budget.
	slots        map[uint64]int64
	slotsChanged map[uint64]bool // the store does not have the count yet

	// watched are the budgets of the last claim. Heartbeats ask what is left of
	// them, which is what the shares in an outage start from.
	watched []*Budget

	current   *exchange
	stuck     int // exchanges that were given up on, and have not returned
	timer     *time.Timer
	timerAt   instant // never if stopped
	flushAt   instant // when the updates go by themselves; never if they need not
	countedAt instant // of the last heartbeat
	usedAt    instant

	health
}

// New returns the link of the destination whose hash is scope.
func New(config Config, scope uint64, owner Owner) *Link {
	return &Link{
		config: config, owner: owner, scope: scope, replica: rand.Uint64(),
		slots: map[uint64]int64{}, slotsChanged: map[uint64]bool{}, timerAt: never, flushAt: never,
		health: health{replicas: config.Replicas},
	}
}

// Use says that a call has come, which keeps the heartbeats going.
func (l *Link) Use(now budget.Instant) { l.usedAt = now }

// Watch gives up on an exchange that is overdue.
func (l *Link) Watch(now budget.Instant) {
	if x := l.current; x != nil && now-x.sentAt >= l.config.Timeout {
		l.stuck++
		l.failed(x, cmp.Or(l.fault, fmt.Errorf("no answer within %v", l.config.Timeout)), now)
	}
}

// Advance starts an exchange if one is due, and sets the timer for the next.
func (l *Link) Advance(now budget.Instant) {
	if x := l.begin(now); x != nil {
		go l.run(x)
	}
	next := min(l.flushAt, l.nextHeartbeat(now))
	if x := l.current; x != nil {
		next = x.sentAt + l.config.Timeout
	}
	// A timer that is early only comes here again, which costs less than moving it.
	if next < l.timerAt {
		if l.timerAt = next; l.timer == nil {
			l.timer = time.AfterFunc(next-now, l.wake)
		} else {
			l.timer.Reset(next - now)
		}
	}
}

func (l *Link) wake() {
	l.owner.Lock()
	l.timerAt = never
	l.owner.Unlock()
}

// nextHeartbeat returns never for a link that is idle. One that is down is not
// idle: it has spending to report, and its next call must not find it down.
func (l *Link) nextHeartbeat(now instant) instant {
	switch {
	case l.down:
		return l.countedAt + min(Heartbeat<<min(max(0, l.stuck-patienceForStuck), 10), heartbeatLife)
	case now > l.usedAt+heartbeatLife && len(l.slots) == 0:
		return never
	}
	return l.countedAt + Heartbeat
}
