package quota

import (
	"math"
	"time"
)

const (
	// reportPatience is how long one call may take to say what a meter really holds,
	// after a reset or when it shows none left. The rest wait for that call.
	reportPatience = time.Second
	// How far off a reset may be, in whole seconds and otherwise.
	coarseBlur, fineBlur = 1500 * time.Millisecond, 100 * time.Millisecond
	// A reset that moves on so many times in a row before it comes is no window's end.
	movesOfABucket = 3
	// A margin loses a twentieth with each window, and is a quarter of the limit at most.
	marginKept, largestMargin = 0.95, 0.25
	// So much evidence shows that a window is longer than a second. A throttle
	// after one second adds 2, and a pass takes off 1.
	overASecond = 4
)

// A meter follows one count in a provider's headers: a window, or a bucket that refills steadily.
type meter struct {
	name, unit, rule string
	trust
	routes routes

	limit     int64   // zero if unknown
	size      int64   // the limit, or else the most that it is known to have held
	remaining float64 // in a window, the least reported; in a bucket, the level at seenAt
	flying    int64   // units in flight

	seenAt               Instant // when the window was first reported
	lastSent, reportedAt Instant
	forgetAt             Instant

	// Of a bucket.
	refill      float64 // units a second
	levelSentAt Instant // when the call that reported the level was sent

	// Of a window.
	resetAt Instant
	margin  float64       // left unspent, because others spend the quota while our calls are on their way
	longest time.Duration // of the resets reported, so no more than the window
	scouted bool          // a call has gone since resetAt
	tooSoon int           // see overASecond
	moves   int           // see movesOfABucket
}

func (m *meter) isBucket() bool { return m.refill > 0 }

func (m *meter) isCurrent(now Instant) bool {
	return now < m.forgetAt && (m.isBucket() || now < m.resetAt)
}

func (m *meter) level(now Instant) float64 {
	return min(float64(m.limit), m.remaining+m.refill*(now-m.seenAt).Seconds())
}

// fitsAt returns when so many units fit, beside those in flight and a margin.
func (m *meter) fitsAt(now Instant, units, flying int64, margin float64) Instant {
	switch {
	case now >= m.forgetAt:
		return now
	case m.isBucket():
		short := float64(min(units, m.limit)) - m.level(now)
		seconds := min(short/m.refill, (m.forgetAt - now).Seconds())
		return now + time.Duration(math.Ceil(seconds*float64(time.Second)))
	case now < m.resetAt:
		// Calls in flight are not taken off what remains for good: some are in it already.
		if float64(flying+units) > m.remaining-math.Floor(margin) {
			return m.resetAt
		}
	case flying == 0:
	case m.scouted && now < m.resetAt+reportPatience:
		return m.resetAt + reportPatience
	case m.limit > 0 && flying+units > m.limit:
		return m.forgetAt
	}
	return now
}

// earliest is fitsAt, unless the answer to a call in flight may show more room.
func (m *meter) earliest(now Instant, units int64) Instant {
	spentWindow := !m.isBucket() && m.remaining <= 0 && now < m.resetAt
	if m.flying > 0 && !spentWindow {
		return now
	}
	return m.fitsAt(now, units, m.flying, m.margin)
}

// keptUntil returns until when the call would eat into what it must
// leave. The user asked for that, so it needs no test.
func (m *meter) keptUntil(now Instant, call Call, flying int64) Instant {
	kept := call.Leaves(m.rule, m.unit, m.size)
	if kept == 0 {
		return now
	}
	units := min(call.Cost(m.unit)+kept, m.size)
	newWindow := !m.isBucket() && now >= m.resetAt
	if newWindow && flying+units <= m.size { // to wait for its first report is only caution
		return now
	}
	return m.fitsAt(now, units, flying, 0)
}

// testAt returns when a call may go to test a window: once those in flight are answered.
func (m *meter) testAt() Instant {
	if m.flying == 0 {
		return 0
	}
	return m.lastSent + reportPatience
}

func (m *meter) sent(now Instant, cost int64) {
	if m.testedAt == 0 && m.fitsAt(now, cost, 0, 0) > now {
		m.testedAt = now
	}
	m.flying += cost
	m.lastSent = now
	m.scouted = now >= m.resetAt
	if m.isBucket() {
		m.remaining, m.seenAt = m.level(now)-float64(cost), now
	}
}

func (m *meter) readBucket(now Instant, r *Report) {
	if r.SentAt < m.levelSentAt {
		return
	}
	switch {
	case r.Window > 0:
		m.refill = float64(r.Limit) / r.Window.Seconds()
	case r.Reset > 0 && r.Remaining < r.Limit:
		m.refill = float64(r.Limit-r.Remaining) / r.Reset.Seconds()
	case m.refill == 0:
		m.refill = float64(r.Limit)
	}
	m.limit, m.remaining = r.Limit, float64(r.Remaining-m.flying)
	m.seenAt, m.levelSentAt = now, r.SentAt
	m.forgetAt = now + min(r.Reset+time.Minute, LongestReset)
}

// readWindow reports whether r is of the window that m already had.
func (m *meter) readWindow(now Instant, r *Report) (same bool) {
	reset, blur := m.untilReset(r), fineBlur
	if r.Coarse || r.Reset == 0 {
		blur = coarseBlur
	}
	// The provider looked at its clock between our send and its answer.
	earliest, latest := r.SentAt+reset-blur, now+reset
	endsSooner := latest+blur < m.resetAt
	if endsSooner && r.SentAt <= m.seenAt {
		return false // a late answer from the window before
	}
	endsLater := r.SentAt >= m.resetAt || earliest > m.resetAt
	undated := r.Reset == 0 && r.SentAt > m.seenAt
	same = !endsSooner && !endsLater && !undated
	if same {
		m.narrowWindow(r, latest)
	} else {
		m.beginWindow(now, r, latest, blur)
	}
	m.limit, m.refill = r.Limit, 0
	m.scouted = m.scouted && now >= m.resetAt
	m.longest = max(m.longest, reset)
	m.forgetAt = m.resetAt + max(m.longest, reportPatience)
	return same
}

func (m *meter) beginWindow(now Instant, r *Report, resetAt Instant, blur time.Duration) {
	m.moves++
	if now >= m.resetAt-blur {
		m.moves = 0
	}
	if m.remaining < 1 || m.moves > 0 {
		m.windowSpent()
	}
	m.remaining = float64(r.Remaining)
	m.resetAt, m.seenAt = resetAt, now
	m.margin *= marginKept
}

func (m *meter) narrowWindow(r *Report, resetAt Instant) {
	if r.Throttled && r.Remaining == 0 && r.SentAt >= m.seenAt {
		m.margin = min(m.margin+1, largestMargin*float64(r.Limit))
	}
	m.remaining = min(m.remaining, float64(r.Remaining))
	m.resetAt = min(m.resetAt, resetAt)
}

// untilReset returns the time to the reset, or a guess if r has none.
func (m *meter) untilReset(r *Report) time.Duration {
	switch {
	case r.Reset == 0 && r.RuleReset > 0:
		return min(max(r.Window, time.Second), LongestReset, r.RuleReset)
	case r.Reset == 0:
		return min(max(r.Window, time.Second), LongestReset)
	case m.mayLastASecond(r):
		m.weighSecond(r)
		return min(r.Reset, time.Second)
	}
	return min(r.Reset, LongestReset)
}

// mayLastASecond reports whether to try again after 1 s, because the quota keeps running out
// and its reset is never over 2 s. In whole seconds, a one-second window often reads as two.
func (m *meter) mayLastASecond(r *Report) bool {
	keepsRunningOut := m.earned > 1
	short := r.Coarse && max(m.longest, r.Reset) <= 2*time.Second
	return keepsRunningOut && short && m.tooSoon < overASecond
}

func (m *meter) weighSecond(r *Report) {
	switch {
	case r.SentAt < m.resetAt:
	case r.Throttled:
		m.tooSoon += 2
	default:
		m.tooSoon = max(0, m.tooSoon-1)
	}
}
