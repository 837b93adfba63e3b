package throttle

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/throttle/throttle/internal/engine"
	"github.com/throttle/throttle/internal/httpbody"
)

// Priority says which calls go first. Any value will do; higher goes sooner,
// though never more than 15 times in a row while a lower priority waits.
type Priority int8

// The usual priorities. A full queue sheds the lowest first, and only those
// above Normal may spend a [Rule.Reserve].
const (
	Bulk   Priority = -1
	Normal Priority = 0
	Urgent Priority = 1
)

// options are the choices for one call. They travel in the context as one
// value, so that a call looks them up once.
type options struct {
	engine.Options
	plan     string
	account  string
	zone     *time.Location
	receipts []*Receipt
	permit   *Permit // which pays for the call
	member   string  // of a pool

	reschedule bool
	run        *JobRun    // under WithJob
	effects    *effects   // of the job's run
	first      *firstWait // if set, it replaces MaxWait until it is over
	usual      *options   // set in a call's own copy, for as long as first does so
}

// over returns o, with the choices of other wherever it has made none.
func (o *options) over(other *options) *options {
	merged := *o
	merged.plan = cmp.Or(o.plan, other.plan)
	merged.Tenant = cmp.Or(o.Tenant, other.Tenant)
	merged.permit = cmp.Or(o.permit, other.permit)
	merged.zone = cmp.Or(o.zone, other.zone)
	merged.account = cmp.Or(o.account, other.account)
	merged.Priority, merged.MaxWait = cmp.Or(o.Priority, other.Priority), cmp.Or(o.MaxWait, other.MaxWait)
	merged.Costs = slices.Concat(other.Costs, o.Costs)
	for _, r := range other.receipts {
		if !slices.Contains(o.receipts, r) { // one context may be derived from the other
			merged.receipts = append(slices.Clip(merged.receipts), r)
		}
	}
	merged.effects = cmp.Or(o.effects, other.effects)
	merged.Job = cmp.Or(o.Job, other.Job)
	merged.run = cmp.Or(o.run, other.run)
	merged.JobCalls = cmp.Or(o.JobCalls, other.JobCalls)
	merged.Amendable = o.Amendable || other.Amendable
	merged.reschedule = o.reschedule || other.reschedule
	if o.first == nil && o.MaxWait == 0 {
		merged.first = other.first
	}
	return &merged
}

type optionsKey struct{}

var noOptions options

// optionsOf returns the options for a call that begins now.
func optionsOf(ctx context.Context) *options {
	o := chosenOptions(ctx)
	if o.first != nil && !o.first.over.Load() {
		shortened := *o
		shortened.MaxWait, shortened.usual = o.first.wait, o
		return &shortened
	}
	return o
}

func chosenOptions(ctx context.Context) *options {
	if o, ok := ctx.Value(optionsKey{}).(*options); ok {
		return o
	}
	return &noOptions
}

func with(ctx context.Context, change func(*options)) context.Context {
	o := *chosenOptions(ctx)
	change(&o)
	return context.WithValue(ctx, optionsKey{}, &o)
}

// WithZone gives the time zone of the person whom calls are for. The rules that are
// [Rule.Local] then go by that clock. Nil leaves them on their own.
func WithZone(ctx context.Context, zone *time.Location) context.Context {
	return with(ctx, func(o *options) { o.zone = zone })
}

// WithPlan makes calls draw on the budgets of the given plan. A destination
// whose rules name no plan ignores it.
func WithPlan(ctx context.Context, plan string) context.Context {
	return with(ctx, func(o *options) { o.plan = fold(plan) })
}

// WithTenant says on whose behalf calls are made. Tenants take turns in the queue.
// They have budgets of their own only under a rule that is Per [Tenant].
func WithTenant(ctx context.Context, tenant string) context.Context {
	return with(ctx, func(o *options) { o.Tenant = tenant })
}

// TenantFrom returns the name given to [WithTenant], or "". A [Destination.Base]
// can choose the customer's token by it.
func TenantFrom(ctx context.Context) string { return chosenOptions(ctx).Tenant }

// WithAccount says whose quota calls spend, where their credential does not: several
// keys share one quota, or the credential is added in [Destination.Base]. It is the
// value of the [Account] key, which the profiles go by, and it names the caller where
// no rule matches. It has no say in whose turn it is.
func WithAccount(ctx context.Context, name string) context.Context {
	return with(ctx, func(o *options) { o.account = name })
}

// WithPriority sets the priority of calls. The default is [Normal].
func WithPriority(ctx context.Context, priority Priority) context.Context {
	return with(ctx, func(o *options) { o.Priority = int8(priority) })
}

// WithMaxWait replaces [Config.MaxWait]. Zero or less means never to wait.
func WithMaxWait(ctx context.Context, wait time.Duration) context.Context {
	if wait == 0 {
		wait = -1
	}
	return with(ctx, func(o *options) { o.MaxWait, o.first = wait, nil })
}

// WithCost says that a call costs n in the given unit, whatever [Rule.Cost]
// would say. The unit of rules that name none is "requests".
func WithCost(ctx context.Context, unit string, n int64) context.Context {
	return with(ctx, func(o *options) {
		o.Costs = append(slices.Clip(o.Costs), engine.Cost{Unit: foldUnit(unit), Amount: n})
	})
}

// Cost is an amount in a named unit.
type Cost struct {
	Unit   string
	Amount int64
}

// Receipt tells a caller what became of its call, and lets it correct the cost.
// It travels in the context, so it works through an SDK that hides the response.
// Use one for each call; redirects and retries above the Transport add to it.
type Receipt struct {
	mu       sync.Mutex
	last     *engine.Settled
	host     string
	member   string
	kind     Kind
	attempts int
	waited   time.Duration
	booking  engine.Booking
	effects  effects
}

// WithReceipt returns a context whose call fills in the Receipt, as well as any
// that ctx has already.
func WithReceipt(ctx context.Context) (context.Context, *Receipt) {
	r := new(Receipt)
	return with(ctx, func(o *options) { o.receipts, o.Amendable = append(slices.Clip(o.receipts), r), true }), r
}

// fillReceipts adds to the call's receipts what has happened since it last did so.
func (c *call) fillReceipts() {
	if c.options == nil || len(c.options.receipts) == 0 {
		return
	}
	s := c.engine.Summary()
	for _, r := range c.options.receipts {
		r.mu.Lock()
		r.last = s.Settled
		r.kind = Kind(s.Kind)
		r.host = cmp.Or(s.Destination, r.host)
		r.member = c.options.member
		r.attempts += s.Attempts - c.inReceipts.Attempts
		r.waited += s.Waited - c.inReceipts.Waited
		r.mu.Unlock()
	}
	c.inReceipts = s
}

// Correct says that the last attempt really cost n in the given unit, as when a
// stream reports its usage at the end. What it was overcharged comes back, and
// what it overran becomes debt. It does nothing if the call had no response.
func (r *Receipt) Correct(unit string, n int64) {
	r.mu.Lock()
	last := r.last
	r.mu.Unlock()
	amend(last, Verdict{Used: []Cost{{unit, n}}})
}

// Destination returns the [DestinationStats.Host] that the call counts under, or
// "" if it was never routed.
func (r *Receipt) Destination() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.host
}

// Member returns the name of the pool's member that the call last went by, or that
// refused it. It is "" for a call that was not a pool's.
func (r *Receipt) Member() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.member
}

// Kind returns the verdict on the last response.
func (r *Receipt) Kind() Kind {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.kind
}

// Repeatable reports whether the calls under the Receipt can safely be made again: each
// is idempotent, or is known to have had no effect.
func (r *Receipt) Repeatable() bool { return !r.effects.any() }

// Attempts returns how often the call was sent.
func (r *Receipt) Attempts() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.attempts
}

// Waited returns how long the call spent in the queue.
func (r *Receipt) Waited() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.waited
}

// RescheduleAt returns when a job should run again, if its call was made with
// [WithRescheduling] and was refused or ended in a throttle. Otherwise it is zero.
// It is zero again once a later call on the same budgets has gone through, as when
// an SDK retries, and once any call under the Receipt may have taken effect and is
// not idempotent.
func (r *Receipt) RescheduleAt() time.Time {
	if r.effects.any() {
		return time.Time{}
	}
	return r.booking.At()
}

// Bind returns a RoundTripper whose calls go through t under ctx, for an SDK that
// passes no context of its own. They get the tenant, priority and other values
// of ctx, wherever the request's context has none, and end when either context does.
// Binding is cheap, so do it for each job or each tenant.
func (t *Transport) Bind(ctx context.Context) http.RoundTripper { return bound{t, ctx} }

type bound struct {
	*Transport
	ctx context.Context
}

func (b bound) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Context() == context.Background() {
		return b.Transport.RoundTrip(req.WithContext(b.ctx))
	}
	ctx, cancel := context.WithCancelCause(req.Context())
	follow := func() { cancel(context.Cause(b.ctx)) } // net/http returns the cause
	unlink := context.AfterFunc(b.ctx, follow)
	if b.ctx.Err() != nil {
		follow() // now, since AfterFunc runs it in a goroutine
	}
	release, watched := func() {
		unlink()
		cancel(nil)
	}, false
	defer func() {
		if !watched {
			release()
		}
	}()
	resp, err := b.Transport.RoundTrip(req.WithContext(&joined{ctx, b.ctx, chosenOptions(ctx).over(chosenOptions(b.ctx))}))
	if err != nil || !httpbody.Present(resp.Body) {
		return resp, err
	}
	watched = true
	return httpbody.WatchEnd(resp, release, nil), nil
}

// joined is a request's context, with the values and the deadline of a bound one too.
type joined struct {
	context.Context
	bound   context.Context
	options *options
}

func (j *joined) Value(key any) any {
	if key == (optionsKey{}) {
		return j.options
	}
	if value := j.Context.Value(key); value != nil {
		return value
	}
	return j.bound.Value(key)
}

func (j *joined) Deadline() (time.Time, bool) {
	own, hasOwn := j.Context.Deadline()
	if other, ok := j.bound.Deadline(); ok && (!hasOwn || other.Before(own)) {
		return other, true
	}
	return own, hasOwn
}

func (j *joined) Err() error {
	err := j.Context.Err()
	if err != nil && j.bound.Err() != nil {
		return j.bound.Err()
	}
	return err
}
