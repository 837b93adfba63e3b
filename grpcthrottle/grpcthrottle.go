// Package grpcthrottle keeps a gRPC client within the budgets of a
// [throttle.Transport]. Calls queue, pause and are counted with the Transport's
// HTTP calls. Use [NewClient] in place of [grpc.NewClient], or add the two
// interceptors to a connection that somebody else makes.
//
// Rules see a call as a POST to the connection's host and "/package.Service/Method".
// [throttle.Header] reads the outgoing metadata, and [throttle.BodyField] reads
// the request of a unary call.
//
// A call that is refused ends in the code ResourceExhausted, and errors.As finds
// the [*throttle.Error] in it.
package grpcthrottle

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"github.com/throttle/throttle"
)

// NewClient is [grpc.NewClient] with both interceptors, placed after any in opts.
// It also turns off the retry policy of the service config, whose attempts no
// interceptor sees and no budget would count.
func NewClient(t *throttle.Transport, target string, opts ...grpc.DialOption) (*grpc.ClientConn, error) {
	i := &Interceptor{Transport: t}
	return grpc.NewClient(target, append(opts[:len(opts):len(opts)], i.DialOptions()...)...)
}

// Interceptor throttles the calls of any number of connections. Only Transport is
// required. Do not change or copy it once it is in use.
type Interceptor struct {
	Transport *throttle.Transport

	// Host finds the [throttle.Destination]. Empty means the host and port in the
	// connection's target, or "localhost" for a Unix socket.
	Host string

	// Idempotent reports whether a method, such as "/mail.v1.Mail/Get", may be called
	// again after it may have taken effect. Nil means the methods whose .proto file
	// gives them an idempotency_level. A call with an idempotency-key in its metadata
	// always may.
	Idempotent func(method string) bool

	// Classify says what the end of a call means; err is nil after a success. Nil
	// means [Classify]. If the server has sent headers and the call is not idempotent,
	// Throttled is taken for Unavailable.
	Classify func(err error, trailer metadata.MD) throttle.Verdict

	lastTarget atomic.Pointer[target] // so that it is not parsed for each call
	declared   sync.Map               // whether a method is declared idempotent, by its name
}

// DialOptions returns the options that [NewClient] adds.
func (i *Interceptor) DialOptions() []grpc.DialOption {
	return []grpc.DialOption{grpc.WithChainUnaryInterceptor(i.Unary), grpc.WithChainStreamInterceptor(i.Stream), grpc.WithDisableRetry()}
}

// op describes a call to the Transport.
func (i *Interceptor) op(ctx context.Context, cc *grpc.ClientConn, method string) throttle.Op {
	op := throttle.Op{Host: i.Host, Name: method}
	if op.Host == "" {
		op.Host = i.hostOf(cc)
	}
	if md, ok := metadata.FromOutgoingContext(ctx); ok {
		op.Header = asHeader(md)
	}
	op.Idempotent = i.idempotent(method, op.Header)
	return op
}

// An ending is what the server sent beside its messages. gRPC fills it in as the call ends.
type ending struct {
	header, trailer metadata.MD
	server          peer.Peer // zero if the call was never given a connection
}

// askFor appends the options that fill e in. The header matters only to a call that is not idempotent.
func (e *ending) askFor(opts []grpc.CallOption, idempotent bool) []grpc.CallOption {
	opts = append(opts, grpc.Peer(&e.server), grpc.Trailer(&e.trailer))
	if !idempotent {
		opts = append(opts, grpc.Header(&e.header))
	}
	return opts
}

// neverLeft reports whether the call failed for want of a connection.
func (e *ending) neverLeft(err error, cc *grpc.ClientConn) bool {
	if answered(err) || e.server.Addr != nil {
		return false
	}
	// An invoker that is not gRPC's own may have sent it, and not named the server.
	return cc != nil && cc.GetState() != connectivity.Ready && cc.GetState() != connectivity.Idle
}

func (i *Interceptor) classify(err error, e *ending) throttle.Verdict {
	classify := i.Classify
	if classify == nil {
		classify = Classify
	}
	verdict := classify(err, e.trailer)
	// Headers show that the handler has run. As in gRPC's own retries, only an answer
	// that has trailers alone shows that the call had no effect.
	if verdict.Kind == throttle.Throttled && len(e.header) > 0 {
		verdict.Kind = throttle.Unavailable
	}
	return verdict
}

func asHeader(md metadata.MD) http.Header {
	header := make(http.Header, len(md))
	for name, values := range md {
		header[http.CanonicalHeaderKey(name)] = values
	}
	return header
}
