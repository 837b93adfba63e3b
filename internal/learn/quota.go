package learn

import (
	"slices"
	"time"
)

// Reading is what a response reports about one of the provider's meters. Its fields
// are those of retryafter.Quota, which explains them.
type Reading struct {
	Name, Unit       string
	Limit, Remaining int64
	Reset, Window    time.Duration
	Refills, Coarse  bool
}

// Report is a Reading, and the call that brought it.
type Report struct {
	Reading
	SentAt    Instant
	Flying    int64 // the units of other calls in flight
	Throttled bool
	Wait      time.Duration // that the throttle stated

	// Tied says that a classifier has named the meter's rule, so it needs no test.
	Tied bool
	// Covered says that a configured limit already keeps the calls within the meter.
	Covered bool
	// RuleReset is the time until such a limit resets by the clock, or zero.
	RuleReset time.Duration
}

// Reported is what a Report led to.
type Reported struct {
	News     bool          // the meter or its limit was not known before
	Explains bool          // the meter is spent, and so the cause of the throttle
	ResetAt  Instant       // when the current window ends, or zero if that is not sure
	Longest  time.Duration // a lower bound on the window's length
}

// trust is how far a meter is believed. Headers may be cached, lag behind, or mean
// something else, so at "none left" one call goes to test them.
type trust struct {
	tied      bool
	redundant bool    // a rule does its work
	doubted   bool    // a call has passed against it; it is ignored until a refusal agrees
	credit    int     // spent windows for which it is believed without a test
	earned    int     // the credit that the last refusal gave, which doubles each time
	testAt    Instant // when a call last went against it
}

const mostCredit = 64

func (t *trust) believed() bool { return t.tied || t.credit > 0 && !t.doubted && !t.redundant }

func (t *trust) ignored() bool { return !t.tied && (t.doubted || t.redundant) }

func (t *trust) windowEnded(spent bool) {
	if spent && t.credit > 0 {
		t.credit--
	}
}

func (t *trust) agreed() {
	if !t.believed() {
		t.earned = min(max(1, 2*t.earned), mostCredit)
		t.credit, t.doubted = t.earned, false
	}
	t.testAt = 0
}

// routes are those that have reported a meter, and that it therefore binds. One
// that three share is taken to be every route's.
type routes struct {
	known [2]uint64
	all   bool
}

func (r *routes) binds(call Call) bool {
	return r.all || slices.Contains(r.known[:], call.Identity().Route)
}

func (r *routes) add(call Call) {
	switch {
	case r.binds(call):
	case r.known[1] != 0:
		r.all = true
	default:
		r.known = [2]uint64{call.Identity().Route, r.known[0]}
	}
}

// meters are all that a lane's answers report, told apart by name, unit and limit.
type meters struct {
	list []meter
	// apart says that routes which report alike have turned out to count apart.
	apart bool
}

const (
	maxMeters = 16
	// coarseBlur is how far off a reset in whole seconds may be.
	coarseBlur = 1500 * time.Millisecond
)

// spentUntil returns until when believed meters are sure to hold the call: those
// that bind every route, or the others.
func (m *meters) spentUntil(now Instant, call Call, everyRoute bool) (at Instant) {
	for i := range m.list {
		if q := &m.list[i]; q.believed() && q.all == everyRoute {
			if until := q.earliest(now, call.Cost(q.unit)); until > max(at, now) && q.binds(call) {
				at = until
			}
		}
	}
	return at
}

func (m *meters) insist(now Instant, call Call) bool {
	for i := range m.list {
		if q := &m.list[i]; q.believed() && q.readyAt(now, call.Cost(q.unit)) > now && q.binds(call) {
			return true
		}
	}
	return false
}

func (m *meters) readyAt(now Instant, call Call) (at Instant) {
	for i := range m.list {
		q := &m.list[i]
		if q.ignored() {
			continue
		}
		until := q.readyAt(now, call.Cost(q.unit))
		if until <= max(at, now) || !q.binds(call) {
			continue
		}
		if !q.believed() && q.refill == 0 { // a test goes once the calls in flight are answered
			if until = min(until, q.lastSent+reportPatience); q.flying == 0 {
				continue
			}
		}
		at = max(at, until)
	}
	return at
}

func (m *meters) sent(now Instant, call Call) {
	for i := range m.list {
		if q := &m.list[i]; !q.ignored() && q.binds(call) {
			cost := call.Cost(q.unit)
			if q.testAt == 0 && q.earliestAlone(now, cost) > now {
				q.testAt = now
			}
			q.sent(now, cost)
		}
	}
}

func (m *meters) landed(call Call, flying int32) {
	for i := range m.list {
		if q := &m.list[i]; flying == 0 || q.ignored() {
			q.flying = 0
		} else if q.flying > 0 && q.binds(call) {
			q.flying = max(0, q.flying-call.Cost(q.unit))
		}
	}
}

func (m *meters) passed(sentAt Instant, call Call) {
	for i := range m.list {
		if q := &m.list[i]; q.testAt != 0 && sentAt >= q.testAt && q.binds(call) {
			q.doubted, q.credit, q.testAt = true, 0, 0
		}
	}
}

func (m *meters) idle(now Instant) bool {
	return !slices.ContainsFunc(m.list, func(q meter) bool { return now < q.forgetAt })
}

// find returns the meter that a report is about, making it if there is room.
func (m *meters) find(now Instant, r *Report, call Call) (q *meter, isNew bool) {
	spare := -1
	for i := range m.list {
		q := &m.list[i]
		if q.name == r.Name && q.unit == r.Unit && q.tied == r.Tied && (r.Tied || r.Name != "" || q.limit == r.Limit) && (!m.apart || q.binds(call)) {
			return q, q.limit != r.Limit
		}
		if now >= q.forgetAt && (spare < 0 || q.forgetAt < m.list[spare].forgetAt) {
			spare = i
		}
	}
	if len(m.list) < maxMeters && (spare < 0 || now-m.list[spare].forgetAt < quietSpell) {
		spare, m.list = len(m.list), append(m.list, meter{})
	}
	if spare < 0 {
		return nil, false
	}
	m.list[spare] = meter{name: r.Name, unit: r.Unit, flying: r.Flying, lastSent: r.SentAt, trust: trust{tied: r.Tied}, routes: routes{all: r.Tied}}
	return &m.list[spare], true
}

// Report takes in a reading of a meter.
func (s *State) Report(now Instant, r *Report, call Call) (reported Reported) {
	m := &s.meters
	if r.Remaining < 0 || r.Reset < 0 {
		return reported
	}
	q, isNew := m.find(now, r, call)
	if q == nil {
		return reported
	}
	if !m.apart && !r.Covered && q.countsApart(now, r, call) {
		m.apart, m.list = true, slices.DeleteFunc(m.list, func(q meter) bool { return !q.tied })
		return s.Report(now, r, call)
	}
	if q.ignored() {
		q.flying, q.lastSent = r.Flying, r.SentAt
	}
	if q.redundant = r.Covered; !r.Covered || m.apart {
		q.add(call)
	}
	if q.testAt >= q.resetAt-coarseBlur && 2*r.Remaining >= r.Limit && r.Remaining > 0 {
		q.testAt = 0 // it went so late that it found the next window
	}
	sameWindow := false
	if r.Refills && r.Limit > 0 {
		q.reportBucket(now, r)
	} else {
		sameWindow = q.reportWindow(now, r)
	}
	q.reportedAt = now

	if r.Throttled && r.Remaining < call.Cost(r.Unit) && (q.tied || !q.redundant) {
		if r.Wait > 0 && q.refill == 0 { // which outranks the provider's other headers
			q.resetAt = min(q.resetAt, now+r.Wait)
		}
		// A reset far beyond the wait, or one that keeps moving, is no window's end.
		if reported.Explains = q.tied || q.refill > 0 || r.Wait+time.Second >= r.Reset/2 && (r.Wait > 0 || r.Reset > 0) || r.Wait == 0 && r.Reset > 0 && q.moves < 3; reported.Explains {
			q.agreed()
		}
	}
	reported.News, reported.Longest = isNew, q.longest
	if q.refill == 0 && r.Reset > 0 && r.Reset < longestTrust && (q.tied || sameWindow && !q.doubted) {
		reported.ResetAt = q.resetAt
	}
	return reported
}

// countsApart reports whether a report cannot be of the count that q has from
// other routes: it is later and of the same window, and yet no lower.
func (q *meter) countsApart(now Instant, r *Report, call Call) bool {
	later := r.SentAt >= q.reportedAt && now < q.resetAt-coarseBlur && q.refill == 0 && q.moves < 3
	return !q.tied && later && r.Remaining > 0 && float64(r.Remaining) >= q.remaining &&
		(q.all || q.known[1] != 0 || !q.binds(call))
}
