// Package client provides a ready [http.Client] that stays inside a provider's
// limits and retries network faults and server errors.
//
// The work is split, so that retries never multiply. A [throttle.Transport]
// looks after quota: it queues calls and handles throttles. Above it, go-retryablehttp
// repeats a call after a network fault or a 5xx, so each retry is charged like
// any other call. Only calls that are [throttle.Idempotent] are repeated, and
// never one that the Transport refused or gave up on.
//
// go-retryablehttp is licensed under MPL-2.0.
package client

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/hashicorp/go-cleanhttp"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/internal/httpbody"
	"github.com/throttle/throttle/pool"
)

const (
	defaultMaxRetries  = 4
	defaultFirstWait   = 250 * time.Millisecond
	defaultLongestWait = 30 * time.Second
)

// Config describes a [Client]. The zero value works.
type Config struct {
	// Throttle configures the Transport. Its MaxBody also bounds how much of a
	// body without GetBody is kept for a retry; a longer one is sent once. Its
	// MaxWait and MaxAttempts apply to each retry afresh.
	Throttle throttle.Config

	// HTTPClient is copied, with its jar, redirect policy and timeout. Its
	// Transport becomes Throttle.Base, so only one of the two may be set. Its
	// Timeout covers the whole call: queueing, retries and reading the body.
	// If nil, the Client has no timeout and a connection pool of its own.
	HTTPClient *http.Client

	// MaxRetries bounds the retries after network faults and 5xx. Zero means 4,
	// and a negative number none.
	MaxRetries int

	// RetryWaitMin is the wait before the first retry. It doubles for each
	// further one, and jitter adds up to half. Zero means 250 ms.
	RetryWaitMin time.Duration

	// RetryWaitMax bounds that wait. A response whose Retry-After asks for more
	// is handed back instead. Zero means 30 s, or RetryWaitMin if that is longer.
	RetryWaitMax time.Duration
}

// A Client is an [http.Client] that throttles and retries. It logs nothing.
//
// When retries run out, or the next one would come after the deadline, the
// caller gets the outcome of the last attempt: the provider's own response,
// whatever its status, or the network's error. Its methods' errors name only
// the host, since a path or query may be secret. An SDK that is given the embedded
// http.Client gets the whole URL in its errors; [throttle.Redact] takes it out.
type Client struct {
	*http.Client

	// Throttle is the Transport under the retries.
	Throttle *throttle.Transport
}

// New checks cfg and returns a Client, which is safe for concurrent use.
func New(cfg Config) (*Client, error) {
	r := &retrier{
		maxRetries: cmp.Or(cfg.MaxRetries, defaultMaxRetries),
		waitMax:    cmp.Or(cfg.RetryWaitMax, max(defaultLongestWait, cfg.RetryWaitMin)),
		maxBody:    cmp.Or(int64(cfg.Throttle.MaxBody), httpbody.DefaultMax),
	}
	r.waitMin = cmp.Or(cfg.RetryWaitMin, min(defaultFirstWait, r.waitMax))
	if r.waitMin < 0 || r.waitMax < r.waitMin {
		return nil, fmt.Errorf("client: RetryWaitMin (%v) and RetryWaitMax (%v) must not be negative or out of order",
			cfg.RetryWaitMin, cfg.RetryWaitMax)
	}
	hc, transport, err := assemble(cfg.HTTPClient, cfg.Throttle)
	if err != nil {
		return nil, err
	}
	r.next, r.calls.New = transport, r.newCall
	hc.Transport = r
	return &Client{Client: hc, Throttle: transport}, nil
}

// assemble returns a copy of the user's client, which may be nil, and a
// Transport that sends the way that client did.
func assemble(user *http.Client, cfg throttle.Config) (*http.Client, *throttle.Transport, error) {
	var hc http.Client
	if user != nil {
		hc = *user
	}
	switch {
	case hc.Transport != nil && cfg.Base != nil:
		return nil, nil, errors.New("client: both HTTPClient.Transport and the throttle's Base are set; set only one")
	case hc.Transport != nil:
		cfg.Base = hc.Transport
	case user == nil && cfg.Base == nil:
		base := cleanhttp.DefaultPooledTransport()
		// A throttled client tends to talk to one host, in bursts.
		base.MaxIdleConnsPerHost = base.MaxIdleConns
		cfg.Base = base
	}
	if throttles(cfg.Base) || slices.ContainsFunc(cfg.Destinations, func(d throttle.Destination) bool { return throttles(d.Base) }) {
		return nil, nil, errors.New("client: the HTTP client already throttles; a second layer would multiply the retries")
	}
	transport, err := throttle.New(cfg)
	return &hc, transport, err
}

func throttles(base http.RoundTripper) bool {
	switch base.(type) {
	case *retrier, *attachment, *throttle.Transport, *pool.Pool:
		return true
	}
	return false
}
