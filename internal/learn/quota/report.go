package quota

import (
	"slices"
	"time"

	"github.com/throttle/throttle/retryafter"
)

const (
	maxMeters = 16
	// keptIdle is how long the trust in an outdated meter is kept, while there is room.
	keptIdle = 10 * time.Minute
	// A meter is low when no more than one part in so many remains.
	lowPart = 4
)

// Report is what a response says about one of the provider's meters, and the call that brought it.
type Report struct {
	retryafter.Quota
	SentAt    Instant
	Flying    int64 // the units of other calls in flight
	Throttled bool
	Wait      time.Duration // that the throttle stated

	// Rule is the one that a classifier has tied the meter to, or "". A tied meter needs no test.
	Rule string
	// Covered says that a configured limit already keeps the calls within the meter.
	Covered bool
	// RuleReset is the time until such a limit resets by the clock, or zero.
	RuleReset time.Duration
}

// Result is what a Report led to.
type Result struct {
	News     bool          // the meter or its limit was not known before
	Explains bool          // the meter is spent, and so the cause of the throttle
	ResetAt  Instant       // when the current window ends, or zero if that is not sure
	Longest  time.Duration // a lower bound on the window's length
}

// Read takes in a report.
func (ms *Meters) Read(now Instant, r *Report, call Call) Result {
	if r.Remaining < 0 || r.Reset < 0 {
		return Result{}
	}
	m, news := ms.find(now, r, call)
	if m == nil {
		return Result{}
	}
	if !ms.apart && !r.Covered && m.countsApart(now, r, call) {
		ms.apart = true
		ms.list = slices.DeleteFunc(ms.list, func(m meter) bool { return !m.tied })
		return ms.Read(now, r, call)
	}
	if !r.Covered || ms.apart {
		m.routes.add(call)
	}
	sameWindow := m.read(now, r)
	result := Result{News: news, Longest: m.longest}
	if r.Throttled && r.Remaining < call.Cost(r.Unit) {
		result.Explains = m.refused(now, r)
	}
	dated := !m.isBucket() && r.Reset > 0 && r.Reset < LongestReset
	trusted := m.tied || sameWindow && !m.doubted
	if dated && trusted {
		result.ResetAt = m.resetAt
	}
	return result
}

// read reports whether r is of the window that m already had.
func (m *meter) read(now Instant, r *Report) (sameWindow bool) {
	if m.ignored() { // so it has not been counting
		m.flying, m.lastSent = r.Flying, r.SentAt
	}
	m.redundant = r.Covered
	m.reportedAt = now
	m.vouched = m.vouched || r.vouches()
	m.size = r.size(m.size)
	mostlyLeft := r.Remaining > 0 && 2*r.Remaining >= r.Limit
	if mostlyLeft && m.testedAt >= m.resetAt-coarseBlur {
		m.testedAt = 0 // the test went so late that it found the next window
	}
	if r.Refills && r.Limit > 0 {
		m.readBucket(now, r)
		return false
	}
	return m.readWindow(now, r)
}

func (r *Report) vouches() bool {
	if r.Throttled {
		return r.Flying == 0
	}
	return r.Remaining <= max(1, r.Limit/lowPart)
}

// size returns how much the meter holds, given the most that it was known to.
func (r *Report) size(known int64) int64 {
	if r.Limit > 0 {
		return r.Limit
	}
	return max(known, r.Remaining+1)
}

// refused takes in a throttle that shows the meter spent, and reports whether that is its cause.
func (m *meter) refused(now Instant, r *Report) (explains bool) {
	if m.redundant && !m.tied {
		return false
	}
	if r.Wait > 0 && !m.isBucket() { // a stated wait outranks the provider's other headers
		m.resetAt = min(m.resetAt, now+r.Wait)
	}
	explains = m.tied || m.isBucket() || m.fitsAWindow(r)
	if explains {
		m.agreed()
	}
	return explains
}

// fitsAWindow reports whether a throttle's reset can be the end of a window. One
// far beyond the stated wait is not, nor one that keeps moving.
func (m *meter) fitsAWindow(r *Report) bool {
	if r.Wait > 0 {
		return r.Wait+time.Second >= r.Reset/2
	}
	return r.Reset > 0 && (r.Reset <= 2*time.Second || m.moves < movesOfABucket)
}

// find returns the meter that a report is about, making it if there is room.
// news says that the meter or its limit was not known.
func (ms *Meters) find(now Instant, r *Report, call Call) (m *meter, news bool) {
	for i := range ms.list {
		m := &ms.list[i]
		if m.isAbout(r) && (!ms.apart || m.routes.bind(call)) {
			return m, m.limit != r.Limit
		}
	}
	m = ms.spare(now)
	if m != nil {
		tied := r.Rule != ""
		*m = meter{
			name: r.Name, unit: r.Unit, rule: r.Rule, flying: r.Flying, lastSent: r.SentAt,
			trust: trust{tied: tied}, routes: routes{all: tied},
		}
	}
	return m, true
}

// isAbout tells meters apart by name and unit, and those with no name by their limit.
func (m *meter) isAbout(r *Report) bool {
	if m.name != r.Name || m.unit != r.Unit || m.rule != r.Rule {
		return false
	}
	return m.tied || r.Name != "" || m.limit == r.Limit
}

// spare returns room for one more meter, or nil.
func (ms *Meters) spare(now Instant) *meter {
	var oldest *meter
	for i := range ms.list {
		m := &ms.list[i]
		if now >= m.forgetAt && (oldest == nil || m.forgetAt < oldest.forgetAt) {
			oldest = m
		}
	}
	if len(ms.list) == maxMeters || oldest != nil && now-oldest.forgetAt >= keptIdle {
		return oldest
	}
	ms.list = append(ms.list, meter{})
	return &ms.list[len(ms.list)-1]
}

// countsApart reports whether a report cannot be of the count that m has from
// other routes: it is later and of the same window, and yet no lower.
func (m *meter) countsApart(now Instant, r *Report, call Call) bool {
	if m.tied || m.isBucket() || m.moves >= movesOfABucket {
		return false
	}
	laterInWindow := r.SentAt >= m.reportedAt && now < m.resetAt-coarseBlur
	noLower := r.Remaining > 0 && float64(r.Remaining) >= m.remaining
	if !laterInWindow || !noLower {
		return false
	}
	return m.routes.several() || !m.routes.bind(call)
}
