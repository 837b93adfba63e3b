package throttle

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/throttle/throttle/internal/engine"
	"github.com/throttle/throttle/internal/httpcall"
)

// defaultJobWait covers the polling of most job queues.
const defaultJobWait = 5 * time.Second

// Job describes one run of a job from a job queue, for [WithJob]. Every field is optional.
type Job struct {
	// Kind names the jobs that make the same calls. How many that is, is learned from
	// their last runs, and the first of a kind runs alone for up to 10 s. With no Kind,
	// a job makes one call, unless [WithJobCalls] says more.
	Kind string

	// Ticket is the [Turn.Ticket] of the job's last run. Any other text is a new job's.
	Ticket string

	// DueAt is when the queue was to run the job. It tells a queue whose workers are
	// all busy from one whose jobs were deleted.
	DueAt time.Time

	// MaxWait is as in [WithFirstWait]. Make it longer than the queue's polling interval.
	// Zero means that of an earlier [WithMaxWait], or else 5 s.
	MaxWait time.Duration
}

// Turn says what to do with a job once it has run.
type Turn struct {
	// At is when to run the job again, without counting a failure. It is zero if the
	// job was not put off, or if running it again could repeat a call.
	At time.Time

	// Ticket is to be kept with the job, in place of the last one. It may be empty.
	Ticket string

	// Wake, if not empty, says that many jobs can go much sooner than they were told.
	// Run now each sleeping job whose Ticket begins with it. If that is not done,
	// they keep their old times.
	Wake string
}

// JobRun is a job that is running. It is safe for concurrent use.
type JobRun struct {
	job     *engine.Job
	receipt *Receipt
	holds   *jobHolds
}

// jobHolds keep Shutdown waiting for a job, on each Transport where it has acted. They
// end with the job's run, or its context.
type jobHolds struct {
	ctx context.Context

	mu      sync.Mutex
	stripes map[*Transport]*engine.Stripe
	unwatch func() bool // set with the first of them
	ended   bool
}

// WithJob is [WithRescheduling] for a job that can keep a ticket from one run to the next.
// The job's first call goes only when it is the job's turn, and its budgets have room for
// all the calls that it will make. Old jobs go before new ones, and tenants take turns.
// A job that could never have that room before the context's deadline is refused with
// [ErrCostTooHigh]. Calls that begin before the job has started ask one after another, so
// one may wait for as long as those before it may, whatever its own [WithMaxWait].
//
// Do the job's work under the returned context, and then call [JobRun.End].
func WithJob(ctx context.Context, job Job) (context.Context, *JobRun) {
	run := &JobRun{job: engine.NewJob(job.Kind, job.Ticket, job.DueAt), holds: &jobHolds{ctx: ctx}}
	wait := cmp.Or(job.MaxWait, chosenOptions(ctx).MaxWait, defaultJobWait)
	ctx = with(WithFirstWait(WithRescheduling(ctx), wait), func(o *options) { o.Job, o.run = run.job, run })
	ctx, run.receipt = WithReceipt(ctx)
	return ctx, run
}

// End gives back the room that the job has not used, and returns its Turn. It may be called again.
func (r *JobRun) End() Turn {
	booked := r.receipt.RescheduleAt()
	at, ticket, wake := r.job.End(!booked.IsZero())
	r.holds.release()
	return Turn{At: cmp.Or(at, booked), Ticket: ticket, Wake: wake}
}

// hold has the Shutdown of c's Transport wait for the job, which can no longer be put off. r may be nil.
func (r *JobRun) hold(c *call) {
	if r == nil {
		return
	}
	h := r.holds
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.ended || h.stripes[c.transport] != nil {
		return
	}
	if h.stripes == nil {
		h.stripes = map[*Transport]*engine.Stripe{}
		h.unwatch = context.AfterFunc(h.ctx, h.release)
	}
	h.stripes[c.transport] = c.counted.Hold()
}

// isAwaitedBy reports whether t's Shutdown waits for the job, and so takes its calls. r may be nil.
func (r *JobRun) isAwaitedBy(t *Transport) bool {
	if r == nil {
		return false
	}
	r.holds.mu.Lock()
	defer r.holds.mu.Unlock()
	return r.holds.stripes[t] != nil
}

func (h *jobHolds) release() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.stripes != nil {
		h.unwatch()
	}
	for _, held := range h.stripes {
		held.Leave()
	}
	h.stripes = nil
	h.ended = true
}

// WithJobCalls says that a job will make n calls like its first, in place of what
// [Job.Kind] has taught. It counts only under [WithJob], and for the job's first call.
// A job with no Kind may make the others elsewhere: their room is kept for 5 s after it ends.
func WithJobCalls(ctx context.Context, n int) context.Context {
	return with(ctx, func(o *options) { o.JobCalls = n })
}

// WithRescheduling is for calls made by jobs, which can be put back in a job queue.
// A call that waiting would help is given a time of its own to come back, in
// [Error.RescheduleAt] and [Receipt.RescheduleAt]. The times are spread over what the
// call's budgets will allow, so a backlog of any size runs about twice a job. With
// [Error.RetryAt] all of it would come back at once, again and again.
//
// Call it once for each run of a job. A job that comes back starts again, so once a call
// under the context may have taken effect and is not idempotent, no call gets a time.
// A job of several calls should go by its Receipt, which takes an earlier time back then.
//
// A time is only advice. It takes no units, and the job need not come back. Processes
// that share a Store share the times, and each [Priority] has its own.
func WithRescheduling(ctx context.Context) context.Context {
	return with(ctx, func(o *options) {
		o.reschedule = true
		o.beginRun()
	})
}

// WithFirstWait replaces the longest wait until a call under the context has been
// sent and not throttled. Later calls wait as usual. So a job can give up quickly
// while it has done nothing, and hold on once running it again would repeat a call.
// Of calls that begin together, the rest wait as usual if the first is let through.
// Zero or less means not to wait. A later [WithMaxWait] overrides it.
//
// With [WithRescheduling], a first call that is throttled and cannot be sent again
// ends in an [*Error], and not in the provider's response, which the job could take
// for a final answer. [Config.RefuseAs429] keeps the response.
func WithFirstWait(ctx context.Context, wait time.Duration) context.Context {
	return with(ctx, func(o *options) {
		o.beginRun()
		o.first = &firstWait{wait: max(wait, time.Nanosecond), turn: make(chan struct{}, 1)}
	})
}

// beginRun starts a job's record of effects, unless the context is a running job's already.
func (o *options) beginRun() {
	if o.first == nil && o.Job == nil {
		o.effects = new(effects)
	}
}

// effects counts the calls that must not be repeated: those that are not idempotent,
// and are on their way or may have taken effect.
type effects struct{ calls atomic.Int64 }

func (e *effects) any() bool { return e != nil && e.calls.Load() > 0 }

// setEffect says whether the call now counts among the effects of its job and its receipts.
func (c *call) setEffect(counts bool) {
	if c.isEffect == counts {
		return
	}
	c.isEffect = counts
	change := int64(-1)
	if counts {
		change = 1
	}
	if c.options.effects != nil {
		c.options.effects.calls.Add(change)
	}
	for _, r := range c.options.receipts {
		r.effects.calls.Add(change)
	}
}

// admitted notes that the call is about to be sent.
func (c *call) admitted() {
	watched := c.options.effects != nil || len(c.options.receipts) > 0
	if watched && !c.idempotent() {
		c.setEffect(true)
		c.options.run.hold(c)
	}
}

// followsEffect reports whether the call is a redirect hop after a request that is
// not idempotent. Whoever retried the call would begin with that request.
func (c *call) followsEffect() bool {
	for hop := c.Request.Response; hop != nil; hop = hop.Request.Response {
		if hop.Request == nil {
			return true
		}
		acts := !Idempotent(hop.Request) || hop.Request.Context().Value(actsKey{}) != nil
		if acts && !httpcall.AsksToResend(hop.StatusCode) {
			return true
		}
	}
	return false
}

type actsKey struct{}

// markedAsActing returns a copy of req that later hops know not to be idempotent, whatever it looks like.
func markedAsActing(req *http.Request) *http.Request {
	return req.WithContext(context.WithValue(req.Context(), actsKey{}, true))
}

// mayComeBack reports whether the call wants a time, and its job can safely run again.
func (c *call) mayComeBack() bool {
	return c.options.reschedule && !c.options.effects.any() && !c.followsEffect()
}

// A firstWait is shared by the calls of one job.
type firstWait struct {
	wait     time.Duration
	turn     chan struct{}        // held by the call that is waiting to be the first
	underWay atomic.Pointer[call] // the first, from its admission to its end
	over     atomic.Bool
}

// takeTurn returns once the attempt has been charged, after its job's turn has come.
func (c *call) takeTurn() error {
	switch {
	case c.options == &noOptions:
		return c.engine.Admit()
	case c.options.Job == nil || c.engine.Attempts() > 0:
		return c.charge()
	case c.mayComeBack():
		return c.engine.AdmitForJob(c.engine.ForbiddenHours(), c.mayComeBack, c.chargeForJob)
	}
	return c.chargeForJob()
}

func (c *call) chargeForJob() error {
	c.engine.AskForJob()
	err := c.charge()
	c.engine.EndWaitForJob(err)
	if err == nil {
		c.admitted() // before the job's next call asks whether it may come back
	}
	return err
}

// charge returns once the attempt has been charged.
func (c *call) charge() error {
	if c.options.usual != nil && c.engine.Attempts() == 0 {
		return c.admitFirst()
	}
	return c.engine.Admit()
}

// admitFirst admits a call that may be its job's first. Such calls ask one at a time.
// If some went and others gave up, the job would repeat the former each time it ran,
// and might never end.
func (c *call) admitFirst() error {
	o := c.options
	first := c.options.first
	ctx := c.Request.Context()
	select {
	case first.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	if first.underWay.Load() != nil || first.over.Load() {
		<-first.turn
		o.MaxWait, o.usual = o.usual.MaxWait, nil
		return c.engine.Admit()
	}
	defer func() { <-first.turn }()
	err := c.engine.Admit()
	if err == nil {
		first.underWay.Store(c)
	}
	return err
}

// hidesThrottles reports whether the call ends in a refusal where others would get the
// provider's throttle. A job's short wait must not show it a 429 that it never saw before.
func (c *call) hidesThrottles() bool {
	if c.policy.refuseAs429 {
		return c.followsEffect() // the SDK would retry from the first request
	}
	return c.options.usual != nil && c.options.reschedule
}

// ResetRescheduling forgets the times and places given out for a destination, in every
// process that shares the Store. Call it after deleting a backlog of jobs that carry no
// ticket, or new ones would be booked behind it. Their times are also forgotten once none
// has been given out for an hour, for two periods of the longest limit, and for as long
// as 60 calls take. Jobs under [WithJob] notice a deleted backlog by themselves.
func (t *Transport) ResetRescheduling(ctx context.Context, host string) error {
	d, _, err := t.anyDestination(host)
	if err != nil {
		return err
	}
	return exported(d.ResetRescheduling(ctx))
}

// rescheduled gives a refusal its RescheduleAt, if the caller wants one. It returns err.
func (c *call) rescheduled(err error) error {
	refusal, refused := errors.AsType[*Error](err)
	if !refused {
		return err
	}
	refusal.afterEffect = c.followsEffect()
	c.setEffect(false) // any earlier attempt was throttled
	waitingHelps := !refusal.RetryAt.IsZero() || errors.Is(err, ErrClosed)
	if waitingHelps && c.mayComeBack() {
		refusal.RescheduleAt = c.book(refusal.RetryAt)
	}
	return err
}

// book returns the call's time, and tells its receipts.
func (c *call) book(retryAt time.Time) time.Time {
	return c.engine.Reschedule(retryAt, c.bookings)
}

// bookings yields those of the call's receipts.
func (c *call) bookings(yield func(*engine.Booking) bool) {
	for _, r := range c.options.receipts {
		if !yield(&r.booking) {
			return
		}
	}
}

// A timedError is a provider's own error, with the refusal that says when to come back.
type timedError struct{ own, refusal error }

func (e timedError) Error() string   { return e.own.Error() }
func (e timedError) Unwrap() []error { return []error{e.own, e.refusal} }

// withTime adds the refusal to own if it has a better time than the provider's.
func withTime(own, refusal error) error {
	e, ok := errors.AsType[*Error](refusal)
	if ok && (!e.RescheduleAt.IsZero() || e.overrulesProvider()) {
		return timedError{own, refusal}
	}
	return own
}

// endJobCall does what a call made by a job leaves to do once it has ended.
func (c *call) endJobCall() {
	if c.options == nil || c.options == &noOptions {
		return
	}
	s := c.engine.Summary()
	sent, harmless := s.Attempts > 0, c.harmless(Kind(s.Kind))
	if !sent || harmless || httpcall.AsksToResend(c.reply.StatusCode) {
		c.setEffect(false)
	}
	if first := c.options.first; first != nil {
		if sent && !harmless {
			first.over.Store(true)
		}
		first.underWay.CompareAndSwap(c, nil)
	}
	switch {
	case !sent || !c.options.reschedule || c.exempt:
	case !harmless:
		c.engine.WentThrough(c.bookings)
	case len(c.options.receipts) > 0 && c.Request.Context().Err() == nil && c.mayComeBack():
		if at, ok := c.engine.ResumeAt(); ok {
			c.book(at)
		}
	}
}

// continuesWork reports whether the call belongs to something that Shutdown waits for:
// an earlier hop, a permit, or a job that has acted.
func (c *call) continuesWork() bool {
	return c.Request.Response != nil || c.options.permit.unspent() || c.options.run.isAwaitedBy(c.transport)
}
