package main

import (
	"context"
	"fmt"
	"net/http"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/bench/internal/clients"
	"github.com/throttle/throttle/budget"
)

// These benchmarks time calls that need not wait, over a base that answers at once.

// manyGoroutines is how many call at once in a parallel benchmark.
const manyGoroutines = 64

// A contender is one client in one case. benchstat -col /client sets them side by side.
type contender struct {
	name, client string
	stack        stack
	urls         []string      // called in turn; instantURL if there are none
	headers      []http.Header // of its responses, in turn
}

func (c contender) String() string { return fmt.Sprintf("case=%s/client=%s", c.name, c.client) }

// requests returns GETs of the contender's URLs.
func (c contender) requests() []*http.Request {
	if c.urls == nil {
		return []*http.Request{getOf(context.Background(), instantURL)}
	}
	return numbered(len(c.urls), func(i int) *http.Request { return getOf(context.Background(), c.urls[i]) })
}

func (c contender) serially(b *testing.B, base http.RoundTripper) {
	send, requests := c.stack(b, base), c.requests()
	b.ReportAllocs()
	for n := 0; b.Loop(); n++ {
		if err := consume(send(requests[n%len(requests)])); err != nil {
			b.Fatal(err)
		}
	}
}

// inParallel gives each goroutine the next of the URLs.
func (c contender) inParallel(b *testing.B, base http.RoundTripper, goroutines int) {
	send := c.stack(b, base)
	var started atomic.Int64
	b.ReportAllocs()
	b.SetParallelism(max(1, goroutines/runtime.GOMAXPROCS(0)))
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		requests := c.requests()
		req := requests[int(started.Add(1))%len(requests)]
		for pb.Next() {
			if err := consume(send(req)); err != nil {
				b.Error(err)
				return
			}
		}
	})
}

func runSerially(b *testing.B, contenders []contender) {
	for _, c := range contenders {
		b.Run(c.String(), func(b *testing.B) { c.serially(b, &instantBase{headers: c.headers}) })
	}
}

// responses are what ours has to look through, and plain does not.
func responses() (contenders []contender) {
	inAnHour := strconv.FormatInt(time.Now().Add(time.Hour).Unix(), 10)
	add := func(name string, headers []http.Header) {
		contenders = append(contenders,
			contender{name: name, client: "plain", stack: plainStack, headers: headers},
			contender{name: name, client: "ours", stack: oneBucket, headers: headers},
			contender{name: name, client: "failsafe", stack: failsafeStack, headers: headers})
	}
	add("bare", nil)
	add("headers", []http.Header{ordinaryHeaders()})
	// The count changes from one response to the next, as a real one does.
	const counts = 8
	add("X-RateLimit", numbered(counts, func(i int) http.Header {
		return ordinaryHeaders("X-RateLimit-Limit", "1000000000", "X-RateLimit-Remaining", fmt.Sprint(999999999-i), "X-RateLimit-Reset", inAnHour)
	}))
	add("RateLimit", numbered(counts, func(i int) http.Header {
		return ordinaryHeaders("RateLimit-Policy", `"hour";q=1000000000;w=3600`, "RateLimit", fmt.Sprintf(`"hour";r=%d;t=3600`, 999999999-i))
	}))
	return contenders
}

func BenchmarkRoundTrip(b *testing.B) { runSerially(b, responses()) }

func BenchmarkParallel(b *testing.B) {
	hosts := numbered(manyGoroutines, urlOnHost)
	for _, c := range append(responses(),
		contender{name: "keyed-and-shared", client: "ours", stack: keyedShared},
		contender{name: "a-destination-each", client: "ours", stack: oursWith(destinations(manyGoroutines)), urls: hosts},
		contender{name: "no-rule", client: "ours", stack: oursWith(destinations(0)), urls: hosts},
	) {
		b.Run(c.String(), func(b *testing.B) { c.inParallel(b, &instantBase{headers: c.headers}, manyGoroutines) })
	}
}

func BenchmarkRules(b *testing.B) {
	ours := func(name string, s stack, urls ...string) contender {
		return contender{name: name, client: "ours", stack: s, urls: urls}
	}
	limited := func(name string, limit budget.Limit) contender {
		return ours(name, oursWith(throttle.ForHost(instantHost, limit)))
	}
	routes := oursWith(configOf(numbered(500, func(i int) throttle.Rule {
		return throttle.Rule{Match: []string{fmt.Sprintf("GET /v1/things%d/{id}", i)}, Limit: ampleLimit}
	})...))
	route := func(i int) string { return fmt.Sprintf("https://%s/v1/things%d/42", instantHost, i) }
	channel := func(i int) string { return fmt.Sprintf("https://%s/v1/channels/%d/messages", instantHost, i) }
	runSerially(b, []contender{
		{name: "base-alone", client: "none", stack: baseAlone},
		limited("leaky-bucket", budget.LeakyBucket(1e9, time.Second)),
		limited("sliding-window", budget.SlidingWindow(1e9, time.Second)),
		limited("sliding-counter", budget.SlidingCounter(1e9, time.Second)),
		limited("on-the-clock", budget.OnClock(1e9, time.Hour, time.UTC)),
		limited("concurrent", budget.Concurrent(1000)),
		ours("keyed-and-shared", keyedShared),
		ours("1000-keys", keyedShared, numbered(1000, channel)...),
		ours("1000-destinations", oursWith(destinations(1000)), numbered(1000, urlOnHost)...),
		ours("500-rules", routes, numbered(500, route)...),
		ours("no-rule", oursWith(destinations(1))),
		ours("event-hook", withHook(throttle.ForHost(instantHost, ampleLimit))),
	})
}

// throughDo are the clients as a program would call them.
func throughDo(name string, urls ...string) []contender {
	return []contender{
		{name: name, client: "bare", stack: stack(baseAlone).underHTTPClient(), urls: urls},
		{name: name, client: "plain", stack: retryableDo, urls: urls},
		{name: name, client: "ours", stack: stackOf(clients.Ours).underHTTPClient(), urls: urls},
		{name: name, client: "client.Client", stack: ourClient, urls: urls},
		{name: name, client: "failsafe", stack: failsafeStack.underHTTPClient(), urls: urls},
	}
}

// BenchmarkHTTPClient also has a rule for one named host, which needs fewer budgets than one for "*".
func BenchmarkHTTPClient(b *testing.B) {
	named := contender{name: "named-host", client: "ours", stack: oneBucket.underHTTPClient()}
	runSerially(b, append(throughDo("instant"), named))
}

// BenchmarkLoopback gets 512 bytes from a server in the same process.
func BenchmarkLoopback(b *testing.B) {
	body := make([]byte, 512)
	for _, major := range []int{1, 2} {
		server := serveLoopback(b, major, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/octet-stream")
			_, _ = w.Write(body) // the client reports a failure
		})
		for _, c := range throughDo(fmt.Sprint("HTTP", major), server.url) {
			b.Run("goroutines=1/"+c.String(), func(b *testing.B) { c.serially(b, server.base) })
			b.Run("goroutines=32/"+c.String(), func(b *testing.B) { c.inParallel(b, server.base, 32) })
		}
	}
}

// BenchmarkOps times calls that are not HTTP, around a function that does nothing.
func BenchmarkOps(b *testing.B) {
	ctx := context.Background()
	run := func(name string, call func() error) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := call(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	do := func(body string, per ...throttle.Key) func() error {
		tr := transportOver(b, nil, configOf(throttle.Rule{Per: per, Limit: ampleLimit}))
		op := throttle.Op{Host: instantHost, Name: "send", Header: http.Header{"X-Org": {"acme"}}, Body: []byte(body)}
		return func() error {
			return tr.Do(ctx, op, func(context.Context) (throttle.Verdict, error) { return throttle.Verdict{}, nil })
		}
	}
	limiter := rate.NewLimiter(rate.Limit(ampleQuota.Rate()), ampleQuota.Burst)
	keys := []throttle.Key{throttle.Header("X-Org"), throttle.BodyField("to")}
	tr := transportOver(b, nil, configOf(throttle.Rule{Limit: ampleLimit}))

	run("case=Do/client=plain", func() error { return limiter.Wait(ctx) })
	run("case=Do/client=ours", do(""))
	run("case=keys/client=ours", do(`{"to":"ann"}`, keys...))
	run("case=keys-1MB/client=ours", do(`{"to":"ann","text":"`+strings.Repeat("x", 1e6)+`"}`, keys...))
	run("case=Acquire/client=ours", func() error {
		permit, err := tr.Acquire(ctx, throttle.Op{Host: instantHost, Name: "send"})
		if err == nil {
			permit.Release()
		}
		return err
	})
}

func skipUnderRace(t *testing.T, why string) {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector " + why)
	}
}

func TestAllocations(t *testing.T) {
	skipUnderRace(t, "makes sync.Pool drop items")
	allocations := func(s stack) float64 {
		send, req := s(t, new(instantBase)), getOf(context.Background(), instantURL)
		return testing.AllocsPerRun(10_000, func() { must(t, consume(send(req))) })
	}
	atMost(t, "the base alone", allocations(baseAlone), 0)
	atMost(t, "one token bucket", allocations(oneBucket), 0)
	atMost(t, "a keyed and a shared rule", allocations(keyedShared), 1)
	atLeast(t, "a peer, which does allocate", allocations(retryableDo), 1)
}
