package throttle

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/throttle/throttle/internal/engine"
	"github.com/throttle/throttle/internal/hours"
)

// WithRescheduling is for calls made by jobs, which can be put back in a job queue.
// A call that waiting would help is given a time of its own to come back, in
// [Error.RescheduleAt] and [Receipt.RescheduleAt]. The times are spread over what the
// call's budgets will allow, so a backlog of any size runs about twice a job. With
// [Error.RetryAt] all of it would come back at once, again and again.
//
// A time is only advice. It takes no units, and the job need not come back. Processes
// that share a Store share the times, and each [Priority] has its own.
func WithRescheduling(ctx context.Context) context.Context {
	return with(ctx, func(o *options) { o.reschedule = true })
}

// WithFirstWait replaces the longest wait until a call under the context has been
// sent and not throttled. Later calls wait as usual. So a job can give up quickly
// while it has done nothing, and hold on once running it again would repeat a call.
// Zero or less means not to wait. A later [WithMaxWait] overrides it.
func WithFirstWait(ctx context.Context, wait time.Duration) context.Context {
	return with(ctx, func(o *options) { o.first = &firstWait{wait: max(wait, time.Nanosecond)} })
}

type firstWait struct {
	wait time.Duration
	over atomic.Bool
}

// ResetRescheduling forgets the times given out for a destination, in every process
// that shares the Store. Call it after deleting a backlog of jobs, or new ones would be
// booked behind it. Times are also forgotten once none has been given out for an hour,
// for two periods of the longest limit, and for as long as 60 calls take.
func (t *Transport) ResetRescheduling(ctx context.Context, host string) error {
	d, _, err := t.anyDestination(host)
	if err != nil {
		return err
	}
	return exported(d.ResetRescheduling(ctx))
}

// A booking is the time that a call was given.
type booking struct {
	at, madeAt time.Time
	lane       engine.Lane
}

// rescheduled gives a refusal its RescheduleAt, if the caller wants one. It returns err.
func (c *call) rescheduled(err error) error {
	if c.options.reschedule {
		if refusal, ok := errors.AsType[*Error](err); ok && (!refusal.RetryAt.IsZero() || errors.Is(err, ErrClosed)) {
			refusal.RescheduleAt = c.book(refusal.RetryAt)
		}
	}
	return err
}

// book returns the call's time, and tells its receipts.
func (c *call) book(retryAt time.Time) time.Time {
	b := booking{madeAt: time.Now(), lane: c.engine.Lane()}
	// An SDK that retries at once must not book a time with each try.
	for _, r := range c.options.receipts {
		if earlier := r.booked(); earlier.lane == b.lane && earlier.at.After(b.madeAt) && !earlier.at.Before(retryAt) {
			b.at = earlier.at
		}
	}
	if b.at.IsZero() {
		var forbidden []hours.Span
		for _, r := range c.curfews {
			forbidden = append(forbidden, r.During.span)
		}
		b.at = c.engine.Reschedule(retryAt, forbidden)
	}
	for _, r := range c.options.receipts {
		r.setBooking(b)
	}
	return b.at
}

// A timedError is a provider's own error, with the refusal that says when to come back.
type timedError struct{ own, refusal error }

func (e timedError) Error() string   { return e.own.Error() }
func (e timedError) Unwrap() []error { return []error{e.own, e.refusal} }

// withTime adds the refusal to own if it has a RescheduleAt.
func withTime(own, refusal error) error {
	if e, ok := errors.AsType[*Error](refusal); ok && !e.RescheduleAt.IsZero() {
		return timedError{own, refusal}
	}
	return own
}

// curfewRefusal returns the refusal of a call that is forbidden at this hour, or nil.
func (c *call) curfewRefusal() *engine.Refusal {
	now := engine.Instant(time.Now().UnixNano())
	for _, r := range c.curfews {
		if end := r.During.span.End(now); end > now {
			refusal := c.engine.Refusal(ErrNotInPlan, &r.budgets)
			refusal.RetryAt = time.Unix(0, int64(end))
			return refusal
		}
	}
	return nil
}

// endJobCall does what a call made by a job leaves to do once it has ended.
func (c *call) endJobCall() {
	s := c.engine.Summary()
	if s.Attempts == 0 {
		return
	}
	harmless := c.harmless(Kind(s.Kind))
	if c.options.first != nil && !harmless {
		c.options.first.over.Store(true)
	}
	switch {
	case !c.options.reschedule || c.exempt:
	case !harmless:
		c.engine.Observe()
		for _, r := range c.options.receipts {
			r.dropBooking(c.engine.Lane(), c.engine.SentAt())
		}
	case len(c.options.receipts) > 0 && c.Request.Context().Err() == nil:
		c.book(c.engine.ResumeAt())
	}
}

// RescheduleAt returns when a job should run again, if its call was made with
// [WithRescheduling] and was refused or ended in a throttle. Otherwise it is zero.
// It is zero again once a later call on the same budgets has gone through, as when
// an SDK retries.
func (r *Receipt) RescheduleAt() time.Time { return r.booked().at }

func (r *Receipt) booked() booking {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.booking
}

func (r *Receipt) setBooking(b booking) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.booking = b
}

func (r *Receipt) dropBooking(lane engine.Lane, sentAt time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.booking.lane == lane && !sentAt.Before(r.booking.madeAt) {
		r.booking = booking{}
	}
}
