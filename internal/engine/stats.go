package engine

import (
	"maps"
	"math/bits"
	"sync/atomic"
	"time"

	"github.com/throttle/throttle/internal/match"
)

// maxUnknownHosts bounds the hosts without a destination that are counted apart.
const maxUnknownHosts = 100

// Counts are the figures for a destination or a rule.
type Counts struct {
	Sent, Waiting, Refused, Throttled, Pauses int64
	Waited                                    time.Duration
	Delayed, Prevented                        int64
}

// A tally is the counters of a rule, guarded by the destination's lock.
type tally struct {
	Counts
	unruled     int64 // in the total only: calls that no rule limited
	lastKey     uint64
	demand      *demand
	missedKeyAt atomic.Int64 // needs no lock
}

// Figures are a destination's statistics.
type Figures struct {
	Total   Counts
	Unruled int64            // calls that no rule limited
	Unknown map[string]int64 // calls by host, under a catch-all policy; else nil
	Paused  PauseCounts
	Held    map[Hold]int // how many calls each kind of hold keeps waiting

	rules map[string]*RuleFigures
}

// RuleFigures are those of one rule, on all plans.
type RuleFigures struct {
	Counts Counts
	Paused PauseCounts
	Keys   int
	Usage  Usage // of the budget last charged, on the current plan
}

// PauseCounts has the number of pauses in force, by their Source.
type PauseCounts [Guessed + 1]int

// Figures returns a snapshot. Only the time to count its pauses depends on the number of keys.
func (d *Destination) Figures() Figures {
	f := Figures{Held: d.countHeld(), rules: map[string]*RuleFigures{}}
	now := d.lock()
	defer d.unlock()
	f.Total, f.Unruled = d.total.Counts, d.total.unruled
	f.Unknown = maps.Clone(d.unknown)
	for id, t := range d.tables {
		r := f.Rule(id.rule)
		r.Counts = t.tally.Counts
		r.Keys += t.len()
	}
	for _, rule := range d.policy.Rules {
		if rule.Plan == "" && rule.HostPlan == "" && rule.limits() {
			f.Rule(rule.Name).Usage = Budget{table: rule.table, key: rule.tally.lastKey}.usage(now)
		}
	}
	d.eachPause(func(h Hold, _ *gate) {
		f.Paused[h.Source]++
		f.Rule(d.ruleName(h.At.Rule)).Paused[h.Source]++
	})
	return f
}

// Rule returns the figures of the rule with that name, which are zero at first.
func (f *Figures) Rule(name string) *RuleFigures {
	if f.rules[name] == nil {
		f.rules[name] = new(RuleFigures)
	}
	return f.rules[name]
}

// countUnruled counts a call that no rule limits. Whether that is a mistake depends
// on other destinations too, so each time a count doubles, it asks the hook to look.
func (d *Destination) countUnruled(host string) {
	doubled := func(n int64) bool { return n >= match.ManyUnruled && bits.OnesCount64(uint64(n)) == 1 }
	d.total.unruled++
	look := doubled(d.total.unruled)
	if d.unknown != nil {
		if len(d.unknown) >= maxUnknownHosts && d.unknown[host] == 0 {
			host = "*"
		}
		d.unknown[host]++
		look = look || doubled(d.unknown[host])
	}
	if look {
		d.events.emit(Event{Kind: EventManyUnruled})
	}
}

// countWaiting counts the call into or out of the queue.
func (c *Call) countWaiting(change int64, waited time.Duration) {
	c.waited += waited
	if c.rival != nil && c.rival.Extra {
		return
	}
	c.countHost(int(change))
	c.dest.total.Waiting += change
	c.dest.total.Waited += waited
	for i := range c.charges {
		t := c.charges[i].rule.tally
		t.Waiting += change
		t.Waited += waited
	}
}

// countDelay counts a call that has to wait, the first time, under the rule that holds it.
func (c *Call) countDelay(r *Rule) {
	if !c.wasQueued {
		c.wasQueued = true
		c.dest.total.Delayed++
		r.tally.Delayed++
	}
}

func (d *Destination) countRefusal(r *Refusal) {
	if r.ofRival {
		return
	}
	d.history.lastRefusal = r
	d.total.Refused++
	if r.Rule != "" {
		d.tallies[r.Rule].Refused++
	}
	d.events.emit(Event{Kind: EventRefusal, Host: r.Host, Rule: r.Rule, Err: r})
}
