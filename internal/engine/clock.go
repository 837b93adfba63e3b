package engine

import (
	"sync/atomic"
	"time"
)

// A clock is a destination's time. It needs no lock.
type clock struct {
	started time.Time
	origin  Instant     // started, as an Instant
	byWall  atomic.Bool // some rule follows the wall clock
}

func (c *clock) start() {
	c.started = time.Now()
	c.origin = Instant(c.started.UnixNano())
}

func (c *clock) read() Instant {
	if c.byWall.Load() {
		// The monotonic clock stops while a machine sleeps, and midnight does not.
		return Instant(time.Now().UnixNano())
	}
	return c.origin + time.Since(c.started)
}
