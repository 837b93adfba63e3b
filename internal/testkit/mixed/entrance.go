package mixed

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"testing"

	"github.com/throttle/throttle"
)

// An Entrance is a way to make calls through a Transport.
type Entrance struct {
	Name string
	// Open is called for each process, inside the bubble. Each attempt must reach provider,
	// with the request's host, path, method, header and body.
	Open func(t *testing.T, tr *throttle.Transport, provider http.RoundTripper) Send

	direct  bool // the provider runs on the caller's goroutine
	isHTTP  bool // calls go through the Transport's base, and follow redirects
	permits bool // the caller holds a Permit
	chooses bool // a call waits for several ways to go at once
}

func (e *Entrance) isPool() bool { return e.chooses && e.isHTTP }

// Send makes one call, and closes the request's body. It returns the provider's answer
// if the caller got that, and the error if it got any other. An answer that came with a
// [*throttle.Error] attached gives both. The provider's error must match [ErrBroken].
type Send func(*http.Request) (*http.Response, error)

var viaHTTP = &Entrance{
	Name: "HTTP", direct: true, isHTTP: true,
	Open: func(_ *testing.T, tr *throttle.Transport, _ http.RoundTripper) Send {
		return (&http.Client{Transport: tr}).Do
	},
}

var viaBind = &Entrance{
	Name: "Bind", direct: true, isHTTP: true,
	Open: func(_ *testing.T, tr *throttle.Transport, _ http.RoundTripper) Send {
		return func(req *http.Request) (*http.Response, error) {
			client := &http.Client{Transport: tr.Bind(req.Context())}
			return client.Do(req.WithContext(context.Background()))
		}
	},
}

var viaDo = &Entrance{
	Name: "Do", direct: true,
	Open: func(_ *testing.T, tr *throttle.Transport, provider http.RoundTripper) Send {
		return func(req *http.Request) (*http.Response, error) { return do(tr, provider, req) }
	},
}

var viaAcquire = &Entrance{
	Name: "Acquire", direct: true, permits: true,
	Open: func(_ *testing.T, tr *throttle.Transport, provider http.RoundTripper) Send {
		return func(req *http.Request) (*http.Response, error) {
			return acquire(provider, req, func(op throttle.Op) (*throttle.Permit, error) { return tr.Acquire(req.Context(), op) })
		}
	},
}

// errNotOK is how an SDK would report any answer but a success.
var errNotOK = errors.New("the provider said no")

func do(tr *throttle.Transport, provider http.RoundTripper, req *http.Request) (*http.Response, error) {
	op, err := opOf(req)
	if err != nil {
		return nil, err
	}
	var last *http.Response
	err = tr.Do(req.Context(), op, func(ctx context.Context) (throttle.Verdict, error) {
		resp, verdict, err := sendOp(ctx, provider, req, op)
		last = resp
		if err == nil && resp.StatusCode != http.StatusOK {
			err = errNotOK
		}
		return verdict, err
	})
	switch {
	case err == nil || err == errNotOK: //nolint:errorlint // nothing is attached to it
		return last, nil
	case errors.Is(err, errNotOK):
		return last, err
	}
	return nil, err
}

func acquire(provider http.RoundTripper, req *http.Request, permitFor func(throttle.Op) (*throttle.Permit, error)) (*http.Response, error) {
	op, err := opOf(req)
	if err != nil {
		return nil, err
	}
	permit, err := permitFor(op)
	if err != nil {
		return nil, err
	}
	defer permit.Release()
	resp, verdict, err := sendOp(req.Context(), provider, req, op)
	switch {
	case err == nil:
		permit.Report(verdict)
	case errors.Is(err, errDial):
		permit.Cancel()
	}
	return resp, err
}

func opOf(req *http.Request) (throttle.Op, error) {
	defer req.Body.Close()
	body, err := io.ReadAll(req.Body)
	return throttle.Op{Host: req.URL.Host, Name: req.URL.Path, Header: req.Header, Body: body, Idempotent: throttle.Idempotent(req)}, err
}

func sendOp(ctx context.Context, provider http.RoundTripper, req *http.Request, op throttle.Op) (*http.Response, throttle.Verdict, error) {
	req = req.Clone(ctx)
	req.Body = io.NopCloser(bytes.NewReader(op.Body))
	resp, err := provider.RoundTrip(req)
	if err != nil {
		return nil, throttle.Verdict{}, err
	}
	return resp, throttle.Classify(throttle.NewReply(resp)), nil
}
