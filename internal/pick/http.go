package pick

import (
	"context"
	"errors"
	"net/http"

	"github.com/throttle/throttle/internal/engine"
	"github.com/throttle/throttle/internal/httpcall"
)

// Requests makes the copies of one request.
type Requests interface {
	// Sample returns the request as the member would send it, for the rules to look at.
	Sample(member int) (*http.Request, error)
	// Outgoing returns the request to send, given the member's sample.
	Outgoing(member int, sample *http.Request) (*http.Request, error)
	// Rewind reports whether the request can be sent once more.
	Rewind() bool
}

type memberKey struct{}

// WithMember makes a pool send calls only by the member of that name, if it has one.
func WithMember(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, memberKey{}, name)
}

// MemberFrom returns the name given to [WithMember], or "".
func MemberFrom(ctx context.Context) string {
	name, _ := ctx.Value(memberKey{}).(string)
	return name
}

// OnlyReads reports whether a call with the method changes nothing, so that a second
// member may have it whatever became of it at the first.
func OnlyReads(method string) bool {
	switch method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace:
		return true
	}
	return false
}

// Outcome is what an attempt says about its member.
type Outcome uint8

// The outcomes.
const (
	// Unknown says nothing, as when the caller has given up.
	Unknown Outcome = iota
	// Answered is any answer that shows the member to be working.
	Answered
	// Throttled is for the engine to act on.
	Throttled
	// Doubtful is a failure that may be the call's own, such as a 403 or a 500.
	Doubtful
	// Broken is a failure that any call would have had, such as a 401.
	Broken
)

// OfResponse returns the outcome of an attempt that was answered, and whether the
// call is known to have had no effect.
func OfResponse(status int, kind engine.Kind) (o Outcome, noEffect bool) {
	noEffect = httpcall.HadNoEffect(status, kind)
	switch {
	case kind == engine.Throttled || kind == engine.Busy || kind == engine.Unavailable:
		return Throttled, noEffect
	case status == http.StatusUnauthorized || status == http.StatusPaymentRequired:
		return Broken, noEffect
	case status >= http.StatusInternalServerError || status == http.StatusForbidden || kind == engine.Final:
		return Doubtful, noEffect
	}
	return Answered, noEffect
}

// OfError is OfResponse for an attempt that had no answer.
func OfError(ctx context.Context, err error) (o Outcome, noEffect bool) {
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		return Unknown, false
	case httpcall.NeverLeft(err) && ctx.Err() == nil:
		return Broken, true
	}
	return Doubtful, false
}
