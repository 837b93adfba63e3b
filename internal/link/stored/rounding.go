package stored

import (
	"math/bits"
	"time"

	"github.com/throttle/throttle/budget"
)

// This file rounds the times that stores keep. Every store rounds alike, and
// upwards, since a charge that lasts a little too long is safe.

// Micros returns d in microseconds, rounded up.
func Micros(d time.Duration) int64 { return (d + time.Microsecond - 1).Microseconds() }

// Rounding returns the microseconds to which the end of a term is rounded up, so that
// a budget's log stays short however large its limit. l may be nil.
func Rounding(l *budget.Limit, term time.Duration) int64 {
	var span time.Duration
	switch {
	case l == nil:
	case l.ByClock():
		span = min(l.Period()/128, 100*time.Millisecond)
	case l.Size() <= 128:
	case l.Shape() == budget.Bucket:
		span = term / 2
	default:
		span = max(l.Period(), term/2) / 64
	}
	return 1 << max(0, bits.Len64(uint64(max(0, span.Microseconds())))-1)
}
