package grpcthrottle_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/grpcthrottle"
)

// BenchmarkUnary times a call that need not wait: to a server in memory, and with
// nothing below the interceptor.
func BenchmarkUnary(b *testing.B) {
	ours := func(per ...throttle.Key) grpc.UnaryClientInterceptor {
		rule := throttle.Rule{Per: per, Limit: budget.TokenBucket(1e9, time.Second, 1e9)}
		tr, err := throttle.New(throttle.Config{Destinations: []throttle.Destination{{Host: host, Rules: []throttle.Rule{rule}}}})
		if err != nil {
			b.Fatal(err)
		}
		return (&grpcthrottle.Interceptor{Transport: tr}).Unary
	}
	limiter := rate.NewLimiter(1e9, 1e9)
	rated := func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		if err := limiter.Wait(ctx); err != nil {
			return err
		}
		return invoke(ctx, method, req, reply, cc, opts...)
	}
	conn, err := grpc.NewClient(target, serve(b, new(service))...)
	if err != nil {
		b.Fatal(err)
	}
	defer conn.Close()

	for _, below := range []struct {
		name   string
		invoke grpc.UnaryInvoker
	}{
		{"server", func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, opts ...grpc.CallOption) error {
			return cc.Invoke(ctx, method, req, reply, opts...)
		}},
		{"nothing", func(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error { return nil }},
	} {
		for _, size := range []int{50, 1e6} {
			req := &pb.SimpleRequest{Payload: &pb.Payload{Body: make([]byte, size)}, ResponseStatus: &pb.EchoStatus{Message: "ann"}}
			for _, c := range []struct {
				name      string
				ctx       context.Context
				intercept grpc.UnaryClientInterceptor
			}{
				{"bare", bg, func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, _ ...grpc.CallOption) error {
					return invoke(ctx, method, req, reply, cc)
				}},
				{"rate", bg, rated},
				{"throttle", bg, ours()},
				{"throttle keyed", metadata.AppendToOutgoingContext(bg, "x-org", "acme"), ours(throttle.Header("x-org"), throttle.BodyField("response_status.message"))},
			} {
				b.Run(fmt.Sprint(below.name, "/", size, " bytes/", c.name), func(b *testing.B) {
					b.ReportAllocs()
					reply := new(pb.SimpleResponse)
					for b.Loop() {
						if err := c.intercept(c.ctx, pb.TestService_UnaryCall_FullMethodName, req, reply, conn, below.invoke); err != nil {
							b.Fatal(err)
						}
					}
				})
			}
		}
	}
}
