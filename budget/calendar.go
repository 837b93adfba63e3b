package budget

import "time"

const day = 24 * time.Hour

// guard is how far the provider's clock may be from ours. A call that close to
// a reset counts in both windows.
func (l *Limit) guard() time.Duration {
	return min(max(l.per/120, min(l.per/10, 100*time.Millisecond)), 2*time.Second)
}

// sameZone compares zones by name, and by offset since fixed zones may share one.
func sameZone(a, b *time.Location) bool {
	if a == b || a == nil || b == nil {
		return a == b
	}
	epoch := time.Unix(0, 0)
	return a.String() == b.String() && clockReading(epoch.In(a)) == clockReading(epoch.In(b))
}

// nextReset returns the first reset after t.
func (l *Limit) nextReset(t Instant) Instant {
	at := time.Unix(0, int64(t)).In(l.zone)
	if l.algorithm == onClock {
		return Instant(nextOnClock(at, l.per).UnixNano())
	}
	for month := at.Month(); at.Month() == month; {
		at = nextOnClock(at, day)
	}
	return Instant(at.UnixNano())
}

// nextOnClock returns when the local clock next reaches or jumps over a
// multiple of per. time.Date cannot say: that reading may be skipped or repeat.
func nextOnClock(t time.Time, per time.Duration) time.Time {
	target := (clockReading(t)/per + 1) * per
	for {
		next := t.Add(target - clockReading(t))
		_, change := t.ZoneBounds()
		if !change.After(t) || next.Before(change) {
			return next
		}
		t = change
		// A repeated hour is a new hour, but a repeated midnight is no new day.
		if reading := clockReading(t); reading >= target || per < day && reading%per == 0 {
			return t
		}
	}
}

// clockReading returns what the local clock shows, as time since 1970.
func clockReading(t time.Time) time.Duration {
	_, offset := t.Zone()
	return time.Duration(t.UnixNano()) + time.Duration(offset)*time.Second
}
