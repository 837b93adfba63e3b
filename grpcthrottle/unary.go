package grpcthrottle

import (
	"context"
	"net/http"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/internal/httpcall"
)

// Unary is a [grpc.UnaryClientInterceptor]. It sends a call when its budgets allow,
// and again if it is throttled. When it cannot try again, it returns the server's
// last error.
func (i *Interceptor) Unary(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	var call struct { // one allocation for all
		request message
		ending  ending
		options [4]grpc.CallOption // ours, and the one that generated code passes
	}
	op := i.op(ctx, cc, method)
	if request, ok := req.(proto.Message); ok {
		call.request.Message, op.Message = request, &call.request
	}
	opts = call.ending.askFor(append(call.options[:0], opts...), op.Idempotent)

	var last error // of the last attempt
	err := i.Transport.Do(ctx, op, func(ctx context.Context) (throttle.Verdict, error) {
		call.ending = ending{}
		last = invoke(ctx, method, req, reply, cc, opts...)
		verdict := i.classify(last, &call.ending)
		switch {
		case verdict.Kind != throttle.Passed:
			return verdict, last
		case answered(last):
			return verdict, nil // Do would take an error for a call that got no answer
		}
		return verdict, &httpcall.Fault{Err: last, NeverLeft: call.ending.neverLeft(last, cc)}
	})
	_, isFault := err.(*httpcall.Fault)       //nolint:errorlint // Do hands an error back as it is
	if err == nil || err == last || isFault { //nolint:errorlint // likewise
		return last
	}
	return asStatus(err)
}

// answered reports whether a call's end must have come from the server.
func answered(err error) bool {
	code := status.Code(err)
	return code != codes.Canceled && code != codes.DeadlineExceeded && code != codes.Unavailable
}

func (i *Interceptor) idempotent(method string, header http.Header) bool {
	if header != nil && throttle.Idempotent(&http.Request{Method: http.MethodPost, Header: header}) {
		return true
	}
	if i.Idempotent != nil {
		return i.Idempotent(method)
	}
	if declared, ok := i.declared.Load(method); ok {
		return declared.(bool)
	}
	name := strings.ReplaceAll(strings.TrimPrefix(method, "/"), "/", ".")
	found, _ := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(name))
	if found == nil {
		return false // and is not remembered, since such names have no bound
	}
	options, _ := found.Options().(*descriptorpb.MethodOptions)
	declared := options.GetIdempotencyLevel() != descriptorpb.MethodOptions_IDEMPOTENCY_UNKNOWN
	i.declared.Store(method, declared)
	return declared
}
