package engine

import (
	"sync/atomic"
	"time"

	"github.com/throttle/throttle/internal/match"
)

const (
	// leastStep tells a change of the wall clock from the noise of reading two clocks.
	leastStep = 10 * time.Millisecond
	// wallCheck is how often waiting calls look whether the wall clock has changed.
	wallCheck = time.Minute
)

// A clock is a destination's time. It is monotonic, so setting the wall clock
// neither freezes nor refills a budget, and it stops while the machine sleeps.
// Rules that go by the calendar add the difference. It needs no lock.
type clock struct {
	started time.Time
	origin  Instant      // started, as an Instant
	byWall  atomic.Bool  // some rule follows the wall clock
	ahead   atomic.Int64 // of the wall clock, as those rules were last told
	wall    func(time.Time) Instant
}

func (c *clock) start() {
	c.wall = func(t time.Time) Instant { return Instant(t.UnixNano()) }
	c.started = time.Now()
	c.origin = c.wall(c.started)
}

func (c *clock) now() Instant { return c.origin + time.Since(c.started) }

// readBoth returns the time, and how far the wall clock is ahead.
func (c *clock) readBoth() (now Instant, ahead time.Duration) {
	t := time.Now()
	now = c.origin + t.Sub(c.started)
	ahead = c.wall(t) - now
	if (ahead - c.wallAhead()).Abs() < leastStep {
		ahead = c.wallAhead()
	}
	return now, ahead
}

func (c *clock) wallAhead() time.Duration { return time.Duration(c.ahead.Load()) }

// timeOf returns what the wall clock will show at i.
func (c *clock) timeOf(i Instant) time.Time {
	_, ahead := c.readBoth()
	return time.Unix(0, int64(i)).Add(ahead)
}

// followWallClock moves the rules that go by the calendar, after the wall clock
// was set or the machine slept.
func (d *Destination) followWallClock(ahead time.Duration) {
	d.clock.ahead.Store(int64(ahead))
	for _, t := range d.tables {
		for _, g := range t.all() {
			g.meter.SetWallClock(ahead)
			d.queue.Wake(&g.Gate, d.now)
		}
	}
}

// Hours is the part of each day in which a rule applies.
type Hours struct {
	match.Span
	clock *clock // set when the rule comes into force
}

// Includes reports whether the rule applies now.
func (h *Hours) Includes(now Instant) bool { return h.Zone == nil || h.End(now) > now }

// End returns now if the rule does not apply, and otherwise when it may cease to.
func (h *Hours) End(now Instant) Instant {
	if h.Zone == nil {
		return never
	}
	ahead := h.clock.wallAhead()
	return h.Span.End(now+ahead) - ahead
}
