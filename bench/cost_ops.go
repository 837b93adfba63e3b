package main

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/time/rate"

	"github.com/throttle/throttle"
)

// opContest times calls that are not HTTP, around a function that does nothing.
func opContest() contest {
	ctx := context.Background()
	limiter := contender{"rate alone, no retries", func(*testing.T) callers {
		l := rate.NewLimiter(rate.Limit(ampleQuota.Rate()), ampleQuota.Burst)
		return func(int) func() error { return func() error { return l.Wait(ctx) } }
	}}
	ours := func(name string, call func(*throttle.Transport) error, per ...throttle.Key) contender {
		return contender{name, func(t *testing.T) callers {
			tr := transportOver(t, nil, configOf(throttle.Rule{Per: per, Limit: ampleLimit}))
			return func(int) func() error { return func() error { return call(tr) } }
		}}
	}
	do := func(body string) func(*throttle.Transport) error {
		op := throttle.Op{Host: instantHost, Name: "send", Header: http.Header{"X-Org": {"acme"}}, Body: []byte(body)}
		return func(tr *throttle.Transport) error {
			return tr.Do(ctx, op, func(context.Context) (throttle.Verdict, error) { return throttle.Verdict{}, nil })
		}
	}
	keys := []throttle.Key{throttle.Header("X-Org"), throttle.BodyField("to")}
	return contest{"Calls that are not HTTP", 1, []contender{limiter}, []contender{
		ours("Transport.Do", do("")),
		ours("Transport.Do, header and body keys", do(`{"to":"ann"}`), keys...),
		ours("the same, 1 MB body", do(`{"to":"ann","text":"`+strings.Repeat("x", 1e6)+`"}`), keys...),
		ours("Acquire and Release", func(tr *throttle.Transport) error {
			permit, err := tr.Acquire(ctx, throttle.Op{Host: instantHost, Name: "send"})
			if err == nil {
				permit.Release()
			}
			return err
		}),
	}}
}
