package calendar

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/throttle/throttle/budget"
)

// maxLocal bounds the calendars that one destination keeps in memory.
const maxLocal = 10_000

// Local keeps calendars in memory. Its zero value is ready, and safe for concurrent use.
type Local struct {
	mu        sync.Mutex
	calendars map[uint64]*calendar // nil while there are none
	keptTill  instant
	timer     *time.Timer // drops them all at keptTill
}

// Book returns r's time.
func (l *Local) Book(r *Request) budget.Instant {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.calendars == nil {
		l.calendars = map[uint64]*calendar{}
		l.keptTill, l.timer = 0, time.AfterFunc(time.Minute, l.Clear)
	}
	at := book(r, l.calendar)
	for i := range r.Needs {
		if till := l.calendar(r.Needs[i].Key).keptTill; till > l.keptTill {
			l.keptTill = till
			l.timer.Reset(till - r.Now)
		}
	}
	if len(l.calendars) > maxLocal {
		l.thin()
	}
	return at
}

// thin drops the half of the calendars that would lapse first.
func (l *Local) thin() {
	keys := slices.SortedFunc(maps.Keys(l.calendars), func(a, b uint64) int {
		return cmp.Compare(l.calendars[a].keptTill, l.calendars[b].keptTill)
	})
	for _, key := range keys[:len(keys)/2] {
		delete(l.calendars, key)
	}
}

func (l *Local) calendar(key uint64) *calendar {
	if l.calendars[key] == nil {
		l.calendars[key] = new(calendar)
	}
	return l.calendars[key]
}

// Clear forgets every booking.
func (l *Local) Clear() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.calendars != nil {
		l.timer.Stop()
		l.calendars = nil
	}
}
