package learn

import (
	"math"
	"slices"
	"time"
)

const (
	maxQuotas = 16

	// reportPatience is how long one call may take, after a reset, to say what
	// the new window holds. A reset promises no refill, so the rest wait for it.
	reportPatience = time.Second
)

// A quota follows one meter in a provider's headers.
type quota struct {
	name, unit string
	limit      int64   // zero if unknown
	remaining  float64 // in a window, the least reported; in a bucket, the level at seenAt
	refill     float64 // units a second, if it is a bucket
	margin     float64 // left unspent, because others spend the quota while our calls are on their way
	flying     int64   // units in flight

	seenAt   Instant // when the window was first reported
	sentAt   Instant // when the call that reported the bucket's level was sent
	resetAt  Instant
	forgetAt Instant
	longest  time.Duration // of the resets reported, so no more than the window
	scouted  bool          // a call has gone since resetAt
}

func (q *quota) level(now Instant) float64 {
	return min(float64(q.limit), q.remaining+q.refill*(now-q.seenAt).Seconds())
}

func (q *quota) readyAt(now Instant, cost int64) Instant {
	switch {
	case now >= q.forgetAt:
		return now
	case q.refill > 0:
		short := float64(min(cost, q.limit)) - q.level(now)
		return now + time.Duration(math.Ceil(min(short/q.refill, (q.forgetAt-now).Seconds())*float64(time.Second)))
	case now < q.resetAt:
		// Calls in flight are not taken off what remains: some are in it already.
		if float64(q.flying+cost) > q.remaining-math.Floor(q.margin) {
			return q.resetAt
		}
	case q.flying == 0:
	case q.scouted && now < q.resetAt+reportPatience:
		return q.resetAt + reportPatience
	case q.limit > 0 && q.flying+cost > q.limit:
		return q.forgetAt
	}
	return now
}

func (q *quota) earliest(now Instant, cost int64) Instant {
	if q.flying > 0 && (q.refill > 0 || q.remaining > 0 || now >= q.resetAt) {
		return now
	}
	return q.readyAt(now, cost)
}

func (q *quota) sent(now Instant, cost int64) {
	q.flying += cost
	q.scouted = now >= q.resetAt
	if q.refill > 0 {
		q.remaining, q.seenAt = q.level(now)-float64(cost), now
	}
}

// RetryAt ends every spent window by the time at which the provider has said to
// come back, since that outranks its other headers.
func (s *State) RetryAt(at Instant) {
	for i := range s.quotas {
		if q := &s.quotas[i]; q.refill == 0 && q.remaining < 1 {
			q.resetAt = min(q.resetAt, at)
		}
	}
}

// Report is a quota as one response gave it.
type Report struct {
	Quota
	SentAt    Instant
	Flying    int64 // the units of other calls in flight
	Throttled bool
	// Covered says that a configured limit is at least as strict for each second.
	Covered bool
}

// Reported is what a Report led to.
type Reported struct {
	News    bool          // the meter or its limit was not known before
	ResetAt Instant       // when the current window ends, or zero
	Longest time.Duration // a lower bound on the window's length
}

// Report takes in a quota.
func (s *State) Report(now Instant, r Report) Reported {
	if r.Remaining < 0 || r.Reset < 0 {
		return Reported{}
	}
	s.quotas = slices.DeleteFunc(s.quotas, func(q quota) bool { return now >= q.forgetAt })
	i := slices.IndexFunc(s.quotas, func(q quota) bool { return q.name == r.Name && q.unit == r.Unit })
	if i < 0 {
		if r.Covered && r.Coarse && r.Reset <= 2*time.Second {
			return Reported{} // whole seconds say less about so short a window than our own count
		}
		if i = len(s.quotas); i == maxQuotas {
			return Reported{}
		}
		s.quotas = append(s.quotas, quota{name: r.Name, unit: r.Unit, flying: r.Flying, limit: -1})
	}
	q := &s.quotas[i]
	before := q.limit
	if r.Refills && r.Limit > 0 {
		q.reportBucket(now, r)
	} else {
		q.reportWindow(now, r)
	}
	reported := Reported{News: q.limit != before, Longest: q.longest}
	if q.refill == 0 && r.Reset > 0 && r.Reset < longestTrust {
		reported.ResetAt = q.resetAt
	}
	return reported
}

func (q *quota) reportBucket(now Instant, r Report) {
	if r.SentAt < q.sentAt {
		return
	}
	switch {
	case r.Window > 0:
		q.refill = float64(r.Limit) / r.Window.Seconds()
	case r.Reset > 0 && r.Remaining < r.Limit:
		q.refill = float64(r.Limit-r.Remaining) / r.Reset.Seconds()
	case q.refill == 0:
		q.refill = float64(r.Limit)
	}
	q.limit, q.remaining = r.Limit, float64(r.Remaining-q.flying)
	q.seenAt, q.sentAt = now, r.SentAt
	q.forgetAt = now + min(r.Reset+time.Minute, longestTrust)
}

func (q *quota) reportWindow(now Instant, r Report) {
	reset, blur := min(r.Reset, longestTrust), 100*time.Millisecond
	if reset == 0 {
		reset, r.Coarse = min(max(r.Window, time.Second), longestTrust), true
	}
	if r.Coarse {
		blur = 1500 * time.Millisecond
	}
	// The provider looked at its clock between our send and its answer.
	earliest, latest := r.SentAt+reset-blur, now+reset
	switch older := latest+blur < q.resetAt; {
	case older && r.SentAt <= q.seenAt:
		return
	case older, r.SentAt >= q.resetAt, earliest > q.resetAt, r.Reset == 0 && r.SentAt > q.seenAt:
		q.remaining, q.resetAt, q.seenAt = float64(r.Remaining), latest, now
		q.margin *= 0.95
	default:
		if r.Throttled && r.Remaining == 0 && r.SentAt >= q.seenAt {
			q.margin = min(q.margin+1, float64(r.Limit)/4)
		}
		q.remaining, q.resetAt = min(q.remaining, float64(r.Remaining)), min(q.resetAt, latest)
	}
	q.limit, q.refill, q.scouted = r.Limit, 0, q.scouted && now >= q.resetAt
	q.longest = max(q.longest, reset)
	q.forgetAt = q.resetAt + max(q.longest, reportPatience)
}

// Quota is what a response reports about one of the provider's meters. Its fields
// are those of retryafter.Quota, which explains them.
type Quota struct {
	Name, Unit       string
	Limit, Remaining int64
	Reset, Window    time.Duration
	Refills, Coarse  bool
}
