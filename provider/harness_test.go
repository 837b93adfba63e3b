package provider_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
)

// A profileCase is one row in the table of a profile's tests.
type profileCase interface {
	check(t *testing.T, load loader)
}

// A loader returns a fresh copy of the destinations under test.
type loader func() []throttle.Destination

// checkProfile runs the cases, in simulated time, on all the hosts of a provider.
func checkProfile(t *testing.T, name string, cases ...profileCase) {
	for _, c := range cases {
		c.check(t, func() []throttle.Destination { return destinationsOf(t, name) })
	}
}

// A limitCase spends one budget in an instant.
type limitCase struct {
	rule   string // that refuses the next call
	call   call   // in which # stands for the call's number
	allows int
	same   []call // draw on the spent budget too
	apart  []call // do not
}

func (tt limitCase) check(t *testing.T, load loader) {
	t.Run("limit/"+tt.rule, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			tr := transportFor(t, load(), answer{body: "{}"})
			var err error
			sent := -1
			for ; err == nil && sent <= tt.allows; sent++ {
				_, err = tt.call.numbered(sent+1).send(impatient(t), tr)
			}
			if refusal, _ := errors.AsType[*throttle.Error](err); sent != tt.allows || refusal == nil || refusal.Rule != tt.rule {
				t.Fatalf("%d calls went, want %d; then %v", sent, tt.allows, err)
			}
			checkHeld(t, tr, time.Nanosecond, tt.same, tt.apart)
		})
	})
}

// A replyCase is one response, and what it does to later calls.
type replyCase struct {
	name   string
	call   call
	answer answer // it is tried both plain and compressed
	kind   throttle.Kind
	wait   time.Duration // of the same call, were it made again; up to twice that passes
	held   []call        // wait as long
	free   []call        // do not wait
}

// Short names for the kinds, and the least wait after a throttle that names none.
const (
	passed      = throttle.Passed
	throttled   = throttle.Throttled
	unavailable = throttle.Unavailable
	busy        = throttle.Busy
	final       = throttle.Final

	backoff = 500 * time.Millisecond
)

func (tt replyCase) check(t *testing.T, load loader) {
	for encoding, first := range map[string]answer{"plain": tt.answer, "gzip": tt.answer.gzipped()} {
		t.Run("reply/"+tt.name+"/"+encoding, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				next := first
				tr := transportFor(t, load(), baseFunc(func(r *http.Request) (*http.Response, error) { return next.RoundTrip(r) }))
				ctx, receipt := throttle.WithReceipt(impatient(t))
				if body, err := tt.call.send(ctx, tr); err != nil || body != first.body || receipt.Kind() != tt.kind {
					t.Fatalf("got %v, %q, %v; want %v and the whole body", receipt.Kind(), body, err, tt.kind)
				}
				next = answer{}
				checkHeld(t, tr, tt.wait, tt.held, tt.free)
				if wait := timeOf(t, tr, tt.call); wait < tt.wait || wait > 2*tt.wait {
					t.Errorf("the call then waited %v, want about %v", wait, tt.wait)
				}
			})
		})
	}
}

// onPlan runs a case on another plan than the default.
func onPlan(plan string, c profileCase) profileCase {
	return changed{c, func(d *throttle.Destination) { d.Plan = plan }}
}

// withLimit runs a case with another figure for one rule, so that a later one binds.
func withLimit(rule string, limit budget.Limit, c profileCase) profileCase {
	return changed{c, func(d *throttle.Destination) {
		if slices.ContainsFunc(d.Rules, func(r throttle.Rule) bool { return r.Name == rule }) {
			*d = d.WithLimit(rule, limit)
		}
	}}
}

type changed struct {
	profileCase
	change func(*throttle.Destination)
}

func (c changed) check(t *testing.T, load loader) {
	c.profileCase.check(t, func() []throttle.Destination {
		all := load()
		for i := range all {
			c.change(&all[i])
		}
		return all
	})
}

func (c call) numbered(i int) call {
	r := strings.NewReplacer("#", fmt.Sprint(i))
	c.method, c.url, c.body = r.Replace(c.method), r.Replace(c.url), r.Replace(c.body)
	for name, value := range c.headers {
		c = c.with(name, r.Replace(value))
	}
	return c
}

// checkHeld checks that some calls would wait at least so long, and others not at all.
func checkHeld(t *testing.T, tr *throttle.Transport, least time.Duration, held, free []call) {
	t.Helper()
	for _, c := range held {
		if wait := waitOf(t, tr, c); wait < least {
			t.Errorf("%v would wait %v, want %v or more", c, wait, least)
		}
	}
	for _, c := range free {
		if _, err := c.numbered(0).send(impatient(t), tr); err != nil {
			t.Errorf("%v: %v", c, err)
		}
	}
}

func (a answer) with(name, value string) answer {
	a.headers = call{headers: a.headers}.with(name, value).headers
	return a
}

func (a answer) gzipped() answer {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, a.body)
	w.Close()
	a.body = packed.String()
	return a.with("Content-Encoding", "gzip")
}
