package grpcthrottle

import (
	"errors"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/throttle/throttle"
)

// asStatus returns an error of the Transport's in the form that gRPC's callers expect.
func asStatus(err error) error {
	if e, ok := errors.AsType[*throttle.Error](err); ok {
		return refusal{e}
	}
	return status.FromContextError(err).Err()
}

// A refusal is a throttle.Error with a gRPC status.
type refusal struct{ err *throttle.Error }

func (r refusal) Error() string { return r.err.Error() }
func (r refusal) Unwrap() error { return r.err }

// GRPCStatus gives ResourceExhausted whatever the reason. Generated clients retry
// Unavailable and DeadlineExceeded until their time is up, and then drop the cause.
func (r refusal) GRPCStatus() *status.Status {
	s := status.New(codes.ResourceExhausted, r.Error())
	if at := r.err.RetryAt; !at.IsZero() {
		s, _ = s.WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(max(0, time.Until(at)))}) // fails only for the code OK
	}
	return s
}
