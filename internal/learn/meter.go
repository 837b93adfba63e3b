package learn

import (
	"math"
	"time"
)

// reportPatience is how long one call may take to say what a meter really holds,
// after a reset or when it shows none left. The rest wait for that call.
const reportPatience = time.Second

// A meter follows one count in a provider's headers.
type meter struct {
	name, unit string
	limit      int64   // zero if unknown
	remaining  float64 // in a window, the least reported; in a bucket, the level at seenAt
	refill     float64 // units a second, if it is a bucket
	margin     float64 // left unspent, because others spend the quota while our calls are on their way
	flying     int64   // units in flight

	seenAt               Instant // when the window was first reported
	sentAt               Instant // when the call that reported the bucket's level was sent
	resetAt              Instant
	forgetAt             Instant
	lastSent, reportedAt Instant
	longest              time.Duration // of the resets reported, so no more than the window
	scouted              bool          // a call has gone since resetAt
	tooSoon              int           // evidence that its window is longer than a second
	moves                int           // times in a row that the reset moved on before it came, as a bucket's does

	trust
	routes
}

func (q *meter) level(now Instant) float64 {
	return min(float64(q.limit), q.remaining+q.refill*(now-q.seenAt).Seconds())
}

func (q *meter) readyAt(now Instant, cost int64) Instant {
	return q.readyBeside(now, cost, q.flying, q.margin)
}

// readyBeside returns when the call may go, beside units in flight and a margin to keep.
func (q *meter) readyBeside(now Instant, cost, flying int64, margin float64) Instant {
	switch {
	case now >= q.forgetAt:
		return now
	case q.refill > 0:
		short := float64(min(cost, q.limit)) - q.level(now)
		return now + time.Duration(math.Ceil(min(short/q.refill, (q.forgetAt-now).Seconds())*float64(time.Second)))
	case now < q.resetAt:
		// Calls in flight are not taken off what remains: some are in it already.
		if float64(flying+cost) > q.remaining-math.Floor(margin) {
			return q.resetAt
		}
	case flying == 0:
	case q.scouted && now < q.resetAt+reportPatience:
		return q.resetAt + reportPatience
	case q.limit > 0 && flying+cost > q.limit:
		return q.forgetAt
	}
	return now
}

func (q *meter) earliest(now Instant, cost int64) Instant {
	if q.flying > 0 && (q.refill > 0 || q.remaining > 0 || now >= q.resetAt) {
		return now
	}
	return q.readyAt(now, cost)
}

// earliestAlone is readyAt, were no calls in flight.
func (q *meter) earliestAlone(now Instant, cost int64) Instant { return q.readyBeside(now, cost, 0, 0) }

func (q *meter) sent(now Instant, cost int64) {
	q.flying, q.lastSent = q.flying+cost, now
	q.scouted = now >= q.resetAt
	if q.refill > 0 {
		q.remaining, q.seenAt = q.level(now)-float64(cost), now
	}
}

func (q *meter) reportBucket(now Instant, r *Report) {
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

// untilReset returns the reported time to the reset. In whole seconds, the end of a one-second
// window often reads as two seconds away, which would halve the rate. So a meter that is
// spent again and again, and never says more, is tried after one second until that keeps failing.
func (q *meter) untilReset(r *Report) time.Duration {
	const proof = 4
	if !r.Coarse || q.earned < 2 || q.tooSoon >= proof || max(q.longest, r.Reset) > 2*time.Second {
		return min(r.Reset, longestTrust)
	}
	if r.SentAt >= q.resetAt && r.Throttled {
		q.tooSoon += 2
	} else if r.SentAt >= q.resetAt {
		q.tooSoon = max(0, q.tooSoon-1)
	}
	return min(r.Reset, time.Second)
}

func (q *meter) reportWindow(now Instant, r *Report) (sameWindow bool) {
	reset, blur := q.untilReset(r), 100*time.Millisecond
	if r.Coarse || reset == 0 {
		blur = coarseBlur
	}
	if reset == 0 {
		reset = min(max(r.Window, time.Second), longestTrust)
		if r.RuleReset > 0 {
			reset = min(reset, r.RuleReset)
		}
	}
	// The provider looked at its clock between our send and its answer.
	earliest, latest := r.SentAt+reset-blur, now+reset
	switch older := latest+blur < q.resetAt; {
	case older && r.SentAt <= q.seenAt:
		return false
	case older, r.SentAt >= q.resetAt, earliest > q.resetAt, r.Reset == 0 && r.SentAt > q.seenAt:
		if q.moves++; now >= q.resetAt-blur {
			q.moves = 0
		}
		q.windowEnded(q.remaining < 1 || q.moves > 0)
		q.remaining, q.resetAt, q.seenAt = float64(r.Remaining), latest, now
		q.margin *= 0.95
	default:
		sameWindow = true
		if r.Throttled && r.Remaining == 0 && r.SentAt >= q.seenAt {
			q.margin = min(q.margin+1, float64(r.Limit)/4)
		}
		q.remaining, q.resetAt = min(q.remaining, float64(r.Remaining)), min(q.resetAt, latest)
	}
	q.limit, q.refill, q.scouted = r.Limit, 0, q.scouted && now >= q.resetAt
	q.longest = max(q.longest, reset)
	q.forgetAt = q.resetAt + max(q.longest, reportPatience)
	return sameWindow
}
