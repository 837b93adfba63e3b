package throttle

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"sync"
	"time"

	"github.com/throttle/throttle/internal/httpcall"
	"github.com/throttle/throttle/internal/match"
)

// Op describes a call that is not made over HTTP, such as an email, a WebSocket
// message or a database request. Rules see it as a POST of Body to Host and Name,
// so it shares budgets, queue and pauses with HTTP calls to that host.
type Op struct {
	// Host finds the [Destination], as a URL's host does. It may have a port, and
	// a scheme such as "wss://".
	Host string

	// Name is what [Rule.Match] sees as the path, such as "/mail.v1.Mail/Send".
	// The first slash may be left out.
	Name string

	// Header and Body are for keys and costs. Either may be nil.
	Header http.Header
	Body   []byte

	// Message, if set, takes the place of Body, and is consulted only if a rule asks.
	Message Message

	// Idempotent says that the call may be made again after it may have taken
	// effect, that is, after an [Unavailable] verdict.
	Idempotent bool
}

// Message is the body of an [Op] that has not been encoded, such as a protocol buffer.
type Message interface {
	// Field returns the value at a dotted path, or "". It serves [BodyField] and [Call.Field].
	Field(path string) string
	// Body returns the whole message, encoded. It serves [Call.Body].
	Body() []byte
}

func (c *call) beginOp(ctx context.Context, t *Transport, op *Op) error {
	if c.standIn == nil {
		c.standIn = new(httpcall.FakeRequest)
	}
	host, err := c.standIn.ParseHost(op.Host)
	if err != nil {
		return fmt.Errorf("throttle: the Op's host %q: %w", match.ShownHost(op.Host), err)
	}
	c.begin(t, c.standIn.Fill(ctx, host, op.Name, op.Header, len(op.Body)))
	c.op = true
	c.safe = op.Idempotent
	c.Message = op.Message
	if op.Message == nil {
		c.body.Set(op.Body)
	}
	return nil
}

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
	var throttle error // the provider's own, which is more use to the caller than our refusal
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
			if httpcall.IsFault(err) {
				c.fail(err)
			}
			return err // perhaps there was no answer, so there is nothing to learn
		}
		if c.shadow != nil {
			c.shadow.answer(&verdict, 0)
		} else if !c.exempt {
			c.settle(&verdict, 0).FreeSlots()
		}
		if verdict.Kind == Passed {
			return err
		}
		throttle = err
		if c.exempt || !c.mayRepeat(verdict.Kind) {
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
	err := exportRefusal(refusal)
	err.afterEffect = kind == Unavailable && !c.idempotent()
	return err
}

// Permit allows one call, and comes from [Transport.Acquire]. End it with Release
// or Cancel. It is safe for concurrent use.
type Permit struct {
	state   *permit
	dropped runtime.Cleanup // releases a Permit that its caller forgot
}

// A permit is the part of a Permit that a cleanup may refer to.
type permit struct {
	mu   sync.Mutex
	call *call // nil once the attempt has been settled or cancelled
	aftermath
}

// Acquire waits until op's budgets allow one call, and charges them. Use it where
// [Transport.Do] does not fit, as for a stream. Nothing is repeated for you. The
// context bounds only the wait. The error is an [*Error] or the context's.
func (t *Transport) Acquire(ctx context.Context, op Op) (*Permit, error) {
	c := calls.Get().(*call)
	admitted := false
	defer func() {
		if !admitted {
			c.finish()
		}
	}()
	if err := c.beginOp(ctx, t, &op); err != nil {
		return nil, err
	}
	c.engine.DeadlineIsForWait = true
	if err := c.admit(); err != nil {
		return nil, err
	}
	admitted = true
	return c.issuePermit(), nil
}

// issuePermit hands an admitted call over to a Permit.
func (c *call) issuePermit() *Permit {
	c.engine.Detach()
	c.engine.Send()
	c.fillReceipts()
	p := &Permit{state: &permit{call: c}}
	p.state.shadow, c.shadow = c.shadow, nil
	p.state.counted.Store(c.counted.Hold())
	p.dropped = runtime.AddCleanup(p, (*permit).release, p.state)
	return p
}

// WithPermit makes p pay for the first call under the context to p's host, so that a call
// which goes through the Transport after [Transport.AcquireAny] is not charged twice. That
// call also reports the answer and frees the slots, and p needs only its deferred Release.
//
// If the call draws on other budgets than p's Op, or costs more, p is cancelled and
// the call waits as usual. So give the Op the headers and body that the rules look at.
func WithPermit(ctx context.Context, p *Permit) context.Context {
	return with(ctx, func(o *options) { o.permit = p })
}

// unspent reports whether p may yet pay for a call. It may be nil.
func (p *Permit) unspent() bool {
	if p == nil {
		return false
	}
	p.state.mu.Lock()
	defer p.state.mu.Unlock()
	return p.state.call != nil
}

// spendPermit reports whether a routed call has taken over the units of its permit.
func (c *call) spendPermit() bool {
	p := c.options.permit.state
	p.mu.Lock()
	defer p.mu.Unlock()
	own := p.call
	if own == nil || !c.engine.SameHost(&own.engine) {
		return false
	}
	p.call = nil
	paid := c.engine.TakeOver(&own.engine)
	own.engine.Withdraw() // whatever it still holds
	own.finish()
	if paid && c.options.usual != nil {
		c.options.first.underWay.CompareAndSwap(nil, c)
	}
	return paid
}

// Report says how the provider answered. The first report dates the charge, so
// make it as soon as the call is known to have arrived. Later ones add what came
// afterwards, such as the usage or the throttle at the end of a stream.
func (p *Permit) Report(v Verdict) {
	p.state.report(v)
	runtime.KeepAlive(p) // or its cleanup could report first
}

func (p *permit) report(v Verdict) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.call == nil {
		p.amend(v)
	} else {
		p.settle(&v)
	}
}

func (p *permit) settle(v *Verdict) {
	c := p.call
	p.call = nil
	v.AtEnd = laterReports
	if p.shadow != nil {
		p.shadow.answer(v, 0)
	} else if !c.exempt {
		p.settled = c.settle(v, 0)
	}
	c.finish()
}

// laterReports is never called. It marks a verdict that more may follow.
func laterReports([]byte) Verdict { return Verdict{} }

// Release frees the call's [budget.Concurrent] slots. If nothing was reported, the
// call counts as [Passed]. It is safe to call twice.
func (p *Permit) Release() {
	p.dropped.Stop()
	p.state.release()
}

func (p *permit) release() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.call != nil {
		p.settle(&Verdict{})
	}
	p.end()
}

// Cancel says that the call was never made, so that it costs nothing. After a
// Report it is the same as Release, and after Release it does nothing.
func (p *Permit) Cancel() {
	p.dropped.Stop()
	p.state.cancel()
	runtime.KeepAlive(p)
}

func (p *permit) cancel() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c := p.call; c != nil {
		p.call = nil
		c.engine.Withdraw()
		p.shadow.cancel()
		c.finish()
	}
	p.end()
}
