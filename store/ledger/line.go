package ledger

import (
	"slices"
	"time"

	"github.com/throttle/throttle/store"
)

// A place is a replica's turn at a budget, for its calls of one priority. It lapses
// unless it is renewed.
type place struct {
	peer
	priority int8
	passed   int // how often in a row a higher priority has gone first
}

// A line is the places at one budget, oldest first. Higher priorities are served
// first, until a place has been passed store.MaxOvertakes times.
type line []place

// A backlog is the places of other replicas that are to be served before a draw.
type backlog struct {
	units  int64
	places int
	// firm says that one of them is ahead by right, and not just by having asked
	// first. Even a full budget is then kept for it.
	firm bool
	// higher says that one has a higher priority. It may stand for many calls, so
	// all that the budget has is kept for it.
	higher bool
}

// index returns the replica's place for a priority, or len(l).
func (l line) index(replica uint64, priority int8) int {
	for i, p := range l {
		if p.replica == replica && p.priority == priority {
			return i
		}
	}
	return len(l)
}

// mostPassed returns the oldest of the places that have been passed most, or -1.
func (l line) mostPassed() int {
	found, most := -1, 0
	for i, p := range l {
		if p.passed > most {
			found, most = i, p.passed
		}
	}
	return found
}

// ahead returns what is to be served before a replica's draw at the given priority.
func (l line) ahead(replica uint64, priority int8) backlog {
	own, mostPassed := l.index(replica, priority), l.mostPassed()
	overtakes := len(l) // how many higher priorities may still go before this draw
	if own == mostPassed {
		overtakes = store.MaxOvertakes - l[own].passed
	}
	var b backlog
	for i, p := range l {
		switch {
		case p.replica == replica: // its own queue has chosen between its calls
			continue
		case i == mostPassed && p.passed == store.MaxOvertakes:
			b.firm = true
		case p.priority > priority && overtakes > 0:
			b.higher = true
			overtakes--
		case p.priority == priority && i < own:
			b.firm = b.firm || priority > 0
		default:
			continue
		}
		b.units += p.units
		b.places++
	}
	return b
}

// rivals returns how many places other replicas have, and the lowest of their
// priorities and zero.
func (l line) rivals(replica uint64) (count int, lowest int8) {
	for _, p := range l {
		if p.replica != replica {
			count++
			lowest = min(lowest, p.priority)
		}
	}
	return count, lowest
}

// join gives the replica a place, or renews the one that it has.
func (l *line) join(replica uint64, d *store.Draw, until instant) {
	i := l.index(replica, d.Priority)
	if i == len(*l) {
		*l = append(*l, place{priority: d.Priority})
	}
	(*l)[i].peer = peer{replica: replica, units: d.Units, expires: wholeMillis(until)}
}

// serve takes the replica's place out, and counts the turn against those that it passed.
func (l *line) serve(replica uint64, priority int8) {
	own := l.index(replica, priority)
	wasOverdue := false
	if own < len(*l) {
		wasOverdue = (*l)[own].passed == store.MaxOvertakes
		*l = slices.Delete(*l, own, own+1)
	}
	for i := range *l {
		p := &(*l)[i]
		switch {
		case wasOverdue || p.priority >= priority:
			p.passed = 0
		case p.replica != replica:
			p.passed = min(p.passed+1, store.MaxOvertakes)
		}
	}
}

func (l *line) dropExpired(now instant) {
	*l = slices.DeleteFunc(*l, func(p place) bool { return p.expires <= now })
}

func (l line) lastExpiry() (last instant) {
	for _, p := range l {
		last = max(last, p.expires)
	}
	return last
}

func wholeMillis(t instant) instant { return (t + time.Millisecond - 1).Truncate(time.Millisecond) }
