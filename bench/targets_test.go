package main

import (
	"slices"
	"testing"

	"github.com/throttle/throttle/bench/internal/clients"
	"github.com/throttle/throttle/bench/internal/scenario"
	"github.com/throttle/throttle/bench/internal/suite"
)

// standard returns the options of a full-length run, on the cells that match.
func standard(cells string) suite.Options {
	return suite.Options{Set: scenario.Standard, Seed: 1, Scale: 1, Cells: suite.Only(cells)}
}

func atMost(t *testing.T, what string, got, target float64) {
	t.Helper()
	if !(got <= target) {
		t.Errorf("%s: %.4g, want at most %g", what, got, target)
	}
}

func atLeast(t *testing.T, what string, got, target float64) {
	t.Helper()
	if !(got >= target) {
		t.Errorf("%s: %.4g, want at least %g", what, got, target)
	}
}

func neverThrottled(t *testing.T, all []outcome) {
	t.Helper()
	atLeast(t, "cells", float64(len(all)), 1)
	for _, r := range all {
		if r.Throttled > 0 || r.Lost > 0 {
			t.Errorf("%v: %d throttled and %d lost, want none", r.cell, r.Throttled, r.Lost)
		}
	}
}

func TestKnownBacklog(t *testing.T) {
	all := measureKnown(t, standard(""), clients.Ours, backlog)
	neverThrottled(t, all)
	atLeast(t, "mean use", suite.ColumnOf(all, use).Mean(), 0.96)
	atLeast(t, "worst cell's use", suite.ColumnOf(all, use).Min(), 0.84)
}

func TestKnownClumps(t *testing.T) {
	neverThrottled(t, measureKnown(t, standard(""), clients.Ours, clumps))
}

func TestFirstDial(t *testing.T) {
	for _, w := range suite.Select(suite.Only("simulated"), wires(scenario.Standard)) {
		t.Run(w.name, func(t *testing.T) {
			neverThrottled(t, w.measure(t, standard(""), clients.Ours))
			// Otherwise the scenario would prove nothing.
			peer := w.measure(t, standard(""), clients.RateOne)
			atLeast(t, "429s for plain pacing", suite.ColumnOf(peer, throttled).Min(), 1)
		})
	}
}

func TestUnknown(t *testing.T) {
	// Each algorithm, both networks, and both lengths of window.
	const sample = "fixed 100/1s near|fixed 600/60s far|log 100/1s far|counter 600/60s near|burst 10 far|burst 40 near"
	for _, target := range []struct {
		row, cells             string
		perThousand, use, lost float64
	}{
		{"nothing configured", sample, 5, 0.87, 0},
		{"no Retry-After", sample, 5, 0.87, 0},
		{"60% of configured", sample, 5, 0.87, 0},
		{"0.2% stray 429s", sample, 3, 0.78, 0},
		{"unknown limit with 2% strays", sample, 30, 0.65, 3}, // of 180,000 calls, one now and then meets five refusals by chance
		{"headers, long windows", "", 1, 0.95, 0},
		{"headers and 30% rival, long windows", "", 5, 0.90, 0},
		{"30 s lockout", "log 600/60s far|burst 100 near", 1, 0.80, 0},
		{"lone caller, 30 s lockout", "", 2, 0.80, 0},
	} {
		t.Run(target.row, func(t *testing.T) {
			s := surprises[slices.IndexFunc(surprises, func(s surprise) bool { return s.name == target.row })]
			all := s.measure(t, standard(target.cells), clients.Ours)
			atMost(t, "429s per 1,000", suite.ColumnOf(all, perThousand).Mean(), target.perThousand)
			atLeast(t, "use", suite.ColumnOf(all, use).Mean(), target.use)
			atMost(t, "lost", suite.ColumnOf(all, lost).Sum(), target.lost)
		})
	}
}

func TestColdBurst(t *testing.T) {
	limited, unlimited := coldBursts[0], coldBursts[1]
	for _, r := range limited.measure(t, standard(""), clients.Ours) {
		atMost(t, "429s", float64(r.Throttled), 400)
		atMost(t, "lost", float64(r.Lost), 0)
	}
	peer := unlimited.measure(t, standard(""), clients.Retry)
	for i, r := range unlimited.measure(t, standard(""), clients.Ours) {
		atMost(t, "seconds added with no limit", (r.Took - peer[i].Took).Seconds(), 1)
	}
}

func TestScope(t *testing.T) {
	o := standard("near")
	for _, s := range scopeCases(o.Set) {
		t.Run(s.name, func(t *testing.T) {
			ours := s.measure(t, o, clients.Ours)[0]
			if s.culprits > 0 {
				atMost(t, "share of others' calls delayed", ours.delayed, 0.03)
				atLeast(t, "429s for the culprits", float64(ours.Throttled), float64(s.culprits))
				return
			}
			narrow := s.measure(t, o, clients.NeverWidening)[0]
			atMost(t, "429s", float64(ours.Throttled), float64(narrow.Throttled)/20)
		})
	}
}
