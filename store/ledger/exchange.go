package ledger

import (
	"errors"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/link/stored"
	"github.com/throttle/throttle/store"
)

type instant = budget.Instant

const (
	answerLife  = time.Minute             // how long a repeated batch is recognised
	longestWait = 3e15 * time.Microsecond // 95 years, as in Redis's script, so that sums cannot overflow
)

var errOvertaken = errors.New("ledger: a later batch of this replica has already been applied")

// An exchange is one attempt to apply a batch. It does what redisstore's script
// does, and a test gives both the same random batches.
type exchange struct {
	batch  *store.Batch
	keys   keys
	values [][]byte // as read, by key
	writes []Record

	now     instant // a whole number of microseconds
	dest    destination
	budgets []sharedBudget
}

// run applies the batch. own is the last reading that this process took.
func (x *exchange) run(clock time.Time, own reading) (store.Answer, error) {
	var last lastAnswer
	if err := errors.Join(x.read(destinationKey, &x.dest), x.read(answerKey, &last)); err != nil {
		return store.Answer{}, err
	}
	hasAskedBefore := x.values[answerKey] != nil
	if hasAskedBefore && last.serial > x.batch.Serial {
		return store.Answer{}, errOvertaken
	}
	if hasAskedBefore && last.serial == x.batch.Serial {
		return last.Answer, nil
	}

	x.dest.tick(instant(clock.UnixMicro())*time.Microsecond, own)
	x.now = x.dest.now
	answer := store.Answer{Stamp: store.Stamp(x.now.Microseconds()), Lifts: x.dest.liftCount}
	if x.batch.Keep > 0 || x.dest.epoch == 0 {
		x.dest.keep(x.batch.Keep)
		if err := x.count(&answer); err != nil {
			return store.Answer{}, err
		}
	}
	answer.Epoch = x.dest.epoch
	if err := x.apply(&answer); err != nil {
		return store.Answer{}, err
	}
	x.write(destinationKey, &x.dest, max(x.dest.expires, x.dest.lastPauseEnd))
	return answer, nil
}

// apply carries out the batch's updates and claims, and completes the answer. It does
// neither if the replica must first hear that the store was lost, or of its rules' numbers.
func (x *exchange) apply(answer *store.Answer) (err error) {
	if answer.Lost(x.batch) {
		return nil
	}
	answer.Numbers, err = x.numberRules()
	if err != nil || answer.Numbers != nil {
		return err
	}
	if err := x.readBudgets(); err != nil {
		return err
	}
	for i := range x.batch.Updates {
		if err := x.update(&x.batch.Updates[i]); err != nil {
			return err
		}
	}
	answer.Results = x.decideClaims()
	x.writeBudgets()
	x.write(answerKey, &lastAnswer{x.batch.Serial, *answer}, x.now+answerLife)
	return nil
}

// after returns the time d from now.
func (x *exchange) after(d time.Duration) instant { return end(x.now, nil, d) }

// end returns when a term that began at start is over, rounded up as fits the limit.
func end(start instant, limit *budget.Limit, term time.Duration) instant {
	at := start.Microseconds() + stored.Micros(min(term, longestWait))
	step := stored.Rounding(limit, term)
	return instant((at+step-1)/step*step) * time.Microsecond
}
