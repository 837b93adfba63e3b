package main

import (
	"context"
	"testing"
	"time"

	"github.com/throttle/throttle/bench/internal/clients"
	"github.com/throttle/throttle/bench/internal/load"
	"github.com/throttle/throttle/bench/internal/scenario"
	"github.com/throttle/throttle/bench/internal/suite"
	"github.com/throttle/throttle/throttletest"
)

// A coldBurst is many calls at once to a host for which the client has no rule.
type coldBurst struct {
	name    string
	limited bool // to 100 calls a second
}

func (b coldBurst) String() string { return b.name }

const coldBurstCalls = 10_000

var coldBursts = []coldBurst{{"burst into a limit", true}, {"burst into no limit", false}}

func (b coldBurst) measure(t *testing.T, o suite.Options, c clients.Client) []outcome {
	quota := scenario.Window(scenario.Log, 100, time.Second)
	cells := []scenario.Cell{{Quota: quota, Network: o.Set.Near}, {Quota: quota, Network: o.Set.Far}}
	return suite.Simulate(t, suite.Select(o.Cells, cells), func(_ *testing.T, cell scenario.Cell) outcome {
		provider := cell.Provider(o.Seed)
		if !b.limited {
			provider.Limits = nil
		}
		run := c.Start(load.SimulatedURL, throttletest.New(provider), scenario.Quota{})
		for range coldBurstCalls {
			run.Go(func() { run.Call(context.Background()) })
		}
		return outcome{Result: run.Wait(), cell: cell}
	})
}

func coldBurstTable(t *testing.T, o suite.Options) suite.Table {
	table := suite.NewTable("10,000 calls at once, with no rule", "Cell", "Client", "429s", "Lost", "Time")
	for _, b := range suite.Select(o.Rows, coldBursts) {
		for _, c := range suite.Select(o.Clients, []clients.Client{clients.Retry, clients.Ours}) {
			for _, r := range b.measure(t, o, c) {
				table.Addf("%s|%s|%s|%d|%d|%.2f s", b, r.cell, c, r.Throttled, r.Lost, r.Took.Seconds())
			}
		}
	}
	return table
}
