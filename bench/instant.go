package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/bench/internal/clients"
	"github.com/throttle/throttle/bench/internal/scenario"
)

const instantHost, instantURL = "api.test", "https://api.test/v1/channels/42/messages"

// ampleQuota never holds a call back.
var (
	ampleQuota = scenario.TokenBucket(1e9, time.Second, 1e9)
	ampleLimit = clients.Limit(ampleQuota)
)

// An instantBase reads the request's body and answers 200 at once. It allocates
// nothing, since a response is used again once it is closed: leave it alone then.
type instantBase struct {
	headers []http.Header // given out in turn; there may be none
	spare   sync.Pool
}

type instantResponse struct {
	strings.Reader
	response http.Response
	home     *instantBase // nil once closed
	uses     int
}

func (b *instantBase) RoundTrip(req *http.Request) (*http.Response, error) {
	const body = `{"ok":true}`
	if _, err := swallow(req); err != nil {
		return nil, err
	}
	r, ok := b.spare.Get().(*instantResponse)
	if !ok {
		r = new(instantResponse)
	}
	r.Reset(body)
	r.home = b
	r.response = http.Response{StatusCode: http.StatusOK, Body: r, ContentLength: int64(len(body)), Request: req}
	if len(b.headers) > 0 {
		r.response.Header = b.headers[r.uses%len(b.headers)]
		r.uses++
	}
	return &r.response, nil
}

func (r *instantResponse) Close() error {
	if home := r.home; home != nil {
		r.home = nil
		home.spare.Put(r)
	}
	return nil
}

// swallow reads and closes a request's body, as a real transport would.
func swallow(req *http.Request) (int64, error) {
	if req.Body == nil {
		return 0, nil
	}
	defer req.Body.Close()
	return io.Copy(io.Discard, req.Body)
}

func transportOver(t testing.TB, base http.RoundTripper, config throttle.Config) *throttle.Transport {
	config.Base = base
	transport, err := throttle.New(config)
	must(t, err)
	return transport
}

func configOf(rules ...throttle.Rule) throttle.Config {
	return throttle.Config{Destinations: []throttle.Destination{{Host: instantHost, Rules: rules}}}
}

// getOf panics if the URL is malformed.
func getOf(ctx context.Context, url string) *http.Request {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		panic(err)
	}
	return req
}

// A stack is a client over a base, as the function through which it is called.
type (
	stack  func(t testing.TB, base http.RoundTripper) sender
	sender func(*http.Request) (*http.Response, error)
)

func oursWith(config throttle.Config) stack {
	return func(t testing.TB, base http.RoundTripper) sender { return transportOver(t, base, config).RoundTrip }
}

// consume reads and closes a response, which must be a 200.
func consume(resp *http.Response, err error) error {
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		return fmt.Errorf("the status is %d", resp.StatusCode)
	}
	return err
}
