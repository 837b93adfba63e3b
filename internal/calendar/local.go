package calendar

import (
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/throttle/throttle/budget"
)

// maxLocal bounds the calendars that one destination keeps in memory.
const maxLocal = 10_000

// Local keeps calendars in memory. Its zero value is ready, and safe for concurrent use.
type Local struct {
	mu        sync.Mutex
	calendars *simplelru.LRU[uint64, *calendar] // nil while there are none
	keptTill  instant
	timer     *time.Timer // drops them all at keptTill
}

// Book returns r's time.
func (l *Local) Book(r *Request) budget.Instant {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.calendars == nil {
		l.calendars, _ = simplelru.NewLRU[uint64, *calendar](maxLocal, nil) // the size is valid
		l.keptTill, l.timer = 0, time.AfterFunc(time.Minute, l.Clear)
	}
	at := book(r, l.calendar)
	for i := range r.Needs {
		if till := l.calendar(r.Needs[i].Key).keptTill; till > l.keptTill {
			l.keptTill = till
			l.timer.Reset(till - r.Now)
		}
	}
	return at
}

func (l *Local) calendar(key uint64) *calendar {
	c, ok := l.calendars.Get(key)
	if !ok {
		c = new(calendar)
		l.calendars.Add(key, c)
	}
	return c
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
