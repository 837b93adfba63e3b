package learn

import "math"

// Snapshot is what a State holds true at one moment, for people to read.
type Snapshot struct {
	Pace     float64 // calls a second, or zero
	Gap      Instant // that a classifier asked for, or zero
	InFlight int     // the cap on calls at once, or zero
	Quotas   []Allowance
}

// Allowance is what the provider's headers say is left on one meter.
type Allowance struct {
	Unit        string
	Limit, Left int64
	RefillAt    Instant // when Left next grows
}

// Snapshot returns what has been learned, but for a pause.
func (s *State) Snapshot(now Instant) Snapshot {
	snapshot := Snapshot{Pace: s.Pace(now), InFlight: int(s.inFlight.known)}
	if now < s.gapUntil {
		snapshot.Gap = s.gap
	}
	for i := range s.meters.list {
		q := &s.meters.list[i]
		if q.doubted && !q.tied || now >= q.forgetAt || q.refill == 0 && now >= q.resetAt {
			continue
		}
		a := Allowance{Unit: q.unit, Limit: q.limit, Left: max(0, int64(q.remaining)), RefillAt: q.resetAt}
		if q.refill > 0 {
			a.Left = max(0, int64(math.Floor(q.level(now))))
			a.RefillAt = q.readyAt(now, a.Left+1)
		}
		snapshot.Quotas = append(snapshot.Quotas, a)
	}
	return snapshot
}

// SpentUntil returns until when the provider's headers say that there is no room for
// the call, whether or not a call would go to test that.
func (s *State) SpentUntil(now Instant, call Call) (at Instant) {
	for i := range s.meters.list {
		if q := &s.meters.list[i]; !q.ignored() && q.binds(call) {
			at = max(at, q.earliest(now, call.Cost(q.unit)))
		}
	}
	return at
}
