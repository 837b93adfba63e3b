package throttle

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/throttle/throttle/internal/hostname"
)

// Op describes a call that is not made over HTTP, such as an email, a WebSocket
// message or a database request. Rules see it as a POST of Body to Host and Name,
// so it shares budgets, queue and pauses with HTTP calls to that host.
type Op struct {
	// Host finds the [Destination], as a URL's host does. It may have a port.
	Host string

	// Name is what [Rule.Match] sees as the path, such as "/mail.v1.Mail/Send".
	// The first slash may be left out.
	Name string

	// Header and Body are for keys and costs. Either may be nil.
	Header http.Header
	Body   []byte

	// Idempotent says that the call may be made again after it may have taken
	// effect, that is, after an [Unavailable] verdict.
	Idempotent bool
}

// Do runs f as soon as op's budgets allow, and again if its verdict is a throttle.
// f makes the call, and returns the zero Verdict for an answer that is not about
// quota. Slots are freed when it returns or panics. [Destination.Classify] and
// [Verdict.AtEnd] are not used.
//
// Do returns the error of f's last run. If f never ran, the error is an [*Error]
// or the context's. A throttle that cannot be repeated never ends in nil: where f
// gave no error, Do returns an [*Error] with [ErrThrottled].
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
				return throttle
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
			if err == nil {
				return exported(c.engine.GaveUp())
			}
			return err
		}
	}
}

// A standIn is the request by which rules see an Op.
type standIn struct {
	request    http.Request
	url        url.URL
	name, path string // the last Op's, so that adding a slash seldom allocates
}

func (c *call) beginOp(ctx context.Context, t *Transport, op *Op) (err error) {
	host := op.Host
	if host == "" || strings.ContainsAny(host, "/ @?") {
		if host, err = hostname.Parse(host); err != nil {
			return fmt.Errorf("throttle: the Op's host %q: %w", hostname.Shown(op.Host), err)
		}
	}
	if c.standIn == nil {
		c.standIn = &standIn{path: "/"}
	}
	s := c.standIn
	if s.name != op.Name {
		if s.name, s.path = op.Name, op.Name; !strings.HasPrefix(op.Name, "/") {
			s.path = "/" + op.Name
		}
	}
	s.url = url.URL{Scheme: "https", Host: host, Path: s.path}
	request := http.Request{Method: http.MethodPost, URL: &s.url, Host: host, Header: op.Header, ContentLength: int64(len(op.Body))}
	s.request = *request.WithContext(ctx)
	c.begin(t, &s.request)
	c.op, c.safe = true, op.Idempotent
	c.start, c.whole, c.looked = op.Body, true, true
	return nil
}

// forget lets go of the caller's context and header. s may be nil.
func (s *standIn) forget() {
	if s != nil && s.request.URL != nil {
		s.request = http.Request{}
	}
}
