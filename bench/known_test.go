package main

import (
	"math"
	"math/rand/v2"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/throttle/throttle/bench/internal/clients"
	"github.com/throttle/throttle/bench/internal/load"
	"github.com/throttle/throttle/bench/internal/scenario"
	"github.com/throttle/throttle/bench/internal/suite"
	"github.com/throttle/throttle/throttletest"
)

// Here round trips vary as on the far network, but all of it is on the way out. A
// client cannot tell the two apart, so what it gains there must be safe here.
func TestKnownBacklogWhenTheWayOutVaries(t *testing.T) {
	for _, back := range []time.Duration{40 * time.Millisecond, 400 * time.Millisecond} {
		quotas := suite.Select(suite.Only("(fixed|log|counter) 100/1s"), scenario.Standard.Quotas)
		neverThrottled(t, suite.Simulate(t, quotas, func(t *testing.T, q scenario.Quota) outcome {
			var mu sync.Mutex
			rng, provider := rand.New(rand.NewPCG(1, 0)), throttletest.Enforcing(q.Algorithm())
			base := load.Transport(func(req *http.Request) (*http.Response, error) {
				mu.Lock()
				out := time.Duration(float64(100*time.Millisecond) * math.Exp(rng.NormFloat64()/2))
				mu.Unlock()
				time.Sleep(min(40*time.Millisecond+out, clients.Limit(q).Slack()))
				defer time.Sleep(back)
				return provider.RoundTrip(req.WithContext(t.Context())) // or it would report the request as written only now
			})
			return outcome{Result: clients.Ours.Start(load.SimulatedURL, base, q).Backlog(knownWindows*q.N, workers), cell: scenario.Cell{Quota: q}}
		}))
	}
}

func TestSmallBurstsAndShortWindows(t *testing.T) {
	o := standard("bucket|counter")
	plain := measureTight(t, o, clients.RateOne)
	for i, r := range measureTight(t, o, clients.Ours) {
		atLeast(t, r.cell.String()+": share of the plain client's use", r.use/plain[i].use, 0.84)
		// Where both pace evenly their 429s differ by chance.
		atMost(t, r.cell.String()+": 429s", float64(r.Throttled), float64(plain[i].Throttled+10))
		atMost(t, r.cell.String()+": lost", float64(r.Lost), 0)
	}
}

func TestLeakyBucketAllowsForJitter(t *testing.T) {
	all := measureTight(t, standard("leaky"), clients.Ours)
	atMost(t, "429s per 1,000", suite.ColumnOf(all, perThousand).Mean(), 15)
	atLeast(t, "use", suite.ColumnOf(all, use).Min(), 0.14)
	atMost(t, "lost", suite.ColumnOf(all, lost).Sum(), 0)
}
