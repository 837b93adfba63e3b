package budget

import (
	"math"
	"time"

	"github.com/throttle/throttle/internal/heap"
	"github.com/throttle/throttle/internal/meter"
)

// Instant is a moment, as the time since the Unix epoch.
type Instant = time.Duration

// Never is the Instant returned when waiting alone will not help.
const Never Instant = math.MaxInt64

// farFuture bounds computed waits, so that adding one to an Instant is safe.
const farFuture = 100 * 365 * day

// Meter keeps the account of one budget.
//
// A provider counts a call when it arrives, which is somewhere between our send
// and its answer. So a call first holds its units, which do not come back while
// it is on its way, and is dated when it settles.
//
// Give a Meter its limit with SetLimit before any other use. It is not safe for
// concurrent use, and now must never go back from one call to the next.
type Meter struct {
	limit  *Limit
	held   int64
	holds  heap.Heap[*hold] // those that settle by themselves, by when
	bucket *bucketState     // set if the limit is a bucket
	window meter.Log

	wallAhead time.Duration // see SetWallClock
	history   *history      // nil unless the limit has changed
}

// Hold is one call's units on one Meter. It must stay where it is from Take
// until Settle.
type Hold struct{ entry hold }

type hold struct {
	heap.Place
	settled bool
	units   int64
	taken   Instant
	date    Instant // the latest that the call can have arrived
}

func (h *hold) Before(other *hold) bool { return h.date < other.date }

// Limit returns the limit that m was last given.
func (m *Meter) Limit() *Limit { return m.limit }

// SetWallClock says how far the wall clock is ahead of the Instants that m is
// given, as after it was set or the machine slept. Only a limit that resets by
// the clock follows it.
func (m *Meter) SetWallClock(ahead time.Duration) {
	if ahead == m.wallAhead {
		return
	}
	if m.limit != nil && m.limit.ByClock() {
		for i := range m.window.Entries {
			m.window.Entries[i].Expires -= ahead - m.wallAhead
		}
	}
	m.wallAhead = ahead
	m.history.each(func(a *Meter) { a.SetWallClock(ahead) })
}

// Term is [Limit.Term] by m's wall clock.
func (m *Meter) Term(now, date Instant) time.Duration {
	return m.limit.Term(now+m.wallAhead, date+m.wallAhead)
}

// expiry returns when the units of a call that arrived at date come back to a window.
func (m *Meter) expiry(date Instant) Instant { return m.limit.expiry(date+m.wallAhead) - m.wallAhead }

// ReadyAt returns now if n units can be taken. Otherwise it returns when to ask
// again, unless a Settle or an Adjust comes first. A cost above the limit's size
// is ready when the budget is fully refilled.
func (m *Meter) ReadyAt(now Instant, n int64) Instant {
	m.advance(now)
	need := min(n, m.limit.size) + m.held
	if m.bucket != nil && now < m.bucket.waryUntil && n < m.limit.size {
		need += m.limit.cushion()
	}
	switch {
	case m.limit.algorithm == unlimited:
		return now
	case need > m.limit.size && len(m.holds) > 0:
		return m.due()
	case need > m.limit.size:
		return Never
	case m.limit.primitive == Bucket:
		return m.bucket.safeAt(now, need)
	case m.limit.algorithm == slidingCounter:
		return m.window.EstimateFallsTo(now, m.limit.size-need, m.limit.per, m.limit.clockStep())
	}
	return m.window.FallsTo(now, m.limit.size-need)
}

// Earliest returns a time before which n units, taken a few at a time, cannot
// all have been taken. n may be more than the limit's size.
func (m *Meter) Earliest(now Instant, n int64) Instant {
	m.advance(now)
	l := m.limit
	switch l.primitive {
	case Bucket:
		at := m.bucket.safeAt(now, n+m.held)
		if len(m.holds) > 0 && m.bucket.tokens(now) >= float64(l.size) {
			at -= now - m.holds[0].taken // it may have been refilling since then
		}
		return max(at, now)
	case Window:
		rounds := max(0, n-1) / l.size
		room := l.size - m.held - (n - rounds*l.size)
		at := now
		switch {
		case room < 0 && len(m.holds) > 0:
			at = m.expiry(m.holds[0].taken)
		case room >= 0:
			at = m.window.FallsTo(now, room)
		}
		if l.algorithm == slidingCounter {
			at -= l.per // units start to come back one period before they expire
		}
		return max(at, now) + time.Duration(min(float64(rounds)*float64(l.per), float64(farFuture)))
	}
	return now
}

// Take holds n units for a call that is sent now. Unless it is settled first,
// the call counts as having arrived by the given time.
func (m *Meter) Take(h *Hold, now Instant, n int64, arrivedBy Instant) {
	h.entry = hold{units: n, taken: now}
	m.held += n
	m.Expect(h, arrivedBy)
}

// Expect changes the time by which a call still held counts as having arrived.
func (m *Meter) Expect(call *Hold, arrivedBy Instant) {
	if h := &call.entry; !h.settled && m.limit.per > 0 {
		h.date = arrivedBy
		m.holds.Put(h)
	}
}

// Settle ends a hold: the call had arrived by date, and really cost used units.
// It returns the date that the call was given.
func (m *Meter) Settle(call *Hold, now, date Instant, used int64) Instant {
	h := &call.entry
	if !h.settled {
		if h.InHeap() {
			date = min(date, h.date)
		}
		m.release(h)
		h.date = max(date, h.taken)
		m.advance(h.date)
		m.record(h.date, used)
		return h.date
	}
	m.backdate(h, now, max(date, h.taken))
	if used != h.units {
		m.Adjust(now, h.date, used-h.units)
	}
	return h.date
}

// backdate moves a slow call, which was dated when its slack ran out, to the
// earlier date that its answer shows. A bucket cannot be charged for the past.
func (m *Meter) backdate(h *hold, now, date Instant) {
	slides := m.limit.primitive == Window && !m.limit.ByClock()
	if date < h.date && slides && m.expiry(h.date) > now {
		m.chargeWindow(date, m.window.Refund(m.expiry(h.date), h.units, m.grain()))
		h.date = date
	}
}

// Charge counts n units for calls that arrived at date, with no hold.
func (m *Meter) Charge(date Instant, n int64) { m.record(date, n) }

// Adjust corrects the cost of a call that settled at date. A negative change is
// a refund. A positive one is charged now, as debt if need be.
func (m *Meter) Adjust(now, date Instant, change int64) {
	m.advance(now)
	switch {
	case change > 0:
		m.record(now, change)
	case m.limit.primitive == Bucket:
		m.bucket.refund(now, date, -change)
	case m.limit.primitive == Window:
		m.window.Refund(m.expiry(date), -change, m.grain())
	}
	if change < 0 {
		m.history.each(func(a *Meter) { a.Adjust(now, date, change) })
	}
}

// ResetsAt tells a fixed window that the provider resets it at the given time,
// so that all it has settled comes back by then. It reports false for
// any other limit.
func (m *Meter) ResetsAt(at Instant) bool {
	if m.limit.algorithm == fixedWindow {
		m.window.ExpireBy(at)
	}
	return m.limit.algorithm == fixedWindow
}

// Spent returns the units that are spent or held. Debt takes it past the size.
func (m *Meter) Spent(now Instant) int64 {
	m.advance(now)
	return m.held + m.spent(now)
}

// SpentSince reports whether a window has n units or more that are dated after t.
func (m *Meter) SpentSince(t Instant, n int64) bool {
	t += m.limit.lifetime()
	for i := len(m.window.Entries) - 1; i >= 0 && n > 0 && m.window.Entries[i].Expires > t; i-- {
		n -= m.window.Entries[i].Units
	}
	return n <= 0 && !m.limit.ByClock()
}

// Charges calls yield for all that is spent or held, with its [Limit.Term] and its
// units. Charging each to an empty store reproduces the account.
func (m *Meter) Charges(now Instant, yield func(term time.Duration, units int64)) {
	m.advance(now)
	for _, e := range m.window.Entries {
		yield(e.Expires-now, e.Units)
	}
	if m.limit.primitive == Bucket {
		yield(0, m.spent(now))
	}
	if m.held > 0 && m.limit.per > 0 {
		yield(m.Term(now, now+m.limit.Slack()), m.held)
	}
}

// Tight reports whether more than half of the budget would be gone with n more.
func (m *Meter) Tight(now Instant, n int64) bool {
	if m.limit.per == 0 {
		return false
	}
	need := m.held + n + (m.limit.size+1)/2
	if m.limit.primitive == Bucket {
		return m.bucket.readyAt(now, need) > now
	}
	return m.window.Spent+need > m.limit.size
}

// Idle reports whether m is as good as new, so that forgetting it grants nothing.
func (m *Meter) Idle(now Instant) bool {
	unspent := m.Spent(now) == 0 && len(m.holds) == 0 && len(m.window.Entries) == 0
	return unspent && len(m.earlierAccounts(now)) == 0
}

func (m *Meter) spent(now Instant) int64 {
	switch {
	case m.limit.primitive == Bucket:
		return m.limit.size - int64(math.Floor(m.bucket.tokens(now)))
	case m.limit.algorithm == slidingCounter:
		return m.window.ExpiringAfter(now + m.limit.per)
	}
	return m.window.Spent
}

// advance settles the holds that are due, and returns the units that expired.
func (m *Meter) advance(now Instant) {
	for len(m.holds) > 0 && m.due() <= now {
		h := m.holds[0]
		m.release(h)
		m.record(h.date, h.units)
		if m.bucket != nil {
			m.bucket.waryUntil = h.date + stall - m.limit.Slack()
		}
	}
	m.window.Expire(now)
}

// due returns when the first hold settles by itself. Without a burst nothing can
// go for another interval anyway, and by then an answer may give a better date.
func (m *Meter) due() Instant {
	date := m.holds[0].date
	if m.bucket != nil && m.limit.size == 1 && date != Never {
		return date + m.limit.per/time.Duration(m.limit.n)
	}
	return date
}

func (m *Meter) release(h *hold) {
	m.holds.Remove(h)
	m.held -= h.units
	h.settled = true
}

func (m *Meter) record(date Instant, n int64) {
	switch {
	case n <= 0:
		return
	case m.limit.primitive == Bucket && m.bucket.aside:
		m.bucket.charge(date, min(n, int64(max(0, m.bucket.tokens(date))))) // what another limit allowed is no debt
	case m.limit.primitive == Bucket:
		m.bucket.charge(date, n)
	case m.limit.primitive == Window:
		m.chargeWindow(date, n)
	}
	if m.history != nil {
		m.history.each(func(a *Meter) {
			a.advance(date)
			a.record(date, n)
		})
	}
}

func (m *Meter) chargeWindow(date Instant, n int64) {
	l, log := m.limit, m.window.Entries
	if l.ByClock() && len(log) > 0 && date <= l.latestDate(log[len(log)-1].Expires) {
		m.window.Add(log[len(log)-1].Expires, n, 1) // the same window: no need to ask the calendar
	} else {
		m.window.Add(m.expiry(date), n, m.grain())
	}
}

// grain returns the span within which a window's entries merge, taking the later
// date. That bounds the log however many calls there are; a few are kept exactly.
func (m *Meter) grain() time.Duration {
	cells := int64(1024)
	if m.limit.algorithm == slidingCounter {
		cells = 256 // its whole log is read for each call
	}
	if m.limit.ByClock() || m.limit.size <= cells && int64(len(m.window.Entries)) <= 2*cells {
		return 1
	}
	return max(1, m.limit.per/time.Duration(cells))
}
