package calendar

import (
	"math"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/match"
)

const (
	// spread is the time over which the calls of one window are spaced out. A limit
	// with no longer a period is simply paced.
	spread = 10 * time.Second
	// marks is at how many points a sliding window is asked when its units come free.
	marks = 32
)

// Request asks for one call's time.
type Request struct {
	Now, NotBefore budget.Instant
	Needs          []Need
	Forbidden      []match.Span // in which the call may not go
}

// Need is what a call will take from one budget. This file has the arithmetic of
// each kind of limit.
type Need struct {
	Key    uint64       // of the calendar
	Limit  budget.Limit // it has a period
	Units  int64        // from 1 to Room
	Room   int64        // the limit's size, less any reserve
	During match.Span
	// Grain is how much later than its period a store may give a window's units back.
	Grain time.Duration

	// Guess says that the limit is only an estimate. Calls are paced by it, with no
	// burst, and ever faster once they would be booked far ahead.
	Guess bool

	// Look reads the real budget. It is called only when that matters. Unless the
	// pages are shared it must not wait for a store, since [Local] holds its lock.
	Look func(amounts []int64, shared bool) Reading

	shared  bool // it is being booked in shared pages
	reading *Reading
}

// Reading is the state of a real budget.
type Reading struct {
	Left      int64            // of Room
	FreeAt    []budget.Instant // when it will have each of the amounts that were asked about
	HeldUntil budget.Instant   // the end of any pause
}

// windowed reports whether n is booked a window at a time, and not at a steady pace.
func (n *Need) windowed() bool {
	return n.Limit.Shape() == budget.Window && n.Limit.Period() > spread && !n.Guess
}

// margin is how much longer than d a budget may take in practice: a call is dated a
// little after it was sent, and large windows round their dates up.
func margin(d time.Duration) time.Duration { return min(d/50, time.Second+d/1000) }

// refill returns the time that a paced budget takes to gain units.
func (n *Need) refill(units int64) time.Duration {
	d := time.Duration(math.Ceil(min(float64(units)/n.Limit.Rate()*float64(time.Second), float64(farthest/2))))
	if n.burst() && n.Limit.Shape() == budget.Bucket {
		return d
	}
	return d + margin(d)
}

// burst reports whether a paced budget saves up the units that nobody takes.
func (n *Need) burst() bool {
	long := n.Limit.Shape() == budget.Counter && n.Limit.Period() > spread
	saves := long || n.Limit.Shape() == budget.Bucket
	return saves && !n.Guess && n.Room > 1
}

// saved returns how far a paced run's front may lag behind the calls that it books.
func (n *Need) saved() time.Duration {
	if n.burst() {
		return n.refill(n.Room)
	}
	return n.refill(n.Units)
}

// windowAfter returns the start of the window after the one that starts at t.
func (n *Need) windowAfter(t instant) instant {
	if n.Limit.ByClock() {
		return t + n.Limit.Term(t, t)
	}
	return t + n.Limit.Period() + margin(n.Limit.Period()) + n.Grain
}

// end returns from when on r makes no difference.
func (n *Need) end(r *run) instant {
	if n.windowed() {
		return n.windowAfter(r.front) + n.delay(r, r.used)
	}
	return r.front + n.saved()
}

// sameWindow returns how close before a run a call must be to count as part of it.
func (n *Need) sameWindow() time.Duration {
	if n.windowed() {
		return spread + n.Grain
	}
	return 0
}

// reach returns from when on a call begins a new run, and does not extend r.
func (n *Need) reach(r run, now instant) instant {
	_, r = n.extend(r, 0, now)
	return n.end(&r)
}

// mark returns the units at the ith mark. The marks are closest at the start, so
// that the first calls to be refused get nearly the first units.
func (n *Need) mark(i int) int64 {
	if n.Room <= marks {
		return min(int64(i+1), n.Room)
	}
	return (n.Room*int64((i+1)*(i+1)) + marks*marks - 1) / (marks * marks)
}

// delay returns how long after the start of one of r's windows so many units are free.
func (n *Need) delay(r *run, units int64) time.Duration {
	for i, delay := range r.delays {
		if n.mark(i) >= units {
			return delay
		}
	}
	return 0
}

// open returns an empty run from t, which starts with what the real budget will have then.
func (n *Need) open(t, now instant) run {
	r := run{from: t, front: t}
	switch shape, period := n.Limit.Shape(), n.Limit.Period(); {
	case n.Limit.ByClock() && n.windowed():
		if t < n.windowAfter(now) {
			r.used = n.Room - max(0, n.look(nil).Left)
		}
	case n.windowed():
		if t < n.windowAfter(now) {
			for _, at := range n.look(n.allMarks()).FreeAt {
				r.delays = append(r.delays, max(0, at-t))
			}
		}
	case n.burst() && shape == budget.Counter && t < now+2*period:
		r.front -= n.refill(max(n.Units, n.look(nil).Left))
	case n.burst() && shape == budget.Bucket && t < now+n.saved():
		r.front = max(t, n.look([]int64{n.Room}).FreeAt[0]) - n.saved()
	default:
		r.front -= n.saved()
	}
	return r
}

func (n *Need) allMarks() []int64 {
	amounts := make([]int64, min(marks, n.Room))
	for i := range amounts {
		amounts[i] = n.mark(i)
	}
	return amounts
}

// look asks about the real budget, once.
func (n *Need) look(amounts []int64) *Reading {
	if n.reading == nil {
		n.reading = new(n.Look(amounts, n.shared))
	}
	return n.reading
}

// extend returns the first time from t on at the front of r, and r with n booked then.
func (n *Need) extend(r run, t, now instant) (instant, run) {
	if !n.windowed() {
		step := n.refill(n.Units)
		if trusted := max(8*n.Limit.Period(), time.Hour); n.Guess && r.front-now > trusted {
			step = time.Duration(float64(step) * float64(trusted) / float64(r.front-now))
		}
		r.front = max(r.front, t-n.saved()) + step
		return max(t, r.front), r
	}
	if r.used+n.Units > n.Room {
		r.front = n.windowAfter(r.front)
		r.used, r.spaced = 0, 0
		if !n.Limit.ByClock() {
			r.front = max(r.front, t-n.delay(&r, n.Units))
		}
	}
	r.used += n.Units
	at := r.front + n.delay(&r, r.used) + r.spaced
	r.spaced += time.Duration(float64(spread) * float64(n.Units) / float64(n.Room))
	return max(t, at), r
}
