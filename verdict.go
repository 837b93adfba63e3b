package throttle

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/throttle/throttle/internal/engine"
	"github.com/throttle/throttle/internal/httpbody"
	"github.com/throttle/throttle/internal/httpcall"
	"github.com/throttle/throttle/internal/wire"
	"github.com/throttle/throttle/retryafter"
)

// Kind is what a response means for its call.
type Kind uint8

// The kinds of response.
const (
	// Passed is any response that is not about quota, errors included.
	Passed Kind = iota
	// Throttled means that the call had no effect. Its lane pauses, and it is
	// sent again.
	Throttled
	// Unavailable brings the same pause, but the call may have had an effect, so
	// it is sent again only if it is [Idempotent].
	Unavailable
	// Busy means that the call had no effect, for a reason of its own such as a
	// locked object. It is sent again after a wait, and nothing else pauses.
	Busy
	// Final looks like a throttle, but waiting will not help. It is handed back.
	Final
)

func (k Kind) String() string {
	if k > Final {
		return "invalid"
	}
	return [...]string{"passed", "throttled", "unavailable", "busy", "final"}[k]
}

// Verdict is what a classifier makes of a response.
type Verdict struct {
	Kind Kind

	// Wait is how long the provider asks us to wait. Zero means backoff.
	Wait time.Duration

	// Rules names the rules whose budgets pause, for this call's keys. If none
	// of them matched the call, its lane pauses.
	Rules []string

	// Used is what the call really cost, where that differs from the estimate.
	Used []Cost

	// Quotas is what the provider says is left.
	Quotas []Quota

	// Slowdowns are for a provider that warns before it throttles.
	Slowdowns []Slowdown

	// Reprice says that a [Rule.Cost] has learned something from the response. The
	// calls that wait in this one's lane are priced again, and keep their places.
	// That happens about once a second at most.
	Reprice bool

	// Warning, if set, is raised as [EventNoMatch]. It is for a classifier that keeps
	// failing to find what it was told to read, and must hold no secret.
	Warning string

	// AtEnd is for usage that comes at the end of a body or stream. It is called
	// with the last 8 KiB when the caller has read or closed the body, and the
	// Used, Quotas, Slowdowns and Reprice that it returns then apply. If the caller
	// set Accept-Encoding, a longer body that comes compressed gives it nothing.
	AtEnd func(tail []byte) Verdict
}

// Quota is a provider's report on a budget. Until it resets or refills, no more
// is sent than remains.
type Quota struct {
	retryafter.Quota
	// Rule names the rule that the report is about. If it is empty, or did not
	// match the call, the report is about the call's lane.
	Rule string
	// Used is for a provider that says only how much is spent. If it is above zero,
	// the limit of Rule supplies Limit and Remaining.
	Used int64
}

// Slowdown keeps the calls on a budget Gap apart, until the next Slowdown for
// it or for about a minute. Rule is as in [Quota].
type Slowdown struct {
	Rule string
	Gap  time.Duration
}

func (v *Verdict) isZero() bool {
	return v.Kind == Passed && !v.Reprice && len(v.Used)+len(v.Quotas)+len(v.Slowdowns) == 0
}

// copyTo puts v in the engine's terms, in the room that o already has.
func (v *Verdict) copyTo(o *engine.Outcome) {
	o.Kind = engine.Kind(v.Kind)
	o.Status = 0
	o.Wait = v.Wait
	o.Amendable = v.AtEnd != nil
	o.Rules = o.Rules[:0]
	o.Used = o.Used[:0]
	o.Quotas = o.Quotas[:0]
	o.Slowdowns = o.Slowdowns[:0]
	if len(v.Rules)+len(v.Used)+len(v.Quotas)+len(v.Slowdowns) > 0 {
		v.copyListsTo(o)
	}
}

func (v *Verdict) copyListsTo(o *engine.Outcome) {
	for _, name := range v.Rules {
		o.Rules = append(o.Rules, fold(name))
	}
	for _, cost := range v.Used {
		cost.Unit = foldUnit(cost.Unit)
		o.Used = append(o.Used, engine.Cost(cost))
	}
	o.Quotas = slices.Grow(o.Quotas, len(v.Quotas))[:len(v.Quotas)]
	for i := range v.Quotas {
		q := &o.Quotas[i]
		*q = engine.Quota(v.Quotas[i])
		if q.Unit != "" || q.Rule != "" {
			q.Unit, q.Rule = foldUnit(q.Unit), fold(q.Rule)
		}
	}
	for _, s := range v.Slowdowns {
		s.Rule = fold(s.Rule)
		o.Slowdowns = append(o.Slowdowns, engine.Slowdown(s))
	}
}

// amend applies what came to be known after an attempt was settled.
func amend(settled *engine.Settled, v Verdict) {
	var o engine.Outcome
	v.copyTo(&o)
	settled.Amend(&o)
	if v.Reprice && settled != nil {
		settled.Reprice()
	}
}

// Classify is the default classifier, whose verdict others can amend.
//
//   - Throttled: a 429; a 418 or 420 that asks for a wait; a 503 with an object
//     store's code for too many calls, such as SlowDown.
//   - Unavailable: a 503 with Retry-After; a 400, 402, 403, 509, 529 or
//     non-standard 4xx that asks for a wait; a 400, 402 or 403 that reports
//     a quota with nothing left until its reset.
//   - Final: a 429, a 5xx or any of the above with X-Should-Retry: false.
//
// Wait is what [retryafter.Stated] finds in a response of 400 or above, and
// Quotas is what [retryafter.Quotas] finds in any. The only body that Classify
// reads is the start of a 503's.
func Classify(r *Reply) (v Verdict) {
	r.classify(&v)
	return v
}

// classify fills in a verdict that is zero, but may have room for its Quotas.
func (r *Reply) classify(v *Verdict) {
	if len(r.Header) > 0 {
		r.readQuotas(v)
	}
	if r.StatusCode < http.StatusBadRequest {
		return
	}
	failure := httpcall.Failure{Status: r.StatusCode, Header: r.Header, Body: r.Body}
	failure.Spent = slices.ContainsFunc(v.Quotas, Quota.isSpentWindow)
	if r.response != nil {
		failure.StatusLine = r.response.Status
	}
	kind, wait := httpcall.KindOf(&failure)
	v.Kind, v.Wait = Kind(kind), wait
}

func (r *Reply) readQuotas(v *Verdict) {
	var quotas []retryafter.Quota
	if r.from == nil { // a test made r
		quotas = retryafter.Quotas(r.Header, time.Time{})
	} else {
		quotas = r.from.readQuotas(r)
	}
	if len(quotas) == 0 {
		return
	}
	v.Quotas = slices.Grow(v.Quotas, len(quotas))[:len(quotas)]
	for i := range quotas {
		v.Quotas[i].Quota = quotas[i]
	}
}

// A quotaReader stays with a pooled call, and so sees one response after another.
type quotaReader struct {
	retryafter.Reader
	endpoint uint64 // whose quota headers it knows; zero if none
	room     []retryafter.Quota
}

// readQuotas returns quotas that are valid until the next read. It goes by what it knows only
// for another success of the same endpoint, and otherwise looks at every header.
func (c *call) readQuotas(r *Reply) []retryafter.Quota {
	if c.quotaReader == nil {
		c.quotaReader = new(quotaReader)
	}
	q := c.quotaReader
	isAlike := q.endpoint != 0 && r.StatusCode < http.StatusBadRequest && q.endpoint == c.transportsEndpoint()
	if !isAlike {
		q.Reset()
		q.endpoint = 0
	}
	q.room = q.AppendQuotas(q.room[:0], r.Header, time.Time{})
	if !isAlike && len(q.room) > 0 {
		q.endpoint = c.transportsEndpoint()
	}
	return q.room
}

// transportsEndpoint is a hash of the call's endpoint that no other Transport has.
func (c *call) transportsEndpoint() uint64 { return wire.Mix(c.transport.id, c.Endpoint()) }

func (q Quota) isSpentWindow() bool { return q.Remaining == 0 && q.Reset > 0 && !q.Refills }

// Reply is a response, as a classifier sees it. The classifier must not keep it.
// To test a classifier, make one with [NewReply].
type Reply struct {
	Call       *Call
	StatusCode int
	Header     http.Header
	Attempt    int // how often the call has now been sent; zero in a Reply that a test made

	response *http.Response
	body     httpbody.Response
	from     *call
}

// NewReply returns resp as a classifier would see it, for testing one. Its Call
// is resp.Request, or an empty GET if that is nil. The caller closes resp.Body.
func NewReply(resp *http.Response) *Reply {
	call := &Call{Request: resp.Request}
	call.completeHandMade()
	return &Reply{Call: call, StatusCode: resp.StatusCode, Header: resp.Header, response: resp}
}

// Body returns the first n bytes of the body, at most 64 KiB, with gzip or
// deflate undone. The caller still gets the body whole, but not before these
// bytes have come or 2 seconds have passed, so ask for little on success.
func (r *Reply) Body(n int) []byte {
	if r.response == nil {
		return nil
	}
	n = min(max(n, 0), httpbody.MaxPeek)
	start, _ := r.body.Start(r.Call.Request.Context(), r.response, n)
	return httpbody.Decompress(r.Header, start, n)
}

// keepInMemory frees the response's connection. It returns the response with its body
// in memory, or nil if the body is too long or too slow for that.
func (r *Reply) keepInMemory() *http.Response {
	resp := r.response
	body, whole := r.body.Start(r.Call.Request.Context(), resp, httpbody.MaxPeek)
	r.discard()
	if !whole {
		return nil
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp
}

// discard closes the response, unless it has been handed on.
func (r *Reply) discard() {
	if r.response != nil && r.response.Body != nil {
		r.response.Body.Close()
	}
	r.response = nil
}
