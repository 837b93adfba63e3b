package throttle

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/throttle/throttle/internal/engine"
	"github.com/throttle/throttle/internal/pick"
	"github.com/throttle/throttle/internal/wire"
)

// This file has the calls that may go one of several ways: AcquireAny's, and a pool's.

// AcquireAny is [Transport.Acquire] for whichever of ops has room first, such as one of
// several senders or providers. It returns that one's index, and charges no other. If
// several have room now, it takes the first. The call waits once, with its priority and
// its tenant's turn. A refusal is that of the op which will have room soonest.
//
// If the chosen call then goes through t, make it under [WithPermit]. For several keys
// or hosts of one HTTP API, package pool does all of this.
func (t *Transport) AcquireAny(ctx context.Context, ops ...Op) (int, *Permit, error) {
	if len(ops) == 0 {
		return -1, nil, errors.New("throttle: AcquireAny needs at least one Op")
	}
	c := calls.Get().(*call)
	admitted := false
	defer func() {
		if !admitted {
			c.finish()
		}
	}()
	if err := c.beginOp(ctx, t, &ops[0]); err != nil {
		return -1, nil, err
	}
	first, host := t.hosts.Load().Find(c.Request.URL.Host) // whose MaxQueue the call counts against
	if !first.policy.Load().HostsApart() {
		host = ""
	}
	lines := first.opLines.Open(host)
	defer first.opLines.Close(host)
	ch := newChooser(c, pick.NewSet(lines, make([]pick.Member, len(ops))))
	defer ch.Release()
	ch.dress = func(as *call, i int, _ *http.Request) error {
		as.engine.DeadlineIsForWait = true
		return as.beginOp(ctx, t, &ops[i])
	}

	// Each op is routed now, since only calls with the same choice may share a line.
	var o pick.Options
	for i := range ops {
		route, err := ch.Route(i)
		if err != nil {
			return -1, nil, err
		}
		o.Kind = wire.Mix(o.Kind, route.Call.Budgets())
	}
	ch.start(o)
	if err := ch.admit(); err != nil {
		return -1, nil, err
	}
	admitted = true
	return ch.member, c.issuePermit(), nil
}

// A chooser admits a call by one of several members. A rival stands for the call at
// each member that is asked. The call then becomes the one that won, and takes over its units.
type chooser struct {
	call *call
	ctx  context.Context
	set  *pick.Set
	// dress begins a call as it goes by the ith member. For a rival, sample is nil.
	dress func(as *call, i int, sample *http.Request) error

	picking *pick.Call
	rivals  map[int]*call
	member  int // that was last chosen, or gave the refusal
}

func newChooser(c *call, set *pick.Set) *chooser {
	own := *c.options
	own.permit = nil
	own.Job = nil // a line is for one set of budgets, so the call is booked as if it had no ticket
	c.options = &own
	return &chooser{call: c, ctx: c.Request.Context(), set: set, rivals: map[int]*call{}}
}

func (ch *chooser) start(o pick.Options) {
	own := ch.call.options
	o.Tenant, o.Priority = own.Tenant, own.Priority
	o.Job = own.reschedule
	ch.picking = ch.set.NewCall(ch.ctx, o, ch)
}

// become makes c the call as it goes by the ith member, with own as its options. Of those,
// a member may change only the ones that say which budgets are charged, and how much.
func (ch *chooser) become(c *call, own *options, i int, sample *http.Request) error {
	c.body.Close()
	c.Call = Call{}
	err := ch.dress(c, i, sample)
	if err == nil {
		own.plan, own.account = c.options.plan, c.options.account
		own.Costs, own.member = c.options.Costs, ch.set.Name(i)
	}
	c.options = own
	c.engine.Begin(ch.ctx, &own.Options, c)
	return err
}

// rival returns the call that stands for this one at the ith member.
func (ch *chooser) rival(i int) (*call, error) {
	if rival := ch.rivals[i]; rival != nil {
		return rival, nil
	}
	rival := calls.Get().(*call)
	ch.rivals[i] = rival
	rival.capsCharged = ch.call.capsCharged && ch.picking.Pinned() // another member may have caps of its own
	return rival, ch.become(rival, &options{Options: ch.call.options.Options}, i, nil)
}

// Route is part of pick.Rivals.
func (ch *chooser) Route(i int) (pick.Route, error) {
	rival, err := ch.rival(i)
	if err != nil {
		return pick.Route{}, err
	}
	refusal := rival.route()
	if rival.destination.Observing() { // nothing waits, so the first member will do
		return pick.Route{Call: &rival.engine, Exempt: true}, nil
	}
	return pick.Route{Call: &rival.engine, Refusal: refusal, Exempt: rival.exempt}, nil
}

// Release is part of pick.Rivals.
func (ch *chooser) Release() {
	for _, rival := range ch.rivals {
		rival.engine.Withdraw()
		rival.finish()
	}
	clear(ch.rivals)
}

// admit is call.admit, by whichever member has room first.
func (ch *chooser) admit() error {
	defer ch.Release()
	c := ch.call
	if err := ch.ctx.Err(); err != nil {
		return err
	}
	c.join()
	if c.late { // after Shutdown, so any member will refuse it
		if err := ch.goBy(0); err != nil {
			return err
		}
		return c.admit()
	}
	i, err := ch.picking.Choose()
	refused := errors.Is(err, pick.ErrRefused)
	if refused && c.jobHasBegun() {
		c.options.MaxWait, c.options.usual = c.options.usual.MaxWait, nil
		ch.Release()
		return ch.admit()
	}
	c.engine.StartOver(ch.picking.Waited())
	if refused {
		return ch.refuse()
	}
	if err == nil {
		err = ch.goBy(i)
	}
	if err != nil {
		return err
	}
	won := &permit{call: ch.rivals[i]}
	delete(ch.rivals, i)
	defer won.cancel() // unless the call has taken it over
	c.options.permit = &Permit{state: won}
	return c.admit()
}

// goBy makes the call the ith member's.
func (ch *chooser) goBy(i int) error {
	rival, err := ch.rival(i)
	if err != nil {
		return err
	}
	ch.member = i
	return ch.become(ch.call, ch.call.options, i, rival.Request)
}

// refuse ends a call that every member has refused.
func (ch *chooser) refuse() (err error) {
	c := ch.call
	ch.picking.Refuse(func(i int, refusal *engine.Refusal) (booked time.Time) {
		err = ch.goBy(i)
		if err != nil {
			return booked
		}
		refusal = cmp.Or(c.route(), refusal)
		c.engine.Count(refusal)
		err = c.rescheduled(exported(refusal))
		if e, ok := errors.AsType[*Error](err); ok {
			booked = e.RescheduleAt
		}
		return booked
	})
	return err
}

// jobHasBegun reports whether the call has had only the short wait of a job's first
// call, although another call of the job has gone meanwhile.
func (c *call) jobHasBegun() bool {
	o := c.options
	if o.usual == nil || c.engine.Attempts() > 0 {
		return false
	}
	return o.first.underWay.Load() != nil || o.first.over.Load()
}

// pools is embedded in a Transport. The alias keeps the field's name unexported.
type pools = pick.Pools

// A poolSender is a Transport, as pick.Sender.
type poolSender struct{ transport *Transport }

func (s poolSender) MaxBody() int { return (*s.transport.hosts.Load())["*"].policy.Load().maxBody }

func (s poolSender) Send(set *pick.Set, req *http.Request, o pick.Options, requests pick.Requests) (*http.Response, int, error) {
	c := calls.Get().(*call)
	c.begin(s.transport, req)
	defer c.finish()
	ch := newChooser(c, set)
	ch.dress = func(as *call, i int, sample *http.Request) (err error) {
		var prepared *http.Request
		if sample == nil {
			prepared, err = requests.Sample(i)
		} else {
			prepared, err = requests.Outgoing(i, sample)
		}
		if err != nil {
			as.begin(s.transport, req)
			return err
		}
		as.begin(s.transport, prepared)
		as.body.Take(prepared.Body)
		as.membersToken = as.header("Authorization") != req.Header.Get("Authorization")
		return nil
	}
	ch.start(o)
	resp, err := ch.roundTrip(requests)
	return resp, ch.member, err
}

// roundTrip is Transport.RoundTrip, in which each attempt may go by another member.
func (ch *chooser) roundTrip(requests pick.Requests) (*http.Response, error) {
	c := ch.call
	var failed failure
	for {
		if err := ch.admit(); err != nil {
			return ch.giveUp(err, failed)
		}
		c.distrustIdempotencyKey()
		resp, err := c.send()
		if err == nil && c.shadow != nil {
			return c.observeResponse(resp), nil
		}
		if c.exempt {
			return resp, err
		}
		if err != nil {
			outcome, noEffect := pick.OfError(ch.ctx, err)
			if !ch.movesOn(outcome, noEffect) || !requests.Rewind() {
				return nil, err
			}
			failed = failure{member: c.options.member, err: err}
			c.engine.End()
			continue
		}

		var verdict Verdict
		c.classify(resp, &verdict)
		outcome, noEffect := pick.OfResponse(resp.StatusCode, engine.Kind(verdict.Kind))
		settled := c.settle(&verdict, resp.StatusCode)
		if !ch.movesOn(outcome, noEffect) || !requests.Rewind() {
			return c.conclude(settled, &verdict)
		}
		kept := c.reply.keepInMemory()
		switch {
		case outcome == pick.Throttled:
			c.lastThrottle, failed = kept, failure{}
		case kept != nil:
			failed = failure{member: c.options.member, response: kept}
		}
		settled.FreeSlots()
	}
}

// movesOn takes in the outcome of an attempt, and reports whether another is safe and worth making.
func (ch *chooser) movesOn(outcome pick.Outcome, noEffect bool) bool {
	c := ch.call
	ch.picking.Record(outcome, c.engine.Rest())
	if outcome == pick.Answered || ch.ctx.Err() != nil {
		return false
	}
	if !noEffect && !pick.OnlyReads(c.Request.Method) {
		ch.picking.Stay()
	}
	safe := noEffect || c.idempotent()
	return safe && ch.picking.MayMove(c.policy.MaxAttempts)
}

// giveUp ends a call that was not admitted. If no other member would ever take it, the
// failure that it moved on from says more than their refusal.
func (ch *chooser) giveUp(err error, last failure) (*http.Response, error) {
	refusal, refused := errors.AsType[*Error](err)
	if refused && refusal.RetryAt.IsZero() && last.member != "" {
		ch.call.options.member = last.member
		return last.response, last.err
	}
	return ch.call.giveUp(err)
}

// distrustIdempotencyKey leaves it to an admitted call's method to say whether it is
// idempotent. A repeat may go by another member, whose account has never seen the key.
func (c *call) distrustIdempotencyKey() {
	if !idempotentMethod(c.Request.Method) {
		c.acts = true
		c.admitted()
	}
}

// A failure is a member's answer or error, from which a call has moved on.
type failure struct {
	member   string
	response *http.Response
	err      error
}
