package ledger

import (
	"fmt"
	"math"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/meter"
	"github.com/throttle/throttle/internal/wire"
)

const (
	accountVersion = 1
	deepestDebt    = 1e18 // keeps sums of units from overflowing
	rounding       = 1e-9 // the part of a unit that floating point may lose
)

// An account is what a store keeps of one bucket or window.
//
// Unlike a budget.Meter, it does not point at running calls, so it can be saved. Each
// charge instead has an end: when a window gets the units back, or a bucket
// starts to refill them. A call is charged with a late end, which is moved when
// the call's real date is known.
//
// The zero account has nothing spent. Call Advance before Left, Wait or Move.
// It is not safe for concurrent use.
type account struct {
	shape   budget.Shape // of the last limit, unless that counted slots
	charges meter.Log    // those that have not ended

	// A bucket is kept as what it lacks, and not in a rate.Limiter, since the
	// processes that share it may each give it another size and rate.
	deficit float64
	dated   instant // when it lacked that much
	fullAt  instant // when it was last known to be full

	now   instant
	limit *budget.Limit
}

// Advance brings a up to now under a valid limit, which need not be the one that
// it was saved under. It reports whether it had to carry what is spent from a
// bucket to a window or back, in which case a should be saved.
func (a *account) Advance(now instant, limit *budget.Limit) (converted bool) {
	if a.limit != nil && *a.limit == *limit && a.now == now {
		return false
	}
	a.now, a.limit = now, limit
	for _, e := range a.charges.Entries {
		if e.Expires > now {
			break
		}
		if a.shape == budget.Bucket {
			a.drain(e.Expires, e.Units)
		} else {
			a.deficit = 0
		}
	}
	a.charges.Expire(now)
	shape := limit.Shape()
	if shape == a.shape || shape == budget.Slots {
		return false
	}
	involvesBucket := a.shape == budget.Bucket || shape == budget.Bucket
	converted = a.shape != 0 && involvesBucket
	if converted {
		a.convert()
	}
	a.shape = shape
	return converted
}

// convert carries what is spent from a bucket to a window, or the other way.
// During a rolling deploy that happens to and fro, so a window remembers the
// deficit that it took over, which goes on refilling if it is handed back.
func (a *account) convert() {
	toBucket := a.limit.Shape() == budget.Bucket
	spent := a.charges.Spent
	if toBucket {
		spent = max(0, spent-int64(math.Ceil(a.deficit)))
	}
	a.drain(a.now, spent)
	a.deficit = min(a.deficit, float64(a.limit.Size()))
	a.charges = meter.Log{}
	if !toBucket {
		a.Charge(a.now+a.lifetime(), int64(math.Ceil(a.deficit)))
	}
}

// deficitAt returns what the bucket lacks at t, after refilling until then.
func (a *account) deficitAt(t instant) float64 {
	return max(0, a.deficit-a.limit.Rate()*(t-a.dated).Seconds())
}

// drain takes n units out of the bucket at date. A negative n puts units back.
func (a *account) drain(date instant, n int64) {
	if date > a.dated {
		a.deficit, a.dated = a.deficitAt(date), date
		if a.deficit == 0 {
			a.fullAt = date
		}
	}
	a.deficit = min(max(0, a.deficit+float64(n)), deepestDebt)
}

// Left returns the whole units that can be taken, which is negative in debt.
func (a *account) Left() int64 {
	switch a.limit.Shape() {
	case budget.Bucket:
		return int64(math.Floor(a.tokens() + rounding))
	case budget.Counter: // what has begun to fade does not count
		return a.limit.Size() - a.charges.ExpiringAfter(a.now+a.limit.Period())
	}
	return a.limit.Size() - a.charges.Spent
}

func (a *account) tokens() float64 {
	return float64(a.limit.Size()) - (float64(a.charges.Spent) + a.deficitAt(a.now))
}

// Wait returns zero if n units can be taken, and otherwise how long to wait
// before asking again. A charge may yet be moved earlier, so the wait errs on
// the short side. A cost above the limit's size can be taken when nothing is spent.
func (a *account) Wait(n int64) time.Duration {
	l := a.limit
	room := max(0, l.Size()-n) // the most that may stay spent
	switch {
	case l.Shape() == budget.Bucket:
		return a.bucketWait(min(n, l.Size()))
	case a.charges.Spent <= room:
		return 0
	case l.ByClock():
		return max(0, a.charges.FallsTo(a.now, room)-a.now)
	case l.Shape() == budget.Counter:
		return a.counterWait(room)
	}
	wait := max(0, a.charges.FallsTo(a.now, room)-a.now)
	return min(wait, l.Period()) // a running call's charge ends later than that, until it is moved
}

func (a *account) bucketWait(n int64) time.Duration {
	short := float64(n) - a.tokens()
	if short <= rounding {
		return 0
	}
	return a.refillTime(short)
}

func (a *account) counterWait(room int64) time.Duration {
	l := a.limit
	wait := a.charges.EstimateFallsTo(a.now, room, l.Period(), 1) - a.now
	movable := a.lastEnd() - a.lifetime() - a.now // how much earlier the last charge may yet end
	if movable <= 0 {
		return wait
	}
	oneUnit := max(1, l.Period()/time.Duration(l.Size())) // asking more often than this gains nothing
	return max(wait-movable, min(wait, oneUnit))
}

// lastEnd returns when the last charge ends, or zero if there is none.
func (a *account) lastEnd() instant {
	log := a.charges.Entries
	if len(log) == 0 {
		return 0
	}
	return log[len(log)-1].Expires
}

func (a *account) lifetime() time.Duration {
	return meter.Lifetime(a.limit.Period(), a.limit.Shape() == budget.Counter)
}

func (a *account) refillTime(tokens float64) time.Duration {
	return time.Duration(math.Ceil(meter.RefillTime(tokens, a.limit.Rate())))
}

// Charge spends n units until end, as debt if need be.
func (a *account) Charge(end instant, n int64) {
	n = min(n, deepestDebt-a.charges.Spent)
	if n > 0 {
		a.charges.Add(end, n, 1)
	}
}

// Move replaces a charge of n units that ends at from with one of used units
// that ends at to.
func (a *account) Move(from, to instant, n, used int64) {
	ended := n - a.charges.Refund(from, n, 1)
	if a.limit.Shape() != budget.Bucket {
		wasReset := ended != 0 && from > a.now // only ResetsAt gives units back before their end
		if to > a.now && !wasReset {
			a.Charge(to, used)
		}
		return
	}
	switch {
	case to > a.now && ended == 0:
		a.Charge(to, used)
	case used > ended:
		a.drain(min(to, a.now), used-ended)
	case a.fullAt <= from: // a refund, unless refilling has already given the units back
		a.drain(a.dated, used-ended)
	}
}

// ResetsAt makes every charge end by the given time.
func (a *account) ResetsAt(at instant) { a.charges.ExpireBy(at) }

// IdleAt returns when a will be as good as new, so that forgetting it grants
// nothing. A bucket can tell only once Advance has given it its rate.
func (a *account) IdleAt() (at instant, known bool) {
	switch {
	case a.shape != budget.Bucket:
		return a.lastEnd(), true
	case a.limit == nil || a.limit.Shape() != budget.Bucket:
		return 0, false
	}
	at = max(a.lastEnd(), a.dated)
	refill := a.refillTime(a.deficit + float64(a.charges.Spent))
	return at + min(refill, budget.Never-max(0, at)), true
}

// AppendBinary adds a's saved form, which has a version, to data. It never fails.
func (a *account) AppendBinary(data []byte) ([]byte, error) {
	data = wire.AppendNumbers(data, accountVersion, int64(a.shape), int64(math.Float64bits(a.deficit)),
		int64(a.dated), int64(a.fullAt), int64(len(a.charges.Entries)))
	var last instant
	for _, e := range a.charges.Entries {
		data = wire.AppendNumbers(data, int64(e.Expires-last), e.Units)
		last = e.Expires
	}
	return data, nil
}

// UnmarshalBinary replaces a with what AppendBinary saved.
func (a *account) UnmarshalBinary(data []byte) error {
	r := wire.NewNumberReader(data)
	if version := r.Next(); version != accountVersion {
		return fmt.Errorf("the account is version %d, and this release reads version %d", version, accountVersion)
	}
	var saved account
	saved.shape = budget.Shape(r.Next())
	saved.deficit = math.Float64frombits(uint64(r.Next()))
	saved.dated = instant(r.Next())
	saved.fullAt = instant(r.Next())
	valid := saved.shape < budget.Slots && saved.deficit >= 0 && saved.deficit <= deepestDebt

	log := &saved.charges
	count := r.Count()
	log.Entries = make([]meter.Entry, count, count+1) // room for the next charge
	var last instant
	for i := range log.Entries {
		e := meter.Entry{Expires: last + instant(r.Next()), Units: r.Next()}
		inOrder := i == 0 || e.Expires > last
		fits := e.Units > 0 && e.Units <= deepestDebt-log.Spent
		valid = valid && inOrder && fits
		log.Entries[i] = e
		log.Spent += e.Units
		last = e.Expires
	}
	if r.Close() != nil || !valid {
		return wire.ErrMalformed
	}
	*a = saved
	return nil
}
