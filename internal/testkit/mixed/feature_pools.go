package mixed

import (
	"net/http"
	"testing"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/pool"
)

// closedHost is a pool's member that can take no call.
const closedHost = "closed.example.net"

// Calls choose among several ways to go. All that are open lead to the call's own host
// and quotas, so the judge expects just what it would of any other call.
var _ = newFeature("pools", 0.3, func(w *world, _ dice) {
	w.onConfig(func(cfg *throttle.Config) {
		cfg.Destinations = append(cfg.Destinations, throttle.Destination{Host: closedHost, Rules: []throttle.Rule{{Forbid: true}}})
	})
	w.entrances = append(w.entrances, viaPool, viaPool, viaAcquireAny)
})

var viaPool = &Entrance{
	Name: "pool", direct: true, isHTTP: true, chooses: true,
	Open: func(t *testing.T, tr *throttle.Transport, _ http.RoundTripper) Send {
		closed := pool.Member{Name: "closed", Prepare: func(r *http.Request) { r.URL.Host = closedHost }}
		p, err := pool.New(tr, pool.Member{Name: "open"}, closed)
		if err != nil {
			t.Fatal(err)
		}
		return (&http.Client{Transport: p}).Do
	},
}

// Its two ops race for the same budgets, of which just one may be charged.
var viaAcquireAny = &Entrance{
	Name: "AcquireAny", direct: true, permits: true, chooses: true,
	Open: func(_ *testing.T, tr *throttle.Transport, provider http.RoundTripper) Send {
		return func(req *http.Request) (*http.Response, error) {
			return acquire(provider, req, func(op throttle.Op) (*throttle.Permit, error) {
				_, permit, err := tr.AcquireAny(req.Context(), op, op)
				return permit, err
			})
		}
	},
}
