package main

import (
	"slices"
	"testing"
	"time"

	"github.com/throttle/throttle/bench/internal/clients"
	"github.com/throttle/throttle/bench/internal/load"
	"github.com/throttle/throttle/bench/internal/scenario"
	"github.com/throttle/throttle/bench/internal/suite"
	"github.com/throttle/throttle/throttletest"
)

var unknownSuite = suite.Suite{Name: "unknown", Title: "The limit is unknown or wrong", Run: runUnknown}

// A surprise is one way in which a provider differs from what its client was told.
type surprise struct {
	name       string
	calls      int                        // in each cell
	lone       bool                       // one caller makes them all
	only       func(scenario.Cell) bool   // the cells it applies to; nil for all
	configured bool                       // the client is given the published quota
	withheld   float64                    // the share of that quota which the provider does not allow
	rival      float64                    // the share which another client spends
	manner     func(*throttletest.Config) // may be nil
}

func (s surprise) String() string { return s.name }

var surprises = []surprise{
	{name: "nothing configured", calls: 30_000},
	{name: "no Retry-After", calls: 30_000, manner: func(c *throttletest.Config) { c.NoRetryAfter = true }},
	{name: "60% of configured", calls: 30_000, configured: true, withheld: 0.4},
	{name: "0.2% stray 429s", calls: 30_000, configured: true, manner: func(c *throttletest.Config) { c.StrayRate = 0.002 }},
	{name: "unknown limit with 2% strays", calls: 30_000, manner: func(c *throttletest.Config) { c.StrayRate = 0.02 }},
	{name: "headers, long windows", calls: 30_000, only: longFixed, manner: quotaHeaders},
	{name: "headers, short windows", calls: 30_000, only: shortFixed, manner: quotaHeaders},
	{name: "headers and 30% rival, long windows", calls: 30_000, only: longFixed, manner: quotaHeaders, rival: 0.3},
	{name: "headers and 30% rival, short windows", calls: 30_000, only: shortFixed, manner: quotaHeaders, rival: 0.3},
	{name: "30 s lockout", calls: 150_000, manner: lockout},
	{name: "lone caller, 30 s lockout", calls: 30_000, lone: true, only: withinOneCallersReach, manner: lockout},
}

func lockout(c *throttletest.Config) { c.Limits[0].Lockout = 30 * time.Second }

// withinOneCallersReach selects the cells in which one caller can go well over the limit.
func withinOneCallersReach(c scenario.Cell) bool {
	trip := 2*(c.Network.Delay+c.Network.Jitter) + c.Network.Service
	return c.Quota.Rate()*trip.Seconds() < 0.6
}

func quotaHeaders(c *throttletest.Config) { c.QuotaHeaders, c.ClockSkew = true, 7300*time.Millisecond }

// A reset in whole seconds says little about a short window, so those are reported apart.
func longFixed(c scenario.Cell) bool  { return fixed(c.Quota) && c.Quota.Per >= 10*time.Second }
func shortFixed(c scenario.Cell) bool { return fixed(c.Quota) && !longFixed(c) }
func fixed(q scenario.Quota) bool     { return q.Kind == scenario.Fixed || q.Kind == scenario.FromFirst }

func (s surprise) clients() []clients.Client {
	if s.configured {
		return []clients.Client{clients.Retry, clients.RateOne, clients.AWS, clients.Ours}
	}
	return []clients.Client{clients.Retry, clients.AWS, clients.Ours}
}

func (s surprise) measure(t *testing.T, o suite.Options, c clients.Client) []outcome {
	cells := slices.DeleteFunc(suite.Select(o.Cells, o.Set.Cells()), func(cell scenario.Cell) bool {
		return s.only != nil && !s.only(cell)
	})
	return suite.Simulate(t, cells, func(_ *testing.T, cell scenario.Cell) outcome {
		enforced := scenario.Cell{Quota: cell.Quota.Share(1 - s.withheld), Network: cell.Network}
		provider := enforced.Provider(o.Seed)
		provider.Limits[0].RivalShare = s.rival
		if s.manner != nil {
			s.manner(&provider)
		}
		var told scenario.Quota
		if s.configured {
			told = cell.Quota
		}
		callers := workers
		if s.lone {
			callers = 1
		}
		r := c.Start(load.SimulatedURL, throttletest.New(provider), told).Backlog(o.Scaled(s.calls), callers)
		return outcome{r, cell, enforced.Quota.Share(1-s.rival).Use(r.Accepted(), r.Took)}
	})
}

func runUnknown(t *testing.T, o suite.Options) []suite.Table {
	summary := suite.NewTable("Scenario", "Client", "Cells", "429s per 1,000", "Worst cell's", "Use", "Worst cell's", "First stampede", "Lost")
	cells := suite.NewTable("Scenario", "Client", "Cell", "429s per 1,000", "Use", "First stampede", "Lost")
	for _, s := range suite.Select(o.Rows, surprises) {
		for _, c := range suite.Select(o.Clients, s.clients()) {
			all := s.measure(t, o, c)
			if len(all) == 0 {
				continue
			}
			refused, used, gone := suite.ColumnOf(all, perThousand), suite.ColumnOf(all, use), suite.ColumnOf(all, lost).Sum()
			summary.Addf("%s|%s|%d|%.2f|%.2f|%.3f|%.3f|%.0f|%.0f (%.1f%%)", s, c, len(all), refused.Mean(), refused.Max(),
				used.Mean(), used.Min(), suite.ColumnOf(all, stampede).Mean(), gone, 100*gone/suite.ColumnOf(all, calls).Sum())
			if o.PerCell {
				for _, r := range all {
					cells.Addf("%s|%s|%s|%.2f|%.3f|%d|%d", s, c, r.cell, perThousand(r), r.use, r.Stampede, r.Lost)
				}
			}
		}
	}
	return []suite.Table{summary, recoveryTable(t, o), coldBurstTable(t, o), cells}
}
