package meter

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// Lifetime returns the longest that a charge counts against a window. Those of a
// sliding counter fade during a second period.
func Lifetime(period time.Duration, isCounter bool) time.Duration {
	if isCounter {
		return 2 * period
	}
	return period
}

// Log is a window's spent units, and the times at which they come back. The zero Log is empty.
type Log struct {
	Entries []Entry // oldest first
	Spent   int64   // the sum of their units
}

// Entry is units that come back together.
type Entry struct {
	Expires time.Duration
	Units   int64
}

// Add logs n units, in one Entry with any others that expire within the same grain.
func (w *Log) Add(expires time.Duration, n int64, grain time.Duration) {
	w.Spent += n
	i, cell := len(w.Entries), expires-expires%grain
	for i > 0 && w.Entries[i-1].Expires >= cell+grain {
		i--
	}
	if i > 0 && w.Entries[i-1].Expires >= cell {
		w.Entries[i-1] = Entry{max(expires, w.Entries[i-1].Expires), w.Entries[i-1].Units + n}
		return
	}
	w.Entries = slices.Insert(w.Entries, i, Entry{expires, n})
}

// Refund takes up to n units from the Entry that they were charged to, and
// returns how many it found.
func (w *Log) Refund(expires time.Duration, n int64, grain time.Duration) int64 {
	i, _ := slices.BinarySearchFunc(w.Entries, expires, func(e Entry, t time.Duration) int { return cmp.Compare(e.Expires, t) })
	if i == len(w.Entries) || w.Entries[i].Expires >= expires+grain {
		return 0
	}
	n = min(n, w.Entries[i].Units)
	w.Spent -= n
	w.Entries[i].Units -= n
	if w.Entries[i].Units == 0 {
		w.Entries = slices.Delete(w.Entries, i, i+1)
	}
	return n
}

// Expire drops the units that have come back by now.
func (w *Log) Expire(now time.Duration) {
	for len(w.Entries) > 0 && w.Entries[0].Expires <= now {
		w.Spent -= w.Entries[0].Units
		w.Entries = w.Entries[1:]
	}
}

// ExpireBy folds all that would expire after at into one Entry at that time.
func (w *Log) ExpireBy(at time.Duration) {
	var units int64
	i := len(w.Entries)
	for ; i > 0 && w.Entries[i-1].Expires >= at; i-- {
		units += w.Entries[i-1].Units
	}
	if i < len(w.Entries) {
		w.Entries = append(w.Entries[:i], Entry{at, units})
	}
}

// ExpiringAfter returns the units that come back after t.
func (w *Log) ExpiringAfter(t time.Duration) (units int64) {
	for i := len(w.Entries) - 1; i >= 0 && w.Entries[i].Expires > t; i-- {
		units += w.Entries[i].Units
	}
	return units
}

// FallsTo returns when no more than room units are left in the log.
func (w *Log) FallsTo(now time.Duration, room int64) time.Duration {
	for i, spent := 0, w.Spent; spent > room; i++ {
		spent -= w.Entries[i].Units
		now = w.Entries[i].Expires
	}
	return now
}

// EstimateFallsTo returns when a sliding counter's estimate is at most room,
// wherever the provider's windows begin. The estimate is at its highest when
// one begins exactly at a logged call, so only those phases need trying. The
// provider's clock moves by step.
func (w *Log) EstimateFallsTo(now time.Duration, room int64, per, step time.Duration) time.Duration {
	if w.Spent <= room {
		return now
	}
	// fades returns how long a count takes to weigh no more than left.
	fades := func(count, left int64) time.Duration {
		return (time.Duration(math.Ceil(float64(per)*float64(count-left)/float64(count))) + step - 1) / step * step
	}
	// The units in the window that begins at entry i, and those on either side.
	var before, within int64
	after := w.Spent
	first, end := 0, 0
	for _, e := range w.Entries {
		for ; end < len(w.Entries) && w.Entries[end].Expires < e.Expires+per; end++ {
			within += w.Entries[end].Units
			after -= w.Entries[end].Units
		}
		for ; w.Entries[first].Expires < e.Expires-per; first++ {
			before -= w.Entries[first].Units
		}
		begins := e.Expires - 2*per
		switch {
		case after > room:
			now = max(now, begins+2*per+fades(after, room))
		case after+within > room:
			now = max(now, begins+per+fades(within, room-after))
		case after+within+before > room: // a call that is dated after this window may have arrived in it
			now = max(now, begins+fades(before, room-after-within))
		}
		within -= e.Units
		before += e.Units
	}
	return now
}
