// Package link connects one destination to a shared store: batches, heartbeats,
// shared pauses, and what to do while the store is unreachable.
//
// A call that the local budgets let through becomes a claim, and goes once the
// store grants it. One exchange runs at a time, never under the lock, and
// carries all that has gathered since the last. The package knows nothing of
// queues or calls: it reaches them through [Owner] and [Claimant].
//
// A replica is one Transport among those that share the store.
package link

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/link/control"
	"github.com/throttle/throttle/store"
)

type instant = budget.Instant

const never = budget.Never

const (
	// Heartbeat is how often a replica reports in, until it has been idle for
	// heartbeatLife. That renews its slots, counts the replicas, and finds the
	// end of an outage or a lifted pause.
	Heartbeat     = time.Second
	heartbeatLife = time.Minute
	// A replica that has something to report goes on trying a store that is down
	// for the longest period of its limits, and for reportingLife at least.
	reportingLife = 5 * time.Minute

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
	// Waiting reports whether any call waits.
	Waiting() bool
	// LongestPeriod returns the longest period of the destination's limits.
	LongestPeriod() time.Duration
	// StoreDown says that an outage has begun.
	StoreDown(cause error)
	// StoreUp says that it has ended.
	StoreUp()
	// ReviewWaiters must refuse the calls that wait in vain. It is called after each failed exchange.
	ReviewWaiters(now budget.Instant)
	// Replay must call [Link.Replay] for each budget. lost says that the store has lost its state.
	Replay(lost bool, now budget.Instant)
	// HostOf returns the one host that a budget is for, under a wildcard, or else "".
	HostOf(Key) string
	// AskAgain says that the calls which wait for a budget should be looked at again.
	AskAgain(Key, budget.Instant)
	// PauseLifted says that a budget's pause has been ended early.
	PauseLifted(Key, budget.Instant)
	// Commanded gives the news of the operator's pauses, and this replica's own commands, which come after.
	Commanded(news control.News, own []control.Command, now budget.Instant)
	// Renumber must rename the rules of [Link.SetUnnamed], by the store's numbers for them.
	Renumber(numbers []int64)
}

// Config is the store, and what to do without it.
type Config struct {
	Store store.Store
	// Refuse and LetThrough are outage policies. With neither, a replica keeps to its share.
	Refuse, LetThrough bool
	Timeout            time.Duration
	Replicas           int // assumed until the store has counted them
	// Dropped, if set, reports whether the Transport has been garbage collected.
	Dropped func() bool
}

// Link is the connection. Its methods need the Owner's lock, unless they say otherwise.
type Link struct {
	config          Config
	owner           Owner
	scope           uint64
	replica         uint64
	serial          uint64
	epoch           store.Stamp
	connectTimeout  time.Duration
	retired, closed bool

	unnamed    []store.Rule
	numberedAt instant // when the store last checked them

	pauses       map[Key]pause
	pauseUpdates int
	commands     commands
	lifts        int64 // the store's count, when the pauses were last asked about

	// What the next exchange will carry.
	claims        []claim
	peeks         []*Peek
	updates       []update
	draws         []store.Draw // room for the claims' draws
	spareClaims   []claim      // room that the last exchange has given back
	firstDeadline instant      // no claim's is earlier

	// Slots are filed by key, since a key can outlive its Budget.
	slots        map[Key]int64
	slotsChanged map[Key]bool // the store does not have the count yet

	// watched are the budgets of the last claim. Heartbeats ask what is left of
	// them, which is what the shares in an outage start from.
	watched []*Budget

	current    *exchange
	stuck      []*exchange // were given up on, and have not returned
	timer      *time.Timer
	timerAt    instant // never if stopped
	flushAt    instant // when the updates go by themselves; never if they need not
	countedAt  instant // of the last heartbeat
	usedAt     instant
	answeredAt instant

	health
}

// New returns the link of the destination whose hash is scope.
func New(config Config, scope uint64, owner Owner) *Link {
	l := &Link{
		config: config, owner: owner, scope: scope, replica: rand.Uint64(),
		slots: map[Key]int64{}, slotsChanged: map[Key]bool{}, timerAt: never, flushAt: never, firstDeadline: never,
		health: health{replicas: config.Replicas},
	}
	if connector, ok := config.Store.(store.Connector); ok {
		l.connectTimeout = connector.ConnectTimeout()
	}
	return l
}

// Use says that a call has come, which keeps the heartbeats going.
func (l *Link) Use(now budget.Instant) {
	if l.down && l.idle(now) && !l.closed {
		l.down = false // it has not been tried lately, so this call finds out
	}
	l.usedAt = now
}

// Watch gives up on an overdue exchange, and on overdue claims.
func (l *Link) Watch(now budget.Instant) {
	if x := l.current; x != nil && now-x.sentAt >= x.timeout {
		l.stuck = append(l.stuck, x)
		l.giveUp(x, cmp.Or(l.fault, fmt.Errorf("no answer within %v", x.timeout)), now)
	}
	if now >= l.firstDeadline {
		l.withdrawLate(now)
	}
}

// Advance starts an exchange if one is due, and sets the timer for the next.
func (l *Link) Advance(now budget.Instant) {
	if x := l.begin(now); x != nil {
		go l.run(x)
	}
	var next instant
	if x := l.current; x != nil {
		next = min(x.sentAt+x.timeout, l.firstDeadline)
	} else {
		next = min(l.flushAt, l.nextHeartbeat(now))
	}
	switch {
	case next == l.timerAt, next > l.timerAt && next != never:
		return // a timer that is early only comes here again, which costs less than moving it
	case next == never:
		l.timer.Stop()
	case l.timer == nil:
		l.timer = time.AfterFunc(next-now, l.wake)
	default:
		l.timer.Reset(next - now)
	}
	l.timerAt = next
}

func (l *Link) wake() {
	l.owner.Lock()
	l.timerAt = never
	l.owner.Unlock()
}

// nextHeartbeat returns never for a link that is idle.
func (l *Link) nextHeartbeat(now instant) instant {
	switch {
	case l.idle(now):
		return never
	case l.down:
		return l.countedAt + min(Heartbeat<<min(max(0, len(l.stuck)-patienceForStuck), 10), heartbeatLife)
	}
	return l.countedAt + Heartbeat
}

// idle reports whether the link has no reason to hear from the store.
func (l *Link) idle(now instant) bool {
	switch {
	case len(l.slots) > 0:
		return false
	case l.closed, l.retired, l.config.Dropped != nil && l.config.Dropped():
		return true
	case l.owner.Waiting():
		return false
	case l.down && l.owes():
		return now > l.usedAt+max(reportingLife, l.owner.LongestPeriod())
	}
	// Heartbeats go on during a pause, to hear whether it is lifted.
	paused := len(l.pauses) > 0 || now < l.commands.stored.LastEnd
	reachable := !l.down && l.fault == nil
	return now > l.usedAt+heartbeatLife && (!paused || !reachable)
}
