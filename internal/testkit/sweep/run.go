package sweep

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"golang.org/x/time/rate"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/internal/engine"
)

// An Outcome is what came of a backlog with one client.
type Outcome struct {
	// Lost is the healthy calls that did not end in 200. A call is healthy unless
	// its object or credential is always refused.
	Lost int
	// Refused is the attempts that the provider refused.
	Refused int
	// Took is the time until the last healthy call ended. So that giving up is no
	// way to be fast, it includes the least time in which the lost calls could be
	// made again, once any outage is over.
	Took time.Duration
}

func (o Outcome) String() string {
	return fmt.Sprintf("%d lost, %d refused, %v", o.Lost, o.Refused, o.Took.Round(sec))
}

// A Result is what came of a world with both clients.
type Result struct {
	World       World
	Ours, Plain Outcome
}

// ExtraLost returns how many more healthy calls we lost than the plain client.
func (r Result) ExtraLost() int { return max(0, r.Ours.Lost-r.Plain.Lost) }

// Slowdown returns our time over the plain client's.
func (r Result) Slowdown() float64 { return r.Ours.Took.Seconds() / r.Plain.Took.Seconds() }

func (r Result) String() string {
	return fmt.Sprintf("%v: %.2f times as long; ours %v; plain %v; %s", r.World, r.Slowdown(), r.Ours, r.Plain, r.World.Describe())
}

// Run sends the backlog through each client, in a synctest bubble of its own.
// onEvent, if not nil, gets our Transport's events. Their times count from
// midnight UTC.
func (w World) Run(t *testing.T, onEvent func(throttle.Event)) Result {
	r := Result{World: w}
	synctest.Test(t, func(t *testing.T) {
		r.Ours = w.drain(func(base http.RoundTripper) http.RoundTripper {
			ours, err := throttle.New(throttle.Config{Base: base, Destinations: []throttle.Destination{w.destination()}, OnEvent: onEvent})
			if err != nil {
				t.Fatal(err)
			}
			return ours
		})
	})
	synctest.Test(t, func(*testing.T) { r.Plain = w.drain(w.plain) })
	return r
}

// destination has the quota as the provider publishes it.
func (w World) destination() throttle.Destination {
	d := throttle.Destination{Host: host}
	switch limit := w.quota.Limit(); w.scope {
	case shared:
		d.Rules = []throttle.Rule{{Limit: limit}}
	case perCredential:
		d.Rules = []throttle.Rule{{Limit: limit, Per: []throttle.Key{throttle.Header("Authorization")}}}
	case perEndpoint:
		for _, path := range endpoints[:w.endpoints] {
			d.Rules = append(d.Rules, throttle.Rule{Limit: limit, Match: []string{path}})
		}
	}
	return d
}

// plain knows as much as destination does: it has a limiter for each meter.
func (w World) plain(base http.RoundTripper) http.RoundTripper {
	limiters := map[int]*rate.Limiter{-1: rate.NewLimiter(rate.Inf, 1)}
	for meter := range w.meters() + 1 { // the last is a bad credential's
		limiters[meter] = rate.NewLimiter(rate.Limit(w.quota.Rate()), 1)
	}
	plain := Retrying(Paced(base, func(r *http.Request) *rate.Limiter { return limiters[callOf(r).meter] }))
	// It gives up on a wait that we would not sit out either. Workers that slept
	// for hours would make any time of ours look good.
	plain.Client.CheckRetry = func(ctx context.Context, resp *http.Response, err error) (bool, error) {
		if err == nil && resp.StatusCode != http.StatusOK {
			if seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After")); time.Duration(seconds)*sec > engine.DefaultMaxWait {
				return false, nil
			}
		}
		return retryablehttp.DefaultRetryPolicy(ctx, resp, err)
	}
	return plain
}

func (w World) drain(newClient func(base http.RoundTripper) http.RoundTripper) Outcome {
	var (
		start, api = time.Now(), w.provider()
		client     = newClient(api)
		calls      = w.backlog()
		taken      atomic.Int64
		workers    sync.WaitGroup
		mu         sync.Mutex
		o          Outcome
	)
	for range w.workers {
		workers.Go(func() {
			for i := taken.Add(1); i <= int64(len(calls)); i = taken.Add(1) {
				c := &calls[i-1]
				if ok := passes(client, c.request()); c.healthy() {
					mu.Lock()
					o.Took = time.Since(start)
					if !ok {
						o.Lost++
					}
					mu.Unlock()
				}
			}
		})
	}
	workers.Wait()
	o.Refused = api.Counts().Refused
	if o.Lost > 0 {
		o.Took = max(o.Took, w.outage.from+w.outage.length) + time.Duration(o.Lost)*w.interval()
	}
	return o
}

func passes(client http.RoundTripper, r *http.Request) bool {
	resp, err := client.RoundTrip(r)
	if err != nil {
		return false
	}
	resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}
