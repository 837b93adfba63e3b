package budget

import (
	"slices"
	"time"

	"github.com/throttle/throttle/internal/meter"
)

// maxEarlier bounds the earlier limits that a Meter goes on counting for.
const maxEarlier = 4

// history is what a Meter keeps beside its own account. All of it is charged
// whenever the Meter is.
type history struct {
	// earlier has the accounts of earlier limits that had not fully refilled. A
	// bucket forgets in seconds what an hourly window has to know if it comes back.
	earlier []*Meter
	// own has what was spent since Inherit.
	own *Meter
}

// SetLimit gives m a valid limit, which must not change afterwards. What was
// spent stays spent, even if m has other limits in between.
func (m *Meter) SetLimit(now Instant, limit *Limit) {
	if m.limit == nil {
		m.reset(limit)
		return
	}
	m.advance(now)
	if m.limit.Equal(*limit) {
		m.limit = limit
		return
	}
	old := &Meter{limit: m.limit, bucket: m.bucket, window: m.window, wallAhead: m.wallAhead}
	if old.bucket != nil {
		old.bucket.aside = true
	}
	accounts, own := append(m.earlierAccounts(now), old), m.ownAccount()
	m.reset(limit)
	m.history = nil
	m.carry(now, m.closest(now, accounts))

	accounts = slices.DeleteFunc(accounts, func(a *Meter) bool { return a.limit.countsLike(limit) || a.Idle(now) })
	if len(accounts) > maxEarlier {
		slices.SortFunc(accounts, func(a, b *Meter) int { return int(b.limit.memory().Seconds() - a.limit.memory().Seconds()) })
		accounts = accounts[:maxEarlier]
	}
	if own != nil {
		own.SetLimit(now, limit)
	}
	if len(accounts) > 0 || own != nil {
		m.history = &history{accounts, own}
	}
}

func (m *Meter) reset(limit *Limit) {
	m.limit = limit
	m.bucket = nil
	m.window = meter.Log{}
	if limit.primitive == Bucket {
		m.bucket = newBucket(limit)
	}
}

// Absorb charges m with what other has spent or holds, but not with what other
// only inherited.
func (m *Meter) Absorb(now Instant, other *Meter) {
	other.advance(now)
	spender := other
	if own := other.ownAccount(); own != nil {
		spender = own
	}
	m.carry(now, m.closest(now, append(spender.earlierAccounts(now), spender)))
	m.record(now, other.held)
}

// Inherit is Absorb for a budget that splits off from other, and may be absorbed
// back into it.
func (m *Meter) Inherit(now Instant, other *Meter) {
	m.Absorb(now, other)
	own := &Meter{wallAhead: m.wallAhead}
	own.reset(m.limit)
	m.history = &history{m.earlierAccounts(now), own}
}

func (m *Meter) ownAccount() *Meter {
	if m.history == nil {
		return nil
	}
	return m.history.own
}

// earlierAccounts returns a copy of the list of those that still know something.
func (m *Meter) earlierAccounts(now Instant) []*Meter {
	if m.history == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(m.history.earlier), func(a *Meter) bool { return a.Idle(now) })
}

// each calls f with every account in h, which may be nil.
func (h *history) each(f func(*Meter)) {
	if h == nil {
		return
	}
	for _, a := range h.earlier {
		f(a)
	}
	if h.own != nil {
		f(h.own)
	}
}

// closest returns the account that counts as m does, or else the one that leaves
// m with the least.
func (m *Meter) closest(now Instant, accounts []*Meter) *Meter {
	closest, most := accounts[0], int64(-1)
	// A slower bucket that was set aside ran up no debt, and may hold more than the one in use.
	latest := accounts[len(accounts)-1].limit
	slowsDown := latest.primitive == Bucket && m.limit.primitive == Bucket && m.limit.Rate() < latest.Rate()
	for _, a := range accounts {
		if a.limit.countsLike(m.limit) && !slowsDown || len(accounts) == 1 {
			return a
		}
		trial := Meter{wallAhead: m.wallAhead}
		trial.reset(m.limit)
		trial.carry(now, a)
		if trial.Spent(now) > most {
			closest, most = a, trial.Spent(now)
		}
	}
	return closest
}

// carry charges m with what old has spent, each unit at the latest date it can have.
func (m *Meter) carry(now Instant, old *Meter) {
	old.advance(now)
	if m.limit.primitive == Window && old.limit.primitive == Window {
		for _, e := range old.window.Entries {
			m.record(min(now, old.limit.latestDate(e.Expires)), e.Units)
		}
		return
	}
	spent := old.spent(now)
	if old.limit.primitive == Window && m.limit.primitive == Bucket {
		spent = min(spent, m.limit.size) // a day's calls are no debt to a bucket
	}
	m.record(now, spent)
	if spent > 0 && m.bucket != nil && old.bucket != nil {
		m.bucket.fullAt = old.bucket.fullAt // what was carried over can still be refunded
	}
}

// latestDate returns the last moment at which units that come back at expires
// can have been spent.
func (l *Limit) latestDate(expires Instant) Instant {
	if l.ByClock() {
		return expires - 2*l.guard() - 1
	}
	return expires - l.lifetime()
}

// countsLike reports whether units come back at the same times under both limits,
// so that the account of either serves for the other.
func (l *Limit) countsLike(other *Limit) bool {
	if l.primitive == Bucket && other.primitive == Bucket {
		return l.Rate() == other.Rate()
	}
	return l.algorithm == other.algorithm && l.per == other.per && sameZone(l.zone, other.zone)
}

// memory returns for how long l goes on counting what was spent.
func (l *Limit) memory() time.Duration {
	return time.Duration(min(float64(l.per)*float64(l.size)/float64(l.n), float64(farFuture)))
}
