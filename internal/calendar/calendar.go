// Package calendar gives each job that has to wait a time of its own to come back. That
// is only advice: it takes no real units, and nothing is kept for any one job.
//
// A [Job] that carries a [Ticket] stands in a line for each of its budgets. It starts
// when they have room for it and for those before it, and otherwise sleeps until they will.
//
// A call with no ticket cannot be told from a new one when it returns, so it has no place
// to keep. It is booked in calendars, which record the stretches of the future that have
// been promised on each budget, and gets the first time at which all of them have room.
package calendar

import (
	"math"
	"slices"
	"time"

	"github.com/throttle/throttle/budget"
)

type instant = budget.Instant

const (
	// After this many bookings, one more takes no room. Some jobs never come back,
	// and a unit that nobody comes for is lost, while a spare job only runs again.
	overbookAfter = 20
	// maxRuns bounds a calendar's size. To forget a run only overbooks its stretch.
	maxRuns = 16
	// longestKeep is the most that a calendar outlasts its last booking.
	longestKeep = 366 * 24 * time.Hour
	// farthest keeps times from overflowing.
	farthest = 100 * 365 * 24 * time.Hour
)

// A calendar is the bookings on one budget.
type calendar struct {
	stamp
	runs   []run // in order of time
	credit int64 // units booked since the last booking that took no room
}

// A run is a stretch of time that is booked with no gap.
type run struct {
	from instant
	// Under a paced budget, everything is booked up to front. Under a window, front
	// is the start of the last window, of which used units are booked.
	front instant
	used  int64
	// spaced is how far into that window its calls have been spread.
	spaced time.Duration
	// delays says how long after the start of a sliding window its units come free,
	// at each of its marks. It is empty if they all do at once.
	delays []time.Duration
}

// next returns the first time from t on that has room for n, and the run as it
// would be with n booked then. The run replaces c.runs[i:j].
func (c *calendar) next(n *Need, t, now instant) (at instant, booked run, i, j int) {
	for i < len(c.runs) && n.reach(c.runs[i], now) <= t {
		i++
	}
	j = i
	if i < len(c.runs) && c.runs[i].from <= t {
		booked = c.runs[i]
		j++
	} else {
		booked = n.open(t, now)
	}
	from := booked.from
	for {
		at, booked = n.extend(booked, t, now)
		if j == len(c.runs) || at+n.sameWindow() < c.runs[j].from {
			booked.from = from
			return at, booked, i, j
		}
		booked = c.runs[j] // it has reached the next run, and goes on from the end of that
		j++
	}
}

// add books n at a time that next has returned.
func (c *calendar) add(n *Need, at, now instant, keep time.Duration) {
	if len(c.runs) == 0 { // most budgets of one recipient or record never get a second booking
		keep = min(keep, max(2*n.Limit.Period(), time.Minute))
	}
	if c.credit >= overbookAfter*n.Units {
		c.credit -= overbookAfter * n.Units
	} else {
		c.credit += n.Units
		_, booked, i, j := c.next(n, at, now)
		c.runs = slices.Replace(c.runs, i, j, booked)
		c.trim(n, i, now)
	}
	c.KeptTill = now
	if len(c.runs) > 0 {
		c.KeptTill = min(now+keep, n.end(&c.runs[len(c.runs)-1]))
	}
}

// trim drops the runs that are over, and the shortest if there are too many, but
// never the one that is being added to.
func (c *calendar) trim(n *Need, current int, now instant) {
	if len(c.runs) > maxRuns {
		shortest, least := 0, time.Duration(math.MaxInt64)
		for i := range c.runs {
			if length := n.end(&c.runs[i]) - max(now, c.runs[i].from); i != current && length < least {
				shortest, least = i, length
			}
		}
		c.runs = slices.Delete(c.runs, shortest, shortest+1)
	}
	c.runs = slices.DeleteFunc(c.runs, func(r run) bool { return n.end(&r) <= now })
}

// book returns the first time that r's calendars all allow, and books it in each.
// It returns budget.Never if there is none within a century.
func book(r *Request, p *pages) instant {
	calendars := make([]*calendar, len(r.Needs))
	// A live backlog keeps booking, since some of its jobs find no room at their turn. So
	// a calendar that nobody adds to lapses: its jobs were probably deleted, and would hold up new ones.
	keep := time.Hour
	for i := range r.Needs {
		r.Needs[i].shared = p.shared
		calendars[i] = p.calendar(r.Needs[i].Key, r.Now)
		keep = min(max(keep, 2*r.Needs[i].Limit.Period(), r.Needs[i].refill(3*overbookAfter*r.Needs[i].Units)), longestKeep)
	}
	t, last := r.NotBefore, r.Now+farthest
	for moved := true; moved && t < last; {
		allowed := allowedFrom(t, r.Forbidden)
		t, moved = allowed, allowed > t
		for i := range r.Needs {
			if n := &r.Needs[i]; n.During.Includes(t) {
				at, _, _, _ := calendars[i].next(n, t, r.Now)
				at = min(at, n.During.End(t))
				if at > t {
					t, moved = at, true
				}
			}
		}
	}
	if t >= last {
		return budget.Never
	}
	for i := range r.Needs {
		if n := &r.Needs[i]; n.During.Includes(t) {
			calendars[i].add(n, t, r.Now, keep)
		}
	}
	return t
}
