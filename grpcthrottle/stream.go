package grpcthrottle

import (
	"context"
	"slices"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/throttle/throttle"
)

// Stream is a [grpc.StreamClientInterceptor]. A stream is charged once, when it
// opens, and is never opened again: a throttle comes from its RecvMsg, and pauses
// later calls. It holds its slots until RecvMsg returns an error, its context ends
// or the connection is closed.
func (i *Interceptor) Stream(ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, open grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	permit, err := i.Transport.Acquire(ctx, i.op(ctx, cc, method))
	if err != nil {
		return nil, asStatus(err)
	}
	s := &stream{interceptor: i, permit: permit}
	defer func() {
		if s.ClientStream == nil { // an error, or a panic
			s.finish(err)
		}
	}()
	opened, err := open(ctx, desc, cc, method, append(slices.Clip(opts), grpc.Trailer(&s.trailer), grpc.OnFinish(s.finish))...)
	if err != nil {
		return nil, err
	}
	s.ClientStream = opened
	return s, nil
}

// A stream holds a permit from its opening to its end.
type stream struct {
	grpc.ClientStream
	interceptor        *Interceptor
	permit             *throttle.Permit
	trailer            metadata.MD // gRPC sets it before it calls finish
	accepted, finished sync.Once
}

// RecvMsg takes the first message to show that the server accepted the stream.
// After a pause, other calls are waiting to hear that.
func (s *stream) RecvMsg(m any) error {
	err := s.ClientStream.RecvMsg(m)
	if err == nil {
		s.accepted.Do(func() { s.permit.Report(throttle.Verdict{}) })
	}
	return err
}

func (s *stream) finish(err error) {
	s.finished.Do(func() {
		defer s.permit.Release()
		s.permit.Report(s.interceptor.classify(err, s.trailer))
	})
}
