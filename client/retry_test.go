package client_test

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/client"
)

// A retryTest holds for a Client and for an attached retryablehttp.Client alike.
type retryTest struct {
	method   string
	keyed    bool
	throttle throttle.Config
	steps    []step
	want     string
	attempts int
}

var retryTests = map[string]retryTest{
	"success":             {steps: []step{answer(200)}, want: "body 200", attempts: 1},
	"fault, 5xx, success": {steps: []step{fault(errReset), answer(502), answer(200)}, want: "body 200", attempts: 3},
	"faults run out":      {steps: []step{fault(errReset)}, want: errReset.Error(), attempts: 5},
	"404":                 {steps: []step{answer(404)}, want: "body 404", attempts: 1},
	"501":                 {steps: []step{answer(501)}, want: "body 501", attempts: 1},
	"bad certificate": {steps: []step{fault(&tls.CertificateVerificationError{Err: errors.New("expired")})},
		want: "expired", attempts: 1},

	"PUT":                {method: "PUT", steps: []step{fault(errReset), answer(200)}, want: "body 200", attempts: 2},
	"POST and a fault":   {method: "POST", steps: []step{fault(errReset)}, want: errReset.Error(), attempts: 1},
	"POST and a 502":     {method: "POST", steps: []step{answer(502)}, want: "body 502", attempts: 1},
	"no retry wanted":    {steps: []step{answer(500, "X-Should-Retry", "false")}, want: "body 500", attempts: 1},
	"POST and a 429":     {method: "POST", steps: []step{answer(429), answer(200)}, want: "body 200", attempts: 2},
	"POST that is keyed": {method: "POST", keyed: true, steps: []step{fault(errReset), answer(502), answer(200)}, want: "body 200", attempts: 3},

	"429 given up on": {throttle: throttle.Config{MaxAttempts: 2}, steps: []step{answer(429)}, want: "body 429", attempts: 2},
	"503 given up on": {throttle: throttle.Config{MaxAttempts: 2}, steps: []step{answer(503, "Retry-After", "1")}, want: "body 503", attempts: 2},
	"retry refused":   {throttle: oneCallADay(), steps: []step{fault(errReset)}, want: "refused, sent true", attempts: 1},
}

func runRetryTests(t *testing.T, build func(*testing.T, throttle.Config, *script) *http.Client) {
	for name, tt := range retryTests {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				base, req := play(tt.steps...), request(t, tt.method, target, strings.NewReader("payload"))
				if tt.keyed {
					req.Header.Set("Idempotency-Key", "1")
				}
				base.expect(t, outcome(build(t, tt.throttle, base).Do(req)), tt.want, tt.attempts)
				if want := slices.Repeat([]string{"payload"}, tt.attempts); !slices.Equal(base.bodies, want) {
					t.Errorf("sent %q", base.bodies)
				}
			})
		})
	}
}

func TestWhatIsRetried(t *testing.T) {
	runRetryTests(t, func(t *testing.T, cfg throttle.Config, base *script) *http.Client {
		return newClient(t, client.Config{Throttle: cfg}, base).Client
	})
}

func TestHowRetriesEnd(t *testing.T) {
	long := strings.Repeat("x", 100_000)
	timeout := func(d time.Duration) client.Config { return client.Config{HTTPClient: &http.Client{Timeout: d}} }
	for name, tt := range map[string]struct {
		cfg      client.Config
		steps    []step
		want     string
		attempts int
		min, max time.Duration
	}{
		"last response":     {client.Config{}, []step{answer(500), answer(502)}, "body 502", 5, 3750 * time.Millisecond, 5625 * time.Millisecond},
		"no retries":        {client.Config{MaxRetries: -1}, []step{answer(500)}, "body 500", 1, 0, 0},
		"capped waits":      {client.Config{MaxRetries: 70, RetryWaitMax: time.Millisecond}, []step{answer(500)}, "body 500", 71, 70 * time.Millisecond, 70 * time.Millisecond},
		"deadline too near": {timeout(200 * time.Millisecond), []step{answer(500)}, "body 500", 1, 0, 0},
		"deadline later":    {timeout(700 * time.Millisecond), []step{answer(500)}, "body 500", 2, 250 * time.Millisecond, 375 * time.Millisecond},
		"Retry-After":       {client.Config{}, []step{answer(502, "Retry-After", "7"), answer(200)}, "body 200", 2, 7 * time.Second, 7 * time.Second},
		"a quota's reset":   {client.Config{}, []step{answer(502, "X-RateLimit-Reset", "3600"), answer(200)}, "body 200", 2, 250 * time.Millisecond, 375 * time.Millisecond},
		"long Retry-After":  {client.Config{}, []step{answer(502, "Retry-After", "9223372037")}, "body 502", 1, 0, 0},
		"no such host":      {client.Config{}, []step{fault(&net.DNSError{Name: host, Err: "none", IsNotFound: true})}, "lookup " + host + ": none", 1, 0, 0},
		"refusal":           {client.Config{Throttle: oneCallADay()}, []step{answer(500)}, "body 500", 1, 250 * time.Millisecond, 375 * time.Millisecond},
		"refusal, long body": {client.Config{Throttle: oneCallADay()}, []step{answerWith(500, streamOf(long))},
			"refused, sent true", 1, 250 * time.Millisecond, 375 * time.Millisecond},
		"retries are charged": {client.Config{Throttle: throttle.ForHost(host, budget.SlidingWindow(1, time.Minute))},
			[]step{answer(500), answer(200)}, "body 200", 2, time.Minute, 62 * time.Second},
		"slot is freed": {client.Config{Throttle: throttle.ForHost(host, budget.Concurrent(1))},
			[]step{answer(500), answerWith(500, streamOf(long)), answer(200)}, "body 200", 3, 750 * time.Millisecond, 1125 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				base, began := play(tt.steps...), time.Now()
				base.expect(t, outcome(newClient(t, tt.cfg, base).Get(target)), tt.want, tt.attempts)
				if took := time.Since(began); took < tt.min || took > tt.max {
					t.Errorf("took %v, want %v to %v", took, tt.min, tt.max)
				}
			})
		})
	}
}

func TestStalledErrorBodyDoesNotHoldUpTheRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stalled, _ := io.Pipe()
		base := play(answerWith(500, stalled), answer(200))
		base.expect(t, outcome(newClient(t, client.Config{}, base).Get(target)), "body 200", 2)
		if gap := base.times[1].Sub(base.times[0]); gap > 375*time.Millisecond {
			t.Errorf("retried after %v", gap)
		}
	})
}

func TestOneShotBodies(t *testing.T) {
	for name, tt := range map[string]struct {
		body     io.Reader
		length   int64
		want     string
		wantSent []string
	}{
		"at the limit":    {strings.NewReader("1234"), 0, "body 200", []string{"1234", "1234"}},
		"past the limit":  {strings.NewReader("12345"), 0, "body 500", []string{"12345"}},
		"said to be past": {strings.NewReader("12345"), 5, "body 500", []string{"12345"}},
		"broken":          {iotest.ErrReader(os.ErrClosed), 0, os.ErrClosed.Error(), []string{""}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				base, body := play(answer(500), answer(200)), &stream{Reader: tt.body}
				req := request(t, "PUT", target, body)
				req.ContentLength = tt.length
				c := newClient(t, client.Config{Throttle: throttle.Config{MaxBody: 4}}, base)
				base.expect(t, outcome(c.Transport.RoundTrip(req)), tt.want, len(tt.wantSent))
				synctest.Wait()
				if !slices.Equal(base.bodies, tt.wantSent) || body.closes.Load() != 1 {
					t.Errorf("sent %q, closed %d times", base.bodies, body.closes.Load())
				}
				if req.Body != body || req.GetBody != nil {
					t.Error("the request was changed")
				}
			})
		})
	}
}

func TestCancelDuringAWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Millisecond, cancel)
		base, body, began := play(answer(500)), streamOf("payload"), time.Now()
		resp, err := newClient(t, client.Config{}, base).Transport.RoundTrip(request(t, "PUT", target, body).WithContext(ctx))
		base.expect(t, outcome(resp, err), context.Canceled.Error(), 1)
		if resp != nil || time.Since(began) != time.Millisecond || body.closes.Load() != 1 {
			t.Errorf("got %v after %v, body closed %d times", resp, time.Since(began), body.closes.Load())
		}
	})
}

func TestRedirectIsHandedOnUntouched(t *testing.T) {
	base := play(answer(http.StatusTemporaryRedirect, "Location", "/100%"))
	resp, err := newClient(t, client.Config{}, base).Transport.RoundTrip(request(t, "GET", target, nil))
	if base.expect(t, outcome(resp, err), "body 307", 1); err == nil && resp.Header.Get("Location") != "/100%" {
		t.Errorf("got the headers %v", resp.Header)
	}
}

func TestFaultKeepsItsTimeoutMethod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if _, err := newClient(t, client.Config{}, play(fault(os.ErrDeadlineExceeded))).Get(target); !os.IsTimeout(err) {
			t.Errorf("%v is not a timeout", err)
		}
	})
}

func BenchmarkCall(b *testing.B) {
	resp := &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: http.NoBody}
	base := step(func(*http.Request) (*http.Response, error) { return resp, nil })
	c := newClient(b, client.Config{}, base)
	peer := retryablehttp.NewClient()
	peer.Logger, peer.HTTPClient = nil, &http.Client{Transport: base}
	for name, hc := range map[string]*http.Client{
		"bare": {Transport: base}, "transport": {Transport: c.Throttle}, "client": c.Client, "retryablehttp": peer.StandardClient(),
	} {
		req := request(b, "GET", target, nil)
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := hc.Do(req); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
