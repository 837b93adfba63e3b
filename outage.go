package throttle

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/store"
)

// Outage says what a Transport does while its [Config.Store] fails or hangs.
// It tries the store again every second, and goes back to it by itself.
type Outage struct {
	Policy OutagePolicy

	// Timeout is how long the store may take to answer. Zero means 500 ms.
	Timeout time.Duration

	// Replicas is how many processes to assume until the store has counted them,
	// which matters to one that starts during an outage. Zero means 4.
	Replicas int
}

// OutagePolicy says what becomes of calls during an [Outage].
type OutagePolicy uint8

// The policies.
const (
	// KeepToShare holds each process to its share of every limit, less its share
	// of what was already spent. It is the default.
	KeepToShare OutagePolicy = iota
	// Refuse refuses calls with [ErrStoreDown].
	Refuse
	// LetThrough lets each process use the whole of every limit.
	LetThrough
)

func (o Outage) withDefaults() (Outage, error) {
	if o.Policy > LetThrough || o.Timeout < 0 || o.Replicas < 0 {
		return o, fmt.Errorf("throttle: the Outage %+v has an unknown policy or a negative value", o)
	}
	o.Timeout, o.Replicas = min(cmp.Or(o.Timeout, 500*time.Millisecond), day), cmp.Or(o.Replicas, 4)
	return o, nil
}

const (
	// rejoinTime is how long after an outage the replicas keep to their shares:
	// until all of them are back, and have told the store what they spent.
	rejoinTime = 3 * heartbeat
	// censusMemory is how long a higher count of replicas outweighs a lower one,
	// which may only mean that the others have not reported in yet.
	censusMemory = 15 * time.Second
)

// health is what a link knows for the sake of outages.
type health struct {
	down       bool
	behind     bool    // the store has not answered since it was down
	fault      error   // the set-up error that the latest exchange ended in, or nil
	outages    int     // so far, which tells one outage's fallbacks from the next's
	downAt     instant // when the latest began
	shareUntil instant // the end of rejoinTime

	replicas, rank int
	replicasAt     instant       // when the store last gave that count
	offset         time.Duration // of the store's clock from ours
}

func (l *link) refusing() bool { return l.down && l.outage.Policy == Refuse }

// sharing reports whether this replica keeps to its share at present.
func (l *link) sharing(now instant) bool {
	return l.outage.Policy == KeepToShare && (l.down || now < l.shareUntil)
}

// counted takes in the store's count of the replicas.
func (l *link) counted(a *store.Answer, now instant) {
	if a.Replicas == 0 {
		return
	}
	l.offset = time.Duration(a.Stamp)*time.Microsecond - now
	first, outdated := l.outages == 0 && l.replicasAt == 0, now-l.replicasAt > censusMemory && !l.down
	if a.Replicas >= l.replicas || first || outdated {
		l.replicas, l.rank, l.replicasAt = a.Replicas, a.Rank, now
	}
}

// diagnose takes in how an exchange ended, however late. A fault is no outage:
// every call asks the store, and so hears of it.
func (l *link) diagnose(err error) {
	if l.fault = nil; errors.Is(err, budget.ErrStoreSetup) {
		l.fault, l.down = err, false
	}
}

// beginOutage starts the shares afresh, unless the last outage's still hold.
func (l *link) beginOutage(now instant) {
	if !l.behind && now >= l.shareUntil {
		l.outages++
		l.downAt = now
	}
}

func (l *link) wentDown(err error, now instant) {
	if l.down {
		return
	}
	l.beginOutage(now)
	l.down, l.behind = true, true
	l.dest.events.emit(Event{Kind: EventStoreDown, Host: l.dest.host, Err: err})
	for _, w := range l.dest.waiters() {
		if l.refusing() {
			w.refuse(ErrStoreDown, now)
		}
		w.review(now)
		for _, need := range w.Needs {
			l.dest.queue.Wake(need.Gate, now)
		}
	}
}

// recovered tells the store what it has missed: what was spent during the
// outage, or all that this replica has spent if the store has lost its state.
func (l *link) recovered(lost bool, now instant) {
	if l.beginOutage(now); l.behind {
		l.dest.events.emit(Event{Kind: EventStoreUp, Host: l.dest.host})
	}
	l.down, l.behind, l.shareUntil, l.replicasAt = false, false, now+rejoinTime, now
	l.flushSoon()
	for key := range l.slots {
		l.recount(key)
	}
	for _, t := range l.dest.tables {
		for id, g := range t.all() {
			l.replay(g, t.key(id), lost, now)
		}
	}
}

func (l *link) replay(g *gate, key uint64, lost bool, now instant) {
	if g.learned == nil {
		return
	}
	l.dest.queue.Wake(&g.Gate, now)
	if wait := g.learned.PausedUntil() - now; wait > 0 {
		l.update(store.Update{Op: store.Pause, Key: key, To: wait}, 0)
	}
	s := g.learned.shared
	switch {
	case s == nil:
		return
	case g.meter.Limit().CountsInFlight(): // a claim that got no answer may have been granted
		l.recount(key)
	case lost:
		l.report(key, &g.meter, now)
	case s.unreported != nil:
		l.report(key, s.unreported, now)
	}
	l.reportShortfall(g, key, now)
	s.unreported, s.askAgainAt = nil, 0
}

// reportShortfall charges a bucket with what this replica's share lacks. By the
// replica's spending alone the bucket has refilled, but the others used that
// refill. The units are held until all are back, or the store would refill them too.
func (l *link) reportShortfall(g *gate, key uint64, now instant) {
	s, limit := g.share(), g.meter.Limit()
	used := s.fallback != nil && s.fallback.outage == l.outages || l.downAt-s.seenAt <= freshFor
	if !used || !l.sharing(now) || limit.Shape() != budget.Bucket {
		return
	}
	share := &l.fallbackOf(g, now).share
	refill := share.Limit().Rate() * (now - l.downAt + rejoinTime).Seconds()
	if units := int64(min(float64(share.Spent(now)-1), refill)); units > 0 { // less one, which a call needs
		l.update(store.Update{Op: store.Move, Key: key, Limit: limit, To: rejoinTime - heartbeat, Used: units}, 0)
	}
}
