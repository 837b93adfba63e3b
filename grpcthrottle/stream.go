package grpcthrottle

import (
	"context"
	"io"
	"slices"
	"sync"

	"google.golang.org/grpc"

	"github.com/throttle/throttle"
)

// Stream is a [grpc.StreamClientInterceptor]. A stream is charged once, when it
// opens, and is never opened again: a throttle comes from its RecvMsg, and pauses
// later calls. It holds its slots until RecvMsg returns an error, its context ends
// or the connection is closed.
func (i *Interceptor) Stream(ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, open grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	op := i.op(ctx, cc, method)
	permit, err := i.Transport.Acquire(ctx, op)
	if err != nil {
		return nil, asStatus(err)
	}
	s := &stream{interceptor: i, conn: cc, permit: permit}
	defer func() {
		if s.ClientStream == nil { // an error, or a panic
			s.finish(err)
		}
	}()
	opened, err := open(ctx, desc, cc, method, append(s.ending.askFor(slices.Clip(opts), op.Idempotent), grpc.OnFinish(s.finish))...)
	if err != nil {
		return nil, err
	}
	s.ClientStream = opened
	go s.awaitHeaders()
	return s, nil
}

// A stream holds a permit from its opening to its end.
type stream struct {
	grpc.ClientStream
	interceptor *Interceptor
	conn        *grpc.ClientConn
	permit      *throttle.Permit
	ending      ending // gRPC sets it before it calls finish
	finished    sync.Once
}

// awaitHeaders takes the server's headers to show that it has accepted the stream, whether
// or not anybody reads it. That dates the charge, and ends a pause for the calls that wait.
// It returns when the stream ends, at the latest.
func (s *stream) awaitHeaders() {
	header, _ := s.Header() // an error also comes from RecvMsg
	if header != nil {
		s.permit.Report(throttle.Verdict{})
	}
}

// RecvMsg returns an error only once the Transport has heard of it. gRPC may be
// telling it at that moment from the goroutine of awaitHeaders.
func (s *stream) RecvMsg(m any) error {
	err := s.ClientStream.RecvMsg(m)
	if err == io.EOF { //nolint:errorlint // gRPC never wraps it
		s.finish(nil)
	} else if err != nil {
		s.finish(err)
	}
	return err
}

func (s *stream) finish(err error) {
	s.finished.Do(func() {
		defer s.permit.Release()
		if s.ending.neverLeft(err, s.conn) {
			s.permit.Cancel()
			return
		}
		s.permit.Report(s.interceptor.classify(err, &s.ending))
	})
}
