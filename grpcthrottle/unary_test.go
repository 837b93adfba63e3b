package grpcthrottle_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/grpcthrottle"
)

// crowd makes 500 calls at once to a server that allows 100 in any second.
func (r *rig) crowd() (throttled, lost int64) {
	var mu sync.Mutex
	var accepted []time.Time
	r.unary = func(_ context.Context, n int64) error {
		time.Sleep(time.Duration(n*7%20) * time.Millisecond) // the way there
		mu.Lock()
		defer mu.Unlock()
		if len(accepted) >= 100 {
			if wait := time.Second - time.Since(accepted[len(accepted)-100]); wait > 0 {
				throttled++
				return failure(codes.ResourceExhausted, retryIn(wait))
			}
		}
		accepted = append(accepted, time.Now())
		return nil
	}
	var wg sync.WaitGroup
	var failed atomic.Int64
	for range 500 {
		wg.Go(func() {
			if r.call(bg) != nil {
				failed.Add(1)
			}
		})
	}
	wg.Wait()
	return throttled, failed.Load()
}

func TestCrowd(t *testing.T) {
	run(t, []throttle.Rule{{Limit: budget.SlidingWindow(100, time.Second)}}, func(r *rig) {
		if throttled, lost := r.crowd(); throttled+lost > 0 || time.Since(r.start) > 4200*time.Millisecond {
			r.Errorf("%d throttled and %d lost, in %v", throttled, lost, time.Since(r.start))
		}
	})
	run(t, nil, func(r *rig) {
		r.use(grpc.NewClient(target, r.options...))
		if _, lost := r.crowd(); lost != 400 {
			r.Errorf("a plain client lost %d", lost)
		}
	})
}

func TestVerdicts(t *testing.T) {
	const exhausted, unavailable, pushback = codes.ResourceExhausted, codes.Unavailable, "grpc-retry-pushback-ms"
	reason := func(text string) *errdetails.ErrorInfo { return &errdetails.ErrorInfo{Reason: text} }
	for name, c := range map[string]struct {
		err     error
		trailer []string
		kind    throttle.Kind
		wait    time.Duration
	}{
		"RetryInfo":           {failure(exhausted, retryIn(7*time.Second)), nil, throttle.Throttled, 7 * time.Second},
		"empty RetryInfo":     {failure(exhausted, &errdetails.RetryInfo{}), nil, throttle.Throttled, 0},
		"pushback":            {failure(exhausted), []string{pushback, "7000"}, throttle.Throttled, 7 * time.Second},
		"pushback of 0":       {failure(exhausted), []string{pushback, "0"}, throttle.Throttled, 0},
		"two waits":           {failure(exhausted, retryIn(time.Second)), []string{pushback, "7000"}, throttle.Throttled, 7 * time.Second},
		"retry-after":         {failure(exhausted), []string{"retry-after", "7"}, throttle.Throttled, 7 * time.Second},
		"QuotaFailure":        {failure(exhausted, &errdetails.QuotaFailure{}), nil, throttle.Throttled, 0},
		"rate limit":          {failure(exhausted, reason("RATE_LIMIT_EXCEEDED")), nil, throttle.Throttled, 0},
		"Envoy":               {failure(unavailable), []string{"x-envoy-ratelimited", "true"}, throttle.Throttled, 0},
		"things owned":        {failure(exhausted, &errdetails.QuotaFailure{}, reason("RESOURCE_QUOTA_EXCEEDED")), nil, throttle.Final, 0},
		"negative pushback":   {failure(exhausted, retryIn(time.Second)), []string{pushback, "-1"}, throttle.Final, 0},
		"malformed pushback":  {failure(exhausted), []string{pushback, "soon"}, throttle.Final, 0},
		"two pushbacks":       {failure(exhausted), []string{pushback, "1", pushback, "2"}, throttle.Final, 0},
		"bare":                {failure(exhausted), nil, throttle.Unavailable, 0},
		"unavailable, a wait": {failure(unavailable, retryIn(7*time.Second)), nil, throttle.Unavailable, 7 * time.Second},
		"unavailable":         {failure(unavailable), nil, throttle.Passed, 0},
		"unavailable, never":  {failure(unavailable), []string{pushback, "-1"}, throttle.Passed, 0},
		"another code":        {failure(codes.Aborted, retryIn(time.Second)), nil, throttle.Passed, 0},
	} {
		t.Run(name, func(t *testing.T) {
			if v := grpcthrottle.Classify(fmt.Errorf("wrapped: %w", c.err), metadata.Pairs(c.trailer...)); v.Kind != c.kind || v.Wait != c.wait {
				t.Errorf("got %+v", v)
			}
			run(t, nil, func(r *rig) {
				r.unary = func(ctx context.Context, n int64) error {
					if n > 1 {
						return nil
					}
					r.must(grpc.SetTrailer(ctx, metadata.Pairs(c.trailer...)))
					return c.err
				}
				want, arrivals := c.err, int64(1)
				if c.kind == throttle.Throttled {
					want, arrivals = nil, 2
				}
				if err := r.call(bg); !errors.Is(err, want) || r.arrived.Load() != arrivals {
					r.Errorf("got %v after %d arrivals", err, r.arrived.Load())
				}
				r.must(r.call(bg))
				pauses := c.kind == throttle.Throttled || c.kind == throttle.Unavailable
				if took := time.Since(r.start); took < c.wait || !pauses && took > 0 {
					r.Errorf("the next call went after %v", took)
				}
			})
		})
	}
}

func TestHugePushbackDoesNotWrapAround(t *testing.T) {
	v := grpcthrottle.Classify(failure(codes.ResourceExhausted), metadata.Pairs("grpc-retry-pushback-ms", "9223372036854775807"))
	if v.Wait < 24*time.Hour {
		t.Errorf("got %+v", v)
	}
}

func TestMessageTooLargeIsNeverSentAgain(t *testing.T) {
	large := &pb.SimpleRequest{Payload: &pb.Payload{Body: make([]byte, 5<<20)}}
	for name, c := range map[string]struct {
		req     *pb.SimpleRequest
		option  grpc.CallOption
		handled int64
	}{
		"for the client to send":    {large, grpc.MaxCallSendMsgSize(10), 0},
		"for the server to receive": {large, grpc.EmptyCallOption{}, 0},
		"for the client to receive": {&pb.SimpleRequest{ResponseSize: 100}, grpc.MaxCallRecvMsgSize(10), 1},
	} {
		run(t, nil, func(r *rig) {
			ctx, receipt := throttle.WithReceipt(metadata.AppendToOutgoingContext(bg, "idempotency-key", "1"))
			_, err := r.client.UnaryCall(ctx, c.req, c.option)
			if status.Code(err) != codes.ResourceExhausted || receipt.Attempts() != 1 || r.arrived.Load() != c.handled {
				r.Errorf("%s: got %v after %d attempts", name, err, receipt.Attempts())
			}
			r.must(r.call(throttle.WithMaxWait(ctx, 0))) // and nothing is paused
		})
	}
}

func init() {
	method := func(name string, level descriptorpb.MethodOptions_IdempotencyLevel) *descriptorpb.MethodDescriptorProto {
		return &descriptorpb.MethodDescriptorProto{
			Name: &name, InputType: proto.String(".shop.Item"), OutputType: proto.String(".shop.Item"),
			Options: &descriptorpb.MethodOptions{IdempotencyLevel: &level},
		}
	}
	file, err := protodesc.NewFile(&descriptorpb.FileDescriptorProto{
		Name: proto.String("shop.proto"), Package: proto.String("shop"),
		MessageType: []*descriptorpb.DescriptorProto{{Name: proto.String("Item")}},
		Service: []*descriptorpb.ServiceDescriptorProto{{Name: proto.String("Shop"), Method: []*descriptorpb.MethodDescriptorProto{
			method("Get", descriptorpb.MethodOptions_NO_SIDE_EFFECTS), method("Put", descriptorpb.MethodOptions_IDEMPOTENT), method("Buy", 0),
		}}},
	}, nil)
	if err := errors.Join(err, protoregistry.GlobalFiles.RegisterFile(file)); err != nil {
		panic(err)
	}
}

func TestOnlyIdempotentCallsAreRepeatedAfterABareThrottle(t *testing.T) {
	for _, c := range []struct {
		method     string
		ctx        context.Context
		idempotent func(string) bool
		attempts   int
	}{
		{"/shop.Shop/Get", bg, nil, 5},
		{"/shop.Shop/Put", bg, nil, 5},
		{"/shop.Shop/Buy", bg, nil, 1},
		{"/shop.Shop/Unknown", bg, nil, 1},
		{"/shop.Shop/Buy", metadata.AppendToOutgoingContext(bg, "idempotency-key", "1"), nil, 5},
		{"/shop.Shop/Buy", bg, func(method string) bool { return method == "/shop.Shop/Buy" }, 5},
	} {
		run(t, nil, func(r *rig) {
			i, attempts := &grpcthrottle.Interceptor{Transport: r.tr, Idempotent: c.idempotent}, 0
			for range 2 {
				r.must(r.tr.Forget(host))
				_ = i.Unary(c.ctx, c.method, "not a proto", nil, r.conn, func(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error {
					attempts++
					return failure(codes.ResourceExhausted)
				})
			}
			if attempts != 2*c.attempts {
				r.Errorf("two calls of %s took %d attempts, want %d each", c.method, attempts, c.attempts)
			}
		})
	}
}

func TestRetriesDoNotMultiply(t *testing.T) {
	policy := grpc.WithDefaultServiceConfig(`{"methodConfig": [{"name": [{}], "retryPolicy": {"maxAttempts": 4,
		"initialBackoff": "0.01s", "maxBackoff": "0.01s", "backoffMultiplier": 1, "retryableStatusCodes": ["RESOURCE_EXHAUSTED"]}}]}`)
	run(t, nil, func(r *rig) {
		throttled := failure(codes.ResourceExhausted, retryIn(time.Second))
		r.unary = func(ctx context.Context, n int64) error {
			r.must(grpc.SetTrailer(ctx, metadata.Pairs("n", fmt.Sprint(n))))
			return throttled
		}
		var trailer metadata.MD
		if _, err := r.client.UnaryCall(bg, &pb.SimpleRequest{}, grpc.Trailer(&trailer)); !errors.Is(err, throttled) || fmt.Sprint(trailer["n"]) != "[5]" {
			r.Errorf("got %v, with the trailer %v", err, trailer)
		}
	}, policy)
}

func TestRefusalsAndContexts(t *testing.T) {
	run(t, []throttle.Rule{{Limit: budget.SlidingWindow(1, time.Minute)}}, func(r *rig) {
		r.must(r.call(bg))
		for _, call := range []func(context.Context) error{r.call, func(ctx context.Context) error {
			_, err := r.client.FullDuplexCall(ctx)
			return err
		}} {
			ctx, cancel := context.WithTimeout(bg, 10*time.Second)
			err := call(ctx)
			refusal, ok := errors.AsType[*throttle.Error](err)
			if v := grpcthrottle.Classify(err, nil); !ok || status.Code(err) != codes.ResourceExhausted || v.Wait != time.Until(refusal.RetryAt) {
				r.Errorf("got %v, which reads as %+v", err, v)
			}
			cancel()
			ctx, cancel = context.WithCancel(bg)
			time.AfterFunc(time.Second, cancel)
			if err := call(ctx); status.Code(err) != codes.Canceled {
				r.Errorf("a cancelled wait got %v", err)
			}
		}
	})
}

func TestAnErrorOfTheServersEndsAPause(t *testing.T) {
	run(t, nil, func(r *rig) {
		r.unary = func(_ context.Context, n int64) error {
			if n == 1 {
				return failure(codes.ResourceExhausted, retryIn(time.Second))
			}
			time.Sleep(time.Second)
			return failure(codes.NotFound)
		}
		_ = r.call(bg)
		time.Sleep(time.Minute)
		start := time.Now()
		var wg sync.WaitGroup
		for range 20 {
			wg.Go(func() { _ = r.call(bg) })
		}
		if wg.Wait(); time.Since(start) > 5*time.Second {
			r.Errorf("20 calls took %v", time.Since(start))
		}
	})
}

func TestQuotaFailureNamesARule(t *testing.T) {
	run(t, []throttle.Rule{
		{Name: "WritesPerMinute", Limit: budget.SlidingWindow(1000, time.Minute), Provisional: true},
		{Name: "user", Per: []throttle.Key{throttle.Tenant()}, Limit: budget.Unlimited()},
	}, func(r *rig) {
		r.unary = func(context.Context, int64) error {
			return failure(codes.ResourceExhausted, retryIn(time.Minute),
				&errdetails.QuotaFailure{Violations: []*errdetails.QuotaFailure_Violation{{QuotaId: "WritesPerMinute", QuotaValue: 30}}})
		}
		for _, tenant := range []string{"ann", "bob"} {
			_ = r.call(throttle.WithMaxWait(throttle.WithTenant(bg, tenant), 0))
		}
		if u, _ := r.tr.Usage(bg, throttle.Budget{Host: host, Rule: "WritesPerMinute"}); r.arrived.Load() != 1 || u.Limit.Size() != 30 {
			r.Errorf("%d calls arrived, and the limit is %v", r.arrived.Load(), u.Limit)
		}
	})
}

func TestKeysAndCosts(t *testing.T) {
	limit := budget.SlidingWindow(1000, time.Hour)
	run(t, []throttle.Rule{
		{
			Name: "keyed", Match: []string{"/grpc.testing.TestService/{method}"}, Limit: limit,
			Per:  []throttle.Key{throttle.PathValue("method"), throttle.Header("x-org"), throttle.BodyField("response_status.message")},
			When: func(c *throttle.Call) bool { return c.Request.Header.Get("X-Org") != "" },
		},
		{Name: "size", Limit: limit, Cost: func(c *throttle.Call) int64 {
			req, _ := grpcthrottle.Request(c).(*pb.SimpleRequest)
			return int64(req.GetResponseSize())
		}},
	}, func(r *rig) {
		ctx := metadata.AppendToOutgoingContext(bg, "X-Org", "acme")
		_, err := r.client.UnaryCall(ctx, &pb.SimpleRequest{ResponseSize: 40, ResponseStatus: &pb.EchoStatus{Message: "ann"}})
		r.must(err)
		r.wantSpent("keyed", 1, "UnaryCall", "acme", "ann")
		r.wantSpent("size", 40)
	})
}

func TestOwnClassifierAndHost(t *testing.T) {
	run(t, []throttle.Rule{{Unit: "tokens", Limit: budget.SlidingWindow(1000, time.Hour)}}, func(r *rig) {
		i := &grpcthrottle.Interceptor{Transport: r.tr, Host: host, Classify: func(error, metadata.MD) throttle.Verdict {
			return throttle.Verdict{Used: []throttle.Cost{{Unit: "tokens", Amount: 9}}}
		}}
		r.use(grpc.NewClient("passthrough:///sidecar", append(i.DialOptions(), r.options...)...))
		r.must(r.call(bg))
		r.wantSpent("", 9)
	})
}

func TestA429FromAProxyIsAThrottle(t *testing.T) {
	proxy := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) }))
	proxy.Config.Protocols = new(http.Protocols)
	proxy.Config.Protocols.SetUnencryptedHTTP2(true)
	proxy.Start()
	defer proxy.Close()
	tr, _ := throttle.New(throttle.Config{MaxAttempts: 1})
	conn, err := grpcthrottle.NewClient(tr, proxy.Listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	ctx, receipt := throttle.WithReceipt(bg)
	if _, err := pb.NewTestServiceClient(conn).UnaryCall(ctx, &pb.SimpleRequest{}); receipt.Kind() != throttle.Throttled {
		t.Errorf("%v is %v", err, receipt.Kind())
	}
}
