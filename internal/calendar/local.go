package calendar

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/throttle/throttle/budget"
)

// maxLocal bounds the pages that one destination keeps in memory.
const maxLocal = 10_000

// Local keeps calendars and lines in memory. Its zero value is ready, and safe for concurrent use.
type Local struct {
	mu       sync.Mutex
	pages    map[uint64]page
	keptTill instant
	timer    *time.Timer // drops them all at keptTill
}

// Book returns r's time.
func (l *Local) Book(r *Request) (at budget.Instant) {
	l.work(r.Now, func(p *pages) { at = book(r, p) })
	return at
}

// Ask returns the answer to j.
func (l *Local) Ask(j *Job) (a Answer) {
	l.work(j.Now, func(p *pages) { a = j.answer(p) })
	return a
}

// Tell applies news.
func (l *Local) Tell(n News) { l.work(n.when(), n.apply) }

func (l *Local) work(now instant, do func(*pages)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pages == nil {
		l.pages = map[uint64]page{}
	}
	p := pages{byKey: l.pages}
	do(&p)
	for _, key := range p.used {
		if till := l.pages[key].stamped().KeptTill; till <= now {
			delete(l.pages, key)
		} else {
			l.keep(till, now)
		}
	}
	if len(l.pages) > maxLocal {
		l.thin()
	}
}

func (l *Local) keep(till, now instant) {
	if till <= l.keptTill {
		return
	}
	l.keptTill = till
	if l.timer == nil {
		l.timer = time.AfterFunc(till-now, l.Clear)
	} else {
		l.timer.Reset(till - now)
	}
}

// thin drops the half of the pages that would lapse first.
func (l *Local) thin() {
	keys := slices.SortedFunc(maps.Keys(l.pages), func(a, b uint64) int {
		return cmp.Compare(l.pages[a].stamped().KeptTill, l.pages[b].stamped().KeptTill)
	})
	for _, key := range keys[:len(keys)/2] {
		delete(l.pages, key)
	}
}

// Clear forgets every booking and every place.
func (l *Local) Clear() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timer != nil {
		l.timer.Stop()
	}
	l.pages = nil
	l.keptTill = 0
}
