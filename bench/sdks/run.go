// Package sdks drives the vendors' own Go SDKs through a Transport with a
// provider's profile, against stand-ins in memory that enforce the published
// limits and answer in the provider's shapes. Run it under testing/synctest.
package sdks

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/throttletest"
)

// MaxAttempts is the Transport's setting in every case.
const MaxAttempts = 3

var network = throttletest.Network{Delay: 10 * time.Millisecond, Jitter: 2 * time.Millisecond, Service: 20 * time.Millisecond, ServiceSigma: 0.5}

func (c Case) start(t *testing.T, base http.RoundTripper, onEvent func(throttle.Event)) (*throttle.Transport, sender) {
	tr, send, err := c.open(throttle.Config{
		Base: base, Destinations: []throttle.Destination{c.profile()},
		MaxAttempts: MaxAttempts, MaxWait: 5*time.Minute + 3*c.window, OnEvent: onEvent,
	})
	if err != nil {
		t.Fatal(err)
	}
	return tr, send
}

// Drained is what became of a backlog.
type Drained struct {
	Calls, Throttled, Lost int
	// Use is the calls after the first window's, over what the quota allows in the time taken.
	Use float64
}

// Backlog has 100 workers make four windows' worth of calls, or ten seconds' if that is more.
func (c Case) Backlog(t *testing.T, seed uint64) Drained {
	return c.backlog(t, seed, 10*time.Second)
}

func (c Case) backlog(t *testing.T, seed uint64, least time.Duration) Drained {
	api := throttletest.New(throttletest.Config{Limits: c.limits, Network: network, Seed: seed, Accept: c.shape.answer, Refuse: c.shape.answer})
	_, send := c.start(t, api, nil)
	calls := c.calls * max(4, int(least/c.window))
	var next, lost atomic.Int64
	var workers sync.WaitGroup
	began := time.Now()
	for range 100 {
		workers.Go(func() {
			for nth := int(next.Add(1)); nth <= calls; nth = int(next.Add(1)) {
				if send(t.Context(), nth) != nil {
					lost.Add(1)
				}
			}
		})
	}
	workers.Wait()
	allowed := float64(c.calls) * float64(time.Since(began)) / float64(c.window)
	return Drained{Calls: calls, Throttled: api.Counts().Refused, Lost: int(lost.Load()), Use: float64(calls-c.calls) / allowed}
}

// Blocked is what a caller sees of a throttle that does not end.
type Blocked struct {
	Requests int   // that one call made
	Typed    bool  // it ended in the SDK's own error for a throttle
	Refusal  error // of a second call, which would not wait
	Refusals int64 // that the Transport counted for that call
	// Output is the events, the statistics and the refusal, as they would be logged.
	Output string
}

// Block makes two calls to a provider that throttles everything.
func (c Case) Block(t *testing.T) Blocked {
	api := throttletest.New(throttletest.Config{Limits: c.limits, Accept: c.refuse, Refuse: c.refuse})
	var output strings.Builder
	tr, send := c.start(t, api, func(e throttle.Event) { fmt.Fprintf(&output, "%+v\n", e) })

	err := send(t.Context(), 0)
	b := Blocked{Requests: api.Counts().Accepted + api.Counts().Refused, Typed: c.isTyped(err)}
	b.Refusal = send(throttle.WithMaxWait(t.Context(), 0), 0)
	b.Refusals = tr.Stats().Destinations[0].Refused
	synctest.Wait()
	b.Output = fmt.Sprintf("%s%+v\n%v", &output, tr.Stats(), b.Refusal)
	return b
}

// refuse answers as if the first limit were spent for two more seconds.
func (c Case) refuse(w http.ResponseWriter, r *http.Request, v throttletest.Verdict) {
	v.Wait = 2 * time.Second
	v.Quotas[0].Remaining, v.Quotas[0].Reset = 0, v.Arrived.Add(v.Wait)
	v.RefusedBy = v.Quotas[0]
	c.shape.answer(w, r, v)
}
