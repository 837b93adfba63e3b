package grpcthrottle_test

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/grpcthrottle"
)

const host, target = "api.example.com", "passthrough:///api.example.com:443"

var bg = context.Background()

// A service answers as a test tells it to.
type service struct {
	pb.UnimplementedTestServiceServer
	arrived atomic.Int64
	unary   func(ctx context.Context, n int64) error // n counts from 1
	stream  func(pb.TestService_FullDuplexCallServer) error
}

func (s *service) UnaryCall(ctx context.Context, req *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	if n := s.arrived.Add(1); s.unary != nil {
		if err := s.unary(ctx, n); err != nil {
			return nil, err
		}
	}
	return &pb.SimpleResponse{Payload: &pb.Payload{Body: make([]byte, req.GetResponseSize())}}, nil
}

func (s *service) FullDuplexCall(stream pb.TestService_FullDuplexCallServer) error {
	s.arrived.Add(1)
	return s.stream(stream)
}

func (s *service) StreamingInputCall(stream pb.TestService_StreamingInputCallServer) error {
	return stream.SendAndClose(&pb.StreamingInputCallResponse{})
}

// serve starts a real gRPC server in memory, and returns the options that reach it.
func serve(t testing.TB, s *service) []grpc.DialOption {
	listener, server := bufconn.Listen(1<<20), grpc.NewServer()
	pb.RegisterTestServiceServer(server, s)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return []grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }),
	}
}

// A rig is a throttled client of a service, in virtual time.
type rig struct {
	*testing.T
	*service
	tr      *throttle.Transport
	conn    *grpc.ClientConn
	client  pb.TestServiceClient
	options []grpc.DialOption // that reach the service
	start   time.Time
}

func run(t *testing.T, rules []throttle.Rule, test func(*rig), opts ...grpc.DialOption) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, service: new(service), start: time.Now()}
		var cfg throttle.Config
		if rules != nil {
			cfg.Destinations = []throttle.Destination{{Host: host, Rules: rules}}
		}
		var err error
		r.tr, err = throttle.New(cfg)
		r.must(err)
		r.options = serve(t, r.service)
		r.use(grpcthrottle.NewClient(r.tr, target, append(opts, r.options...)...))
		test(r)
	})
}

// use makes the rig's calls go through conn.
func (r *rig) use(conn *grpc.ClientConn, err error) {
	r.must(err)
	r.Cleanup(func() { conn.Close() })
	r.conn, r.client = conn, pb.NewTestServiceClient(conn)
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) call(ctx context.Context) error {
	_, err := r.client.UnaryCall(ctx, &pb.SimpleRequest{})
	return err
}

func (r *rig) wantSpent(rule string, want int64, key ...string) {
	r.Helper()
	if u, err := r.tr.Usage(bg, throttle.Budget{Host: host, Rule: rule, Key: key}); err != nil || u.Spent != want {
		r.Errorf("rule %q%v has spent %d (%v), want %d", rule, key, u.Spent, err, want)
	}
}

func failure(code codes.Code, details ...protoadapt.MessageV1) error {
	s, _ := status.New(code, "no").WithDetails(details...)
	return s.Err()
}

func retryIn(d time.Duration) *errdetails.RetryInfo {
	return &errdetails.RetryInfo{RetryDelay: durationpb.New(d)}
}
