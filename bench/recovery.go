package main

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/throttle/throttle/bench/internal/clients"
	"github.com/throttle/throttle/bench/internal/load"
	"github.com/throttle/throttle/bench/internal/scenario"
	"github.com/throttle/throttle/bench/internal/suite"
	"github.com/throttle/throttle/throttletest"
)

const (
	outageStart = 3 * time.Minute // by then a client has found its speed
	outageEnd   = outageStart + 10*time.Minute
	// longestRecovery is the figure of a client that has not recovered by then.
	longestRecovery = time.Hour
)

// An outage is ten minutes of bare 429s, met with the right rule or with none.
type outage struct {
	name       string
	configured bool
}

func (row outage) String() string { return row.name }

var outages = []outage{{"10 min outage, right rule", true}, {"10 min outage, nothing configured", false}}

func recoveryTable(t *testing.T, o suite.Options) suite.Table {
	table := suite.NewTable("Scenario", "Client", "Cells", "Full speed after", "Worst cell's")
	for _, row := range suite.Select(o.Rows, outages) {
		for _, c := range suite.Select(o.Clients, surprise{configured: row.configured}.clients()) {
			if all := suite.ColumnOf(row.measure(t, o, c), time.Duration.Seconds); len(all) > 0 {
				table.Addf("%s|%s|%d|%.0f s|%.0f s", row, c, len(all), all.Mean(), all.Max())
			}
		}
	}
	return table
}

// measure returns, for each cell, how long after the outage full speed is back.
func (row outage) measure(t *testing.T, o suite.Options, c clients.Client) []time.Duration {
	return suite.Simulate(t, suite.Select(o.Cells, o.Set.Cells()), func(_ *testing.T, cell scenario.Cell) time.Duration {
		accepted := acceptedCalls{start: time.Now()}
		provider := cell.Provider(o.Seed)
		provider.Faults = []throttletest.Fault{throttletest.Outage(outageStart, outageEnd)}
		provider.Accept = accepted.record
		var told scenario.Quota
		if row.configured {
			told = cell.Quota
		}
		run := c.Start(load.SimulatedURL, throttletest.New(provider), told)
		var done atomic.Bool
		for range workers {
			run.Go(func() {
				for !done.Load() {
					if _, ok := run.Call(context.Background()); !ok {
						time.Sleep(5 * time.Second)
					}
				}
			})
		}
		defer run.Wait()
		defer done.Store(true)

		span := max(cell.Quota.Per, 10*time.Second)
		time.Sleep(outageEnd + 2*span)
		fullSpeed := func(from time.Duration) bool {
			return 10*accepted.between(from, from+span) >= 9*accepted.between(outageStart-span, outageStart)
		}
		var after time.Duration
		for after < longestRecovery && (!fullSpeed(outageEnd+after) || !fullSpeed(outageEnd+after+span)) {
			time.Sleep(time.Second)
			after += time.Second
		}
		return after
	})
}

// acceptedCalls keeps when a provider answered the calls that it accepted.
type acceptedCalls struct {
	start time.Time
	mu    sync.Mutex
	times []time.Duration
}

func (a *acceptedCalls) record(http.ResponseWriter, *http.Request, throttletest.Verdict) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.times = append(a.times, time.Since(a.start))
}

func (a *acceptedCalls) between(from, to time.Duration) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	first, _ := slices.BinarySearch(a.times, from)
	end, _ := slices.BinarySearch(a.times, to)
	return end - first
}
