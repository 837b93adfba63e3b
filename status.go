package throttle

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/throttle/throttle/internal/engine"
)

const maxKeysToFind = 100

// StatusOptions say how much a [Status] holds.
type StatusOptions struct {
	// Max bounds each list, and the budgets of each rule on each plan. The default is 10.
	Max int
	// Keys, if any, are up to 100 results of [KeyHash]. What concerns only other keys is
	// left out. With a Store, budgets that only other processes use are found too.
	Keys []string
}

// Status is what a Transport is doing, in the detail that a person wants. It holds no
// secret, and survives a round trip through JSON.
type Status struct {
	Time         time.Time
	Destinations []DestinationStatus // as in [Stats]
	Unmatched    map[string]int64    `json:",omitzero"`
}

// DestinationStatus is the part of [Status] about one destination. With a Store, the
// budgets and the pauses from [Transport.Pause] are those of all the processes. The
// rest is this one's.
type DestinationStatus struct {
	Host, Plan string
	Counts
	NeverMatched bool
	Paused       Paused
	Held         []Held `json:",omitzero"`
	// StoreError says why the Store does not answer. The budgets are then this process's.
	StoreError string `json:",omitzero"`

	Rules   []RuleStatus `json:",omitzero"` // those with a limit, in the order of the Config
	Pauses  []Hold       `json:",omitzero"` // the widest and longest first
	Waiters []WaiterInfo `json:",omitzero"` // the oldest first
	Lessons []Lesson     `json:",omitzero"`
	// History has the last five minutes in steps of [HistoryStep]. The last is under way.
	History []Interval
}

// RuleStatus is a rule and its fullest budgets.
type RuleStatus struct {
	Name    string
	Per     []string       `json:",omitzero"` // its keys, in their text form
	Keys    int            // budgets in memory
	Budgets []BudgetStatus `json:",omitzero"`
}

// BudgetStatus is one budget. Its figures are those of [Usage].
type BudgetStatus struct {
	Host, Plan, Key   string    // Plan is empty for the destination's
	Limit             string    // in words
	Size, Spent, Left int64     // Size is zero if there is no known limit
	NextRefill        time.Time `json:",omitzero"`
	Hold              Hold      `json:",omitzero"`
}

// Lesson is something that the provider's responses have taught.
type Lesson struct {
	Host, Rule, Key string // as in [Hold]
	Source          Source
	Detail          string    // such as "a pace of 12 calls a second"
	Until           time.Time `json:",omitzero"` // when a quota next refills, or zero
}

// HistoryStep is the time that one [Interval] covers.
const HistoryStep = engine.HistoryStep

// Interval is what happened in one [HistoryStep].
type Interval struct{ Sent, Throttled, Refused int64 }

// Status returns what package statuspage shows. It looks at every key, but holds up
// calls only for a few hundred keys at a time. ctx bounds the wait for a Store.
func (t *Transport) Status(ctx context.Context, o StatusOptions) Status {
	var labels []uint64
	for _, key := range o.Keys[:min(len(o.Keys), maxKeysToFind)] {
		label, _ := strconv.ParseUint(strings.TrimSpace(key), 16, 64)
		labels = append(labels, cmp.Or(label, 1)) // text that is not a hash matches no key
	}
	if o.Max <= 0 {
		o.Max = 10
	}
	hosts, details := *t.hosts.Load(), map[string]*DestinationStatus{}
	var looking sync.WaitGroup // each may wait for the store
	for host, d := range hosts {
		s := new(DestinationStatus)
		details[host] = s
		looking.Go(func() { *s = d.status(ctx, labels, o.Max) })
	}
	looking.Wait()

	stats := t.Stats()
	status := Status{Time: time.Now(), Unmatched: stats.Unmatched}
	for _, d := range stats.Destinations {
		s := details[d.Host]
		if s == nil { // Reload has just added it
			continue
		}
		s.Host, s.Plan, s.Counts, s.NeverMatched, s.Paused, s.Held = d.Host, d.Plan, d.Counts, d.NeverMatched, d.Paused, d.Held
		keys := map[string]int{}
		for _, r := range d.Rules {
			keys[r.Name] = r.Keys
		}
		for i := range s.Rules {
			s.Rules[i].Keys = keys[s.Rules[i].Name]
		}
		status.Destinations = append(status.Destinations, *s)
	}
	return status
}

func (d *destination) status(ctx context.Context, labels []uint64, most int) DestinationStatus {
	details := d.Status(ctx, labels, most)
	s := DestinationStatus{Waiters: exportWaiters(d.Waiters("", labels, most))}
	if err := details.StoreError; err != nil {
		s.StoreError = err.Error()
	}
	for _, h := range details.Pauses {
		s.Pauses = append(s.Pauses, Hold(h))
	}
	for _, l := range details.Lessons {
		s.Lessons = append(s.Lessons, Lesson(l))
	}
	for _, i := range details.History {
		s.History = append(s.History, Interval(i))
	}
	slices.SortStableFunc(details.Budgets, func(a, b engine.BudgetStatus) int { return strings.Compare(a.Plan, b.Plan) })
	byRule := map[string][]engine.BudgetStatus{}
	for _, b := range details.Budgets {
		byRule[b.Rule] = append(byRule[b.Rule], b)
	}
	listed := map[string]bool{}
	for _, r := range d.policy.Load().source.Rules {
		if r.limits() && !listed[r.Name] {
			listed[r.Name] = true
			s.Rules = append(s.Rules, ruleStatus(&r, byRule[r.Name]))
		}
	}
	return s
}

func ruleStatus(r *Rule, budgets []engine.BudgetStatus) RuleStatus {
	s := RuleStatus{Name: r.Name, Per: keyTexts(r.Per)}
	for _, b := range budgets {
		u := b.Usage
		shown := BudgetStatus{
			Host: b.Host, Plan: b.Plan, Key: b.Key, Limit: u.Limit.Describe(r.Unit),
			Spent: u.Spent, Left: u.Left, NextRefill: u.NextRefill, Hold: Hold(u.Hold),
		}
		if u.Limit.Shape() != 0 {
			shown.Size = u.Limit.Size()
		}
		s.Budgets = append(s.Budgets, shown)
	}
	return s
}
