package budget

import (
	"errors"
	"time"

	"github.com/throttle/throttle/internal/meter"
)

// ErrStoreSetup marks an error that no wait will cure, such as a wrong password.
var ErrStoreSetup = errors.New("the store is set up wrongly")

// Shape is how a limit is counted. Several kinds of limit share one.
type Shape uint8

// The shapes. [Unlimited] has none.
const (
	Bucket  Shape = iota + 1 // Size units that refill at Rate
	Window                   // Size units, each of which comes back at the end of its term
	Counter                  // a Window whose units fade during the last Period of their term
	Slots                    // Size units, which come back when they are released
)

// Shape returns how l is counted.
func (l Limit) Shape() Shape {
	if l.algorithm == slidingCounter {
		return Counter
	}
	return l.primitive
}

// Term returns how long after now a call that arrives at date stops counting
// against a window, or starts to be refilled in a bucket.
func (l Limit) Term(now, date Instant) time.Duration {
	if l.primitive == Window {
		return l.expiry(date) - now
	}
	return date - now
}

// Share returns the limit that each of several replicas must keep to, so that
// together they keep to l. Each can still send at least one call.
func (l Limit) Share(replicas int) Limit {
	k := int64(replicas)
	whole := l.size
	l.size = max(1, l.size/k)
	switch {
	case l.primitive == Bucket:
		l.per = min(l.per, maxPeriod/time.Duration(k)) * time.Duration(k)
	case whole < k && !l.ByClock():
		l.n, l.per = 1, min(l.per/time.Duration(whole), maxPeriod/time.Duration(k))*time.Duration(k)
	default:
		l.n = l.size
	}
	return l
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
	return meter.Lifetime(l.per, l.algorithm == slidingCounter)
}
