package throttle

import (
	"context"
	"errors"
	"time"
)

// Do runs f as soon as op's budgets allow, and again if its verdict is a throttle.
// f makes the call, and returns the zero Verdict for an answer that is not about
// quota. Slots are freed when it returns or panics. [Destination.Classify] and
// [Verdict.AtEnd] are not used.
//
// Under [WithRescheduling], f's error for a throttle is wrapped, so that errors.As
// also finds an [*Error] with the time to come back.
//
// Do returns the error of f's last run. If f never ran, the error is an [*Error]
// or the context's, or says what is wrong with op.Host. Only a [Passed] verdict ends
// in nil: where f gave no error with another, Do returns an [*Error] with [ErrThrottled].
func (t *Transport) Do(ctx context.Context, op Op, f func(context.Context) (Verdict, error)) error {
	c := calls.Get().(*call)
	defer c.finish()
	if err := c.beginOp(ctx, t, &op); err != nil {
		return err
	}
	var throttle error // the provider's own, which says more than our refusal to try again
	for {
		if err := c.admit(); err != nil {
			if _, refused := errors.AsType[*Error](err); refused && throttle != nil {
				return withTime(throttle, err)
			}
			return err
		}
		c.engine.Send()
		verdict, err := f(ctx)
		if err != nil && verdict.isZero() {
			return err // perhaps there was no answer, so there is nothing to learn
		}
		if !c.exempt {
			c.settle(&verdict, 0).FreeSlots()
		}
		if verdict.Kind == Passed {
			return err
		}
		if throttle = err; c.exempt || !c.mayRepeat(verdict.Kind) {
			refusal := c.gaveUp(verdict.Kind)
			if !c.exempt && c.harmless(verdict.Kind) {
				refusal = c.rescheduled(refusal)
			}
			if err == nil {
				return refusal
			}
			return withTime(err, refusal)
		}
	}
}

// gaveUp returns the error for a call whose last verdict was of the given kind.
func (c *call) gaveUp(kind Kind) error {
	refusal := c.engine.GaveUp()
	if kind == Final {
		refusal.RetryAt = time.Time{} // waiting will not help
	}
	return exported(refusal)
}
