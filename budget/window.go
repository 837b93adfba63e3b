package budget

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// windowState is a log of units and the times at which they come back.
type windowState struct {
	log   []entry // oldest first
	spent int64   // the sum of the log
}

type entry struct {
	expires Instant
	units   int64
}

// expiry returns when the units of a call that arrived at date stop counting
// against a window.
func (l *Limit) expiry(date Instant) Instant {
	if l.ByClock() {
		return l.nextReset(date+l.guard()) + l.guard()
	}
	return date + l.lifetime()
}

func (l *Limit) lifetime() time.Duration {
	if l.algorithm == slidingCounter {
		return 2 * l.per
	}
	return l.per
}

// add logs n units, in one entry with any others that expire within the same grain.
func (w *windowState) add(expires Instant, n int64, grain time.Duration) {
	w.spent += n
	i, cell := len(w.log), expires-expires%grain
	for i > 0 && w.log[i-1].expires >= cell+grain {
		i--
	}
	if i > 0 && w.log[i-1].expires >= cell {
		w.log[i-1] = entry{max(expires, w.log[i-1].expires), w.log[i-1].units + n}
		return
	}
	w.log = slices.Insert(w.log, i, entry{expires, n})
}

// refund takes up to n units from the entry that they were charged to, and
// returns how many it found.
func (w *windowState) refund(expires Instant, n int64, grain time.Duration) int64 {
	i, _ := slices.BinarySearchFunc(w.log, expires, func(e entry, t Instant) int { return cmp.Compare(e.expires, t) })
	if i == len(w.log) || w.log[i].expires >= expires+grain {
		return 0
	}
	n = min(n, w.log[i].units)
	w.spent -= n
	if w.log[i].units -= n; w.log[i].units == 0 {
		w.log = slices.Delete(w.log, i, i+1)
	}
	return n
}

func (w *windowState) expire(now Instant) {
	for len(w.log) > 0 && w.log[0].expires <= now {
		w.spent -= w.log[0].units
		w.log = w.log[1:]
	}
}

// expireBy folds all that would expire after at into one entry at that time.
func (w *windowState) expireBy(at Instant) {
	var units int64
	i := len(w.log)
	for ; i > 0 && w.log[i-1].expires >= at; i-- {
		units += w.log[i-1].units
	}
	if i < len(w.log) {
		w.log = append(w.log[:i], entry{at, units})
	}
}

func (w *windowState) expiringAfter(t Instant) (units int64) {
	for i := len(w.log) - 1; i >= 0 && w.log[i].expires > t; i-- {
		units += w.log[i].units
	}
	return units
}

// fallsTo returns when no more than room units are left in the log.
func (w *windowState) fallsTo(now Instant, room int64) Instant {
	for i, spent := 0, w.spent; spent > room; i++ {
		spent -= w.log[i].units
		now = w.log[i].expires
	}
	return now
}

// estimateFallsTo returns when a sliding counter's estimate is at most room,
// wherever the provider's windows begin. The estimate is at its highest when
// one begins exactly at a logged call, so only those phases need trying. The
// provider's clock moves by step.
func (w *windowState) estimateFallsTo(now Instant, room int64, per, step time.Duration) Instant {
	if w.spent <= room {
		return now
	}
	// fades returns how long a count takes to weigh no more than left.
	fades := func(count, left int64) time.Duration {
		return (time.Duration(math.Ceil(float64(per)*float64(count-left)/float64(count))) + step - 1) / step * step
	}
	// The units in the window that begins at entry i, and those on either side.
	var before, within int64
	after := w.spent
	first, end := 0, 0
	for _, e := range w.log {
		for ; end < len(w.log) && w.log[end].expires < e.expires+per; end++ {
			within += w.log[end].units
			after -= w.log[end].units
		}
		for ; w.log[first].expires < e.expires-per; first++ {
			before -= w.log[first].units
		}
		switch begins := e.expires - 2*per; {
		case after > room:
			now = max(now, begins+2*per+fades(after, room))
		case after+within > room:
			now = max(now, begins+per+fades(within, room-after))
		case within+before > room:
			now = max(now, begins+fades(before, room-within))
		}
		within -= e.units
		before += e.units
	}
	return now
}
