package grpcthrottle_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/grpcthrottle"
	"github.com/throttle/throttle/internal/testkit/mixed"
)

// TestMixed runs the simulation of every feature with real gRPC among its entrances.
// The mixed suite in bench/ runs this test on more seeds.
func TestMixed(t *testing.T) {
	mixed.Test(t, 100, mixed.Entrance{Name: "gRPC", Open: openGRPC})
}

// The simulation speaks HTTP, so metadata carries what gRPC has no place for.
const (
	methodKey = "x-method"
	statusKey = "x-status"
)

func openGRPC(t *testing.T, tr *throttle.Transport, provider http.RoundTripper) mixed.Send {
	listener := bufconn.Listen(64 << 10)
	server := grpc.NewServer(grpc.UnknownServiceHandler(gateway{provider}.serve))
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)

	conns := map[string]*grpc.ClientConn{}
	for _, host := range mixed.Hosts {
		conn, err := grpcthrottle.NewClient(tr, "passthrough:///"+host,
			grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		conns[host] = conn
	}
	return func(req *http.Request) (*http.Response, error) { return invoke(conns[req.URL.Host], req) }
}

func invoke(conn *grpc.ClientConn, req *http.Request) (*http.Response, error) {
	defer req.Body.Close()
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return nil, err
	}
	md := metadata.Pairs(methodKey, req.Method)
	for name, values := range req.Header {
		md.Set(name, values...)
	}
	if throttle.Idempotent(req) {
		md.Set("idempotency-key", "1")
	}

	var reply wrapperspb.StringValue
	var trailer metadata.MD
	err = conn.Invoke(metadata.NewOutgoingContext(req.Context(), md), req.URL.Path, wrapperspb.Bytes(body), &reply, grpc.Trailer(&trailer))
	_, refused := errors.AsType[*throttle.Error](err)
	switch code := status.Code(err); {
	case err == nil:
		return response(http.StatusOK, reply.GetValue()), nil
	case refused:
		return nil, err
	case code == codes.Canceled:
		return nil, context.Canceled
	case code == codes.DeadlineExceeded:
		return nil, context.DeadlineExceeded
	case code == codes.Unavailable && trailer[statusKey] == nil:
		return nil, mixed.ErrBroken
	case trailer[statusKey] == nil:
		return nil, err
	}
	httpStatus, _ := strconv.Atoi(trailer[statusKey][0]) // the judge rejects a zero
	return response(httpStatus, status.Convert(err).Message()), nil
}

func response(status int, text string) *http.Response {
	return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(text))}
}

// A gateway is a gRPC server in front of the simulation's provider.
type gateway struct{ provider http.RoundTripper }

func (g gateway) serve(_ any, stream grpc.ServerStream) error {
	req, err := requestOf(stream)
	if err != nil {
		return err
	}
	resp, err := g.provider.RoundTrip(req)
	if errors.Is(err, mixed.ErrBroken) {
		return status.Error(codes.Unavailable, err.Error())
	}
	if err != nil {
		return status.FromContextError(err).Err()
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil {
		return err
	}
	if resp.StatusCode == http.StatusOK {
		return stream.SendMsg(wrapperspb.String(string(text)))
	}

	stream.SetTrailer(metadata.Pairs(statusKey, strconv.Itoa(resp.StatusCode)))
	if resp.StatusCode == http.StatusBadGateway {
		return status.Error(codes.Internal, string(text))
	}
	// Only a throttle is answered in trailers alone. Headers show that the handler has begun its work.
	if resp.StatusCode != http.StatusTooManyRequests {
		if err := stream.SendHeader(nil); err != nil {
			return err
		}
	}
	seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After")) // zero if it names no wait
	stream.SetTrailer(metadata.Pairs("grpc-retry-pushback-ms", strconv.Itoa(1000*seconds)))
	// To an idempotent call, ResourceExhausted with a wait is a throttle even after headers.
	if resp.StatusCode == http.StatusServiceUnavailable && req.Header["Idempotency-Key"] != nil {
		return status.Error(codes.Unavailable, string(text))
	}
	return status.Error(codes.ResourceExhausted, string(text))
}

func requestOf(stream grpc.ServerStream) (*http.Request, error) {
	var body wrapperspb.BytesValue
	if err := stream.RecvMsg(&body); err != nil {
		return nil, err
	}
	ctx := stream.Context()
	md, _ := metadata.FromIncomingContext(ctx)
	path, _ := grpc.Method(ctx)
	req, err := http.NewRequestWithContext(ctx, md[methodKey][0], "https://"+md[":authority"][0]+path, bytes.NewReader(body.GetValue()))
	if err != nil {
		return nil, err
	}
	for name, values := range md {
		req.Header[http.CanonicalHeaderKey(name)] = values
	}
	return req, nil
}
