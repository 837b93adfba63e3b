package grpcthrottle_test

import (
	"context"
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/grpcthrottle"
)

type (
	clientStream = pb.TestService_FullDuplexCallClient
	serverStream = pb.TestService_FullDuplexCallServer
)

var slotAndRate = []throttle.Rule{{Name: "slot", Limit: budget.Concurrent(1)}, {Name: "rate", Limit: budget.SlidingWindow(100, time.Hour)}}

// echo answers each message, and fails if one has a payload.
func echo(s serverStream) error {
	for {
		req, err := s.Recv()
		if err != nil {
			return nil
		}
		if req.GetPayload() != nil {
			return failure(codes.Internal)
		}
		if err := s.Send(&pb.StreamingOutputCallResponse{}); err != nil {
			return err
		}
	}
}

func drain(s clientStream) error {
	for {
		if _, err := s.Recv(); err != nil {
			return err
		}
	}
}

func TestStreamFreesItsSlotOnEveryEnding(t *testing.T) {
	send := func(s clientStream, size int) {
		_ = s.Send(&pb.StreamingOutputCallRequest{Payload: &pb.Payload{Body: make([]byte, size)}})
	}
	for name, end := range map[string]func(r *rig, s clientStream, cancel func()){
		"read to its end":     func(_ *rig, s clientStream, _ func()) { _ = s.CloseSend(); _ = drain(s) },
		"server's error":      func(_ *rig, s clientStream, _ func()) { send(s, 1); _ = drain(s) },
		"too large to send":   func(_ *rig, s clientStream, _ func()) { send(s, 2000) },
		"cancelled, not read": func(_ *rig, _ clientStream, cancel func()) { cancel() },
		"deadline, not read":  func(*rig, clientStream, func()) { time.Sleep(time.Minute) },
		"connection closed":   func(r *rig, _ clientStream, _ func()) { r.conn.Close() },
	} {
		for _, messages := range []int{0, 3} {
			t.Run(name, func(t *testing.T) {
				run(t, slotAndRate, func(r *rig) {
					r.stream = echo
					ctx, cancel := context.WithTimeout(bg, time.Minute)
					defer cancel()
					s, err := r.client.FullDuplexCall(ctx, grpc.MaxCallSendMsgSize(1000))
					r.must(err)
					for range messages {
						r.must(s.Send(&pb.StreamingOutputCallRequest{}))
						_, err = s.Recv()
						r.must(err)
					}
					r.wantSpent("slot", 1)
					end(r, s, cancel)
					synctest.Wait()
					r.wantSpent("slot", 0)
					r.wantSpent("rate", 1)
				})
			})
		}
	}
}

func TestStreamWithOneReplyFreesItsSlot(t *testing.T) {
	run(t, slotAndRate, func(r *rig) {
		s, err := r.client.StreamingInputCall(bg)
		r.must(err)
		_, err = s.CloseAndRecv()
		r.must(err)
		r.wantSpent("slot", 0)
	})
}

func TestStreamThatDoesNotOpenFreesItsSlot(t *testing.T) {
	run(t, slotAndRate, func(r *rig) {
		if _, err := r.client.FullDuplexCall(metadata.AppendToOutgoingContext(bg, "bad key", "")); status.Code(err) != codes.Internal {
			r.Errorf("got %v", err)
		}
		r.wantSpent("slot", 0)
		for _, open := range []func() error{func() error { return io.ErrClosedPipe }, func() error { panic("boom") }} {
			func() {
				defer func() { _ = recover() }()
				_, _ = (&grpcthrottle.Interceptor{Transport: r.tr}).Stream(bg, nil, r.conn, "/a/b",
					func(context.Context, *grpc.StreamDesc, *grpc.ClientConn, string, ...grpc.CallOption) (grpc.ClientStream, error) {
						return nil, open()
					})
			}()
			r.wantSpent("slot", 0)
		}
		r.wantSpent("rate", 3)
	})
}

func testThrottledStream(t *testing.T, messages int) {
	run(t, slotAndRate, func(r *rig) {
		throttled := failure(codes.ResourceExhausted)
		r.stream = func(s serverStream) error {
			for range messages {
				r.must(s.Send(&pb.StreamingOutputCallResponse{}))
			}
			s.SetTrailer(metadata.Pairs("grpc-retry-pushback-ms", "60000"))
			return throttled
		}
		s, err := r.client.FullDuplexCall(bg)
		r.must(err)
		if err := drain(s); !errors.Is(err, throttled) || r.arrived.Load() != 1 {
			r.Errorf("got %v after %d arrivals", err, r.arrived.Load())
		}
		if r.must(r.call(bg)); time.Since(r.start) < time.Minute {
			r.Errorf("the next call went after %v", time.Since(r.start))
		}
	})
}

func TestThrottledStreamPausesLaterCalls(t *testing.T) { testThrottledStream(t, 0) }

func TestThrottleAfterMessagesPausesLaterCalls(t *testing.T) { testThrottledStream(t, 2) }

func TestLongStreamAfterAPauseHoldsUpNothing(t *testing.T) {
	run(t, nil, func(r *rig) {
		r.stream, r.unary = echo, func(_ context.Context, n int64) error {
			if n == 1 {
				return failure(codes.Unavailable, retryIn(time.Second))
			}
			return nil
		}
		_ = r.call(bg)
		s, err := r.client.FullDuplexCall(r.Context())
		r.must(err)
		r.must(s.Send(&pb.StreamingOutputCallRequest{}))
		_, err = s.Recv()
		r.must(err)
		r.must(r.call(throttle.WithMaxWait(bg, 2*time.Second)))
	})
}
