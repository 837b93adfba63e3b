package mixed

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"strings"
	"time"

	"github.com/throttle/throttle/throttletest"
)

// ErrBroken is the provider's error for a connection that has failed.
var ErrBroken = errors.New("the connection failed")

var errDial = &net.OpError{Op: "dial", Net: "tcp", Err: ErrBroken}

const (
	// networkDelay is the least time that each way takes.
	networkDelay = 2 * time.Millisecond
	// credentialHeader is where a base transport puts its credential.
	credentialHeader = "X-Credential"
)

// A provider serves every host, and records each attempt.
type provider struct {
	world *world
	// config may be changed by features. The world's quotas are added to its limits.
	config   throttletest.Config
	enforcer *throttletest.Provider
}

func (p *provider) open() {
	for _, q := range p.world.quotas {
		// The judge alone counts slots, and the limits that the user has set for some hours.
		if q.kind != slots && q.during == always {
			p.enforce(q)
		}
	}
	p.enforcer = throttletest.New(p.config)
}

type attemptKey struct{}

// enforce has the provider throttle the calls that exceed q.
func (p *provider) enforce(q *quota) {
	attemptOf := func(req *http.Request) *attempt { return req.Context().Value(attemptKey{}).(*attempt) }
	p.config.Limits = append(p.config.Limits, throttletest.Limit{
		Name:      q.name,
		Algorithm: q.algorithm(),
		Key:       func(req *http.Request) string { return q.key(attemptOf(req).call) },
		Cost: func(req *http.Request) int {
			a := attemptOf(req)
			if !q.matches(a.route) {
				return 0
			}
			return q.cost(a.call)
		},
	})
}

func (p *provider) RoundTrip(req *http.Request) (*http.Response, error) {
	w, ctx := p.world, req.Context()
	a, luck, err := p.begin(req)
	if err != nil {
		return nil, err
	}
	defer func() { a.to = w.now() }()
	if a.answer == neverLeft {
		return nil, errDial
	}
	if trace := httptrace.ContextClientTrace(ctx); trace != nil && trace.WroteHeaders != nil {
		trace.WroteHeaders()
	}

	if !a.takes(ctx, networkDelay+luck.between(0, w.jitter)) {
		return nil, ctx.Err()
	}
	a.service.from = w.now()
	header := p.count(a, req)
	a.reports = w.readReports(header)
	if !a.throttled() {
		a.takes(ctx, luck.between(w.latency, w.latency*3/2)+a.slow)
	}
	a.service.to = w.now()
	if !a.takes(ctx, networkDelay) {
		return nil, ctx.Err()
	}

	switch a.answer {
	case reset:
		return nil, ErrBroken
	case panicked:
		panic(ErrBroken)
	}
	return a.response(req, header), nil
}

// begin records an attempt, and draws its answer.
func (p *provider) begin(req *http.Request) (*attempt, dice, error) {
	w := p.world
	a := &attempt{
		route:      route{req.URL.Host, req.URL.Path},
		method:     req.Method,
		credential: req.Header.Get(credentialHeader),
		span:       span{from: w.now()},
		answer:     accepted,
	}
	if req.Body != nil {
		defer req.Body.Close()
		body, err := io.ReadAll(req.Body)
		if err != nil {
			return nil, dice{}, err
		}
		a.body = string(body)
	}
	id, err := strconv.Atoi(req.Header.Get(callHeader))
	if err != nil {
		return nil, dice{}, fmt.Errorf("the request has lost its header: %w", err)
	}

	w.mu.Lock()
	a.call = w.calls[id]
	a.call.attempts = append(a.call.attempts, a)
	luck := a.call.luck.split()
	w.mu.Unlock()
	for _, hook := range w.attemptHooks {
		hook(a, luck)
	}
	return a, luck, nil
}

// takes lets time pass, and reports whether the caller is still there.
func (a *attempt) takes(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
		a.abandoned = true
	}
	return !a.abandoned
}

// count charges an attempt that has arrived, or throttles it. It returns the headers that report the quotas.
func (p *provider) count(a *attempt, req *http.Request) http.Header {
	if a.throttled() {
		return http.Header{}
	}
	req = req.WithContext(context.WithValue(context.Background(), attemptKey{}, a))
	req.Body = nil
	resp, err := p.enforcer.RoundTrip(req)
	if err != nil {
		panic(err) // there is neither a body nor a context to fail
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusTooManyRequests {
		seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After")) // zero if it names no wait
		a.answer = overQuota
		a.wait = time.Duration(seconds) * time.Second
	}
	return resp.Header
}

func (a *attempt) response(req *http.Request, header http.Header) *http.Response {
	if a.wait > 0 {
		header.Set("Retry-After", strconv.Itoa(int(a.wait/time.Second)))
	}
	if a.redirected() {
		header.Set("Location", "https://"+a.location.String())
	}
	return &http.Response{StatusCode: statuses[a.answer], Header: header, Body: io.NopCloser(strings.NewReader(a.text())), Request: req}
}

// text is the body of the answer, which is like no other.
func (a *attempt) text() string { return fmt.Sprintf("call %d at %v: %s", a.call.id, a.from, a.answer) }
