package budget

import "time"

// tick is the step of a coarse clock. nginx and many other limiters count in whole
// milliseconds, and so may take 33.4 ms for 33.
const tick = time.Millisecond

// fewTicks is the shortest span over which such a clock can enforce a limit.
const fewTicks = 10 * tick

// offTick reports whether a coarse clock can find a bucket emptier than it is. It
// cannot if each unit is refilled in whole ticks.
func (l *Limit) offTick() bool {
	whole := l.per%tick == 0 && int64(l.per/tick)%l.n == 0
	return !whole && float64(l.size)/l.Rate() >= fewTicks.Seconds()
}

// clockStep returns the step of the coarsest clock that may enforce a window.
func (l *Limit) clockStep() time.Duration {
	if l.per < fewTicks {
		return 1
	}
	return tick
}
