package throttle

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/throttle/throttle/internal/engine"
	"github.com/throttle/throttle/internal/match"
	"github.com/throttle/throttle/internal/pick"
)

// Stats is a snapshot of what a Transport has done since it was made.
type Stats struct {
	// Observing says that the figures are what would have happened, but for [Config.Observe].
	// They start afresh when that is turned on or off.
	Observing bool

	// Destinations is sorted by host. Hosts that match no Destination are counted
	// together under "*", once there has been a call to one.
	Destinations []DestinationStats

	// Unmatched counts the calls to each host that matches no Destination, which
	// is how a mistyped host shows. Past 100 hosts, the rest count under "*".
	Unmatched map[string]int64

	// Members are those of the pools that use the Transport.
	Members []MemberStats
}

// DestinationStats is the part of [Stats] about one destination.
type DestinationStats struct {
	Host string
	Plan string
	Counts
	Rules []RuleStats // in the order of the Config

	Paused Paused
	// Held says what the waiting calls wait for, with the most calls first.
	Held []Held

	// Unruled counts the calls that matched no rule with a limit.
	Unruled int64
	// NeverMatched says that the rules seem to be for the wrong paths or host. None
	// has limited a call, while 32 or more calls were Unruled here, or went to hosts
	// in [Stats.Unmatched] that may have been meant. The first match clears it.
	NeverMatched bool
}

// RuleStats is the part of [Stats] about one rule, on all plans together.
type RuleStats struct {
	Name string
	Unit string // empty for requests
	Counts
	Paused Paused // of the rule or its keys; one of a whole host counts only there
	Keys   int    // budgets in memory
	// Usage is that of the rule's budget on the destination's plan; for a rule
	// with keys, that of the key last charged. A rule with no limit there has none.
	Usage Usage
}

// Paused counts the pauses in force, by their [Source].
type Paused struct{ Configured, Stated, Guessed int }

// All yields each source with its count.
func (p Paused) All() iter.Seq2[Source, int] {
	return func(yield func(Source, int) bool) {
		if yield(Configured, p.Configured) && yield(Stated, p.Stated) {
			yield(Guessed, p.Guessed)
		}
	}
}

func exportPaused(n engine.PauseCounts) Paused {
	return Paused{Configured: n[engine.Configured], Stated: n[engine.Stated], Guessed: n[engine.Guessed]}
}

// Total returns their sum.
func (p Paused) Total() int { return p.Configured + p.Stated + p.Guessed }

// Held counts the waiting calls whose holds have one rule, cause and source. Its Hold
// lasts as long as any of those, and has a Key only if all of them have that one.
type Held struct {
	Hold  Hold
	Calls int
}

// Counts are the figures for a destination, or for the calls that a rule matched.
type Counts struct {
	Sent      int64 // attempts
	Waiting   int64 // calls in the queue now
	Refused   int64
	Throttled int64
	Pauses    int64
	Waited    time.Duration // by the calls that have left the queue, together
	Delayed   int64         // calls that had to wait; for a rule, those that it held
	// Prevented counts, while observing, the real throttles of calls that would not have
	// been sent at that moment. Throttled has only the others.
	Prevented int64
}

// MemberStats is the part of [Stats] and [Status] about one member of a pool, in this
// process. Members of different pools that have one name are counted together.
type MemberStats struct {
	Name    string
	Standby bool

	Sent      int64 // attempts
	Throttled int64
	Failed    int64 // unauthorised, forbidden, out of credit, a 5xx, or no answer
	Waiting   int64 // calls that wait for any member of its pool

	// RestingUntil is when a member that has been failing is next tried. It is zero
	// while the member is in use.
	RestingUntil time.Time `json:",omitzero"`
}

// Stats returns a snapshot. Its size does not depend on the number of keys.
func (t *Transport) Stats() Stats {
	s := t.counted()
	for _, member := range pick.States(t) {
		s.Members = append(s.Members, MemberStats(member))
	}
	suspect := match.Reported{}
	for _, m := range t.mismatches(s) {
		suspect.Add(m)
	}
	for i, d := range s.Destinations {
		s.Destinations[i].NeverMatched = suspect[d.Host]
	}
	return s
}

// mismatches returns the destinations whose rules seem to be for the wrong paths or host.
func (t *Transport) mismatches(s Stats) []match.Mismatch {
	hosts := *t.hosts.Load()
	strays := maps.Clone(s.Unmatched)
	maps.DeleteFunc(strays, func(host string, _ int64) bool {
		d, _ := hosts.Find(host)
		return d != hosts["*"] // a Reload has given it a destination
	})
	var limiting []match.Destination
	for _, d := range s.Destinations {
		matched := slices.ContainsFunc(d.Rules, func(r RuleStats) bool { return r.Counts != Counts{} || r.Keys > 0 })
		current := hosts[d.Host] // nil if a Reload has just removed it
		hasLimits := current != nil && current.policy.Load().hasLimits()
		if matched || hasLimits {
			limiting = append(limiting, match.Destination{Host: d.Host, Matched: matched, Unruled: d.Unruled})
		}
	}
	return match.FindMismatches(limiting, strays)
}

// counted returns the part of Stats that the destinations count.
func (t *Transport) counted() (s Stats) {
	for _, d := range *t.hosts.Load() {
		p, figures := d.policy.Load(), d.Figures()
		s.Observing = d.Observing()
		isCatchAll := figures.Unknown != nil
		if isCatchAll {
			s.Unmatched = figures.Unknown
		}
		if !isCatchAll || len(figures.Unknown) > 0 {
			s.Destinations = append(s.Destinations, d.stats(p, figures))
		}
	}
	slices.SortFunc(s.Destinations, func(a, b DestinationStats) int { return strings.Compare(a.Host, b.Host) })
	return s
}

func (d *destination) stats(p *policy, f engine.Figures) DestinationStats {
	s := DestinationStats{Host: p.source.Host, Plan: p.Plan, Counts: Counts(f.Total), Paused: exportPaused(f.Paused), Unruled: f.Unruled}
	listed := map[string]bool{}
	for _, rule := range p.source.Rules {
		if listed[rule.Name] { // on another plan
			continue
		}
		listed[rule.Name] = true
		r := f.Rule(rule.Name)
		s.Rules = append(s.Rules, RuleStats{
			Name: rule.Name, Unit: rule.Unit, Counts: Counts(r.Counts),
			Paused: exportPaused(r.Paused), Keys: r.Keys, Usage: d.exportUsage(r.Usage),
		})
	}
	for hold, calls := range f.Held {
		s.Held = append(s.Held, Held{Hold: d.exportHold(hold), Calls: calls})
	}
	slices.SortFunc(s.Held, mostHeldFirst)
	return s
}

func mostHeldFirst(a, b Held) int {
	x, y := a.Hold, b.Hold
	return cmp.Or(b.Calls-a.Calls, cmp.Compare(x.Rule, y.Rule), cmp.Compare(x.Cause, y.Cause), cmp.Compare(x.Source, y.Source))
}
