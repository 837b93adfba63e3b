package throttle

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/throttle/throttle/store"
)

const (
	// A replica reports in this often, until it has been idle for heartbeatLife.
	// That renews its slots, counts the replicas, and finds the end of an outage.
	heartbeat     = time.Second
	heartbeatLife = time.Minute

	// A store's client may ignore its context. Once this many exchanges hang in
	// it, each further one doubles the time to the next, up to heartbeatLife.
	patienceForStuck = 5
)

// A link is a destination's conversation with the shared store. A call that the
// local budgets let through becomes a claim, and goes once the store grants it.
// One exchange runs at a time, never under the lock, and carries all that has
// gathered since the last. The destination's lock guards a link.
type link struct {
	dest    *destination
	store   store.Store
	outage  Outage
	scope   uint64
	replica uint64
	serial  uint64
	epoch   store.Stamp

	// What the next exchange will carry.
	claims  []claim
	peeks   []*peek
	updates []store.Update
	draws   []store.Draw // room for the claims' draws

	// Slots are filed by key, since a key can outlive its gate.
	slots        map[uint64]int64
	slotsChanged map[uint64]bool // the store does not have the count yet

	// watched are the budgets of the last claim. Heartbeats ask what is left of
	// them, which is what the shares in an outage start from.
	watched []watchedBudget

	current   *exchange
	stuck     int // exchanges that were given up on, and have not returned
	timer     *time.Timer
	timerAt   instant // never if stopped
	flushAt   instant // when the updates go by themselves; never if they need not
	countedAt instant // of the last heartbeat
	usedAt    instant

	health
}

func newLink(d *destination, store store.Store, outage Outage) *link {
	return &link{
		dest: d, store: store, outage: outage, scope: stableHash(0, d.host), replica: rand.Uint64(),
		slots: map[uint64]int64{}, slotsChanged: map[uint64]bool{}, timerAt: never, flushAt: never,
		health: health{replicas: outage.Replicas},
	}
}

// watch gives up on an exchange that is overdue.
func (l *link) watch(now instant) {
	if x := l.current; x != nil && now-x.sentAt >= l.outage.Timeout {
		l.stuck++
		l.failed(x, cmp.Or(l.fault, fmt.Errorf("no answer within %v", l.outage.Timeout)), now)
	}
}

// advance starts an exchange if one is due, and sets the timer for the next.
func (l *link) advance(now instant) {
	if x := l.begin(now); x != nil {
		go l.run(x)
	}
	next := min(l.flushAt, l.nextHeartbeat(now))
	if x := l.current; x != nil {
		next = x.sentAt + l.outage.Timeout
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

func (l *link) wake() {
	l.dest.lock()
	l.timerAt = never
	l.dest.unlock()
}

// nextHeartbeat returns never for a link that is idle. One that is down is not
// idle: it has spending to report, and its next call must not find it down.
func (l *link) nextHeartbeat(now instant) instant {
	switch {
	case l.down:
		return l.countedAt + min(heartbeat<<min(max(0, l.stuck-patienceForStuck), 10), heartbeatLife)
	case now > l.usedAt+heartbeatLife && len(l.slots) == 0:
		return never
	}
	return l.countedAt + heartbeat
}
