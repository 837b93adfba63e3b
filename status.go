package throttle

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/engine"
	"github.com/throttle/throttle/internal/learn/suggest"
)

const (
	maxKeysToFind    = 100
	defaultStatusMax = 10
)

// StatusOptions say how much a [Status] holds.
type StatusOptions struct {
	// Max bounds each list, and the budgets of each rule on each plan. The default is 10.
	Max int
	// Keys, if any, are up to 100 results of [KeyHash], each for a key, a tenant or a host.
	// What concerns only others is left out. With a Store, a whole key finds budgets that
	// only other processes have used too.
	Keys []string
	// ShowTenants fills in [DestinationStatus.Tenants]. Leave it off if a tenant's name may be a secret.
	ShowTenants bool
}

// Status is what a Transport is doing, in the detail that a person wants. It holds no
// secret, and survives a round trip through JSON.
type Status struct {
	Time         time.Time
	Destinations []DestinationStatus // as in [Stats]
	Unmatched    map[string]int64    `json:",omitzero"`
	Members      []MemberStats       `json:",omitzero"`
	Suggestions  []Suggestion        `json:",omitzero"`
	Observing    bool                `json:",omitzero"` // as in [Stats]
	// HasStore says that there may be budgets which this process has not used, and so cannot list.
	HasStore bool `json:",omitzero"`
	// ReloadError says why the last [Transport.Reload] failed, if it did.
	ReloadError string `json:",omitzero"`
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
	// LastRefusal is why a call was last refused, with the rule if there was one.
	LastRefusal string `json:",omitzero"`
	// Tenants has names in place of hashes: of the tenants, and of keys that only one of them uses.
	Tenants map[string]string `json:",omitzero"`

	Rules   []RuleStatus `json:",omitzero"` // in the order of the Config
	Pauses  []Hold       `json:",omitzero"` // the widest and longest first; none that a wider one covers
	Waiters []WaiterInfo `json:",omitzero"` // the oldest first
	Lessons []Lesson     `json:",omitzero"`
	// MorePauses counts those that Max has left out.
	MorePauses int `json:",omitzero"`
	// History has the last five minutes in steps of [HistoryStep]. The last is under way.
	History []Interval
}

// RuleStatus is a rule and its fullest budgets.
type RuleStatus struct {
	Name        string
	Description string         // from [Rule.Describe]
	Per         []string       `json:",omitzero"` // its keys, in their text form
	Keys        int            // budgets in memory
	Budgets     []BudgetStatus `json:",omitzero"`
}

// BudgetStatus is one budget. Its figures are those of [Usage].
type BudgetStatus struct {
	Host, Plan, Key   string    // Plan is empty for the destination's
	Limit             string    // in words
	Size, Spent, Left int64     // Size is zero if there is no known limit
	Reserve           int64     `json:",omitzero"` // the part of Size that is kept for urgent calls
	NextRefill        time.Time `json:",omitzero"`
	Forecast          Forecast  `json:",omitzero"`
	Hold              Hold      `json:",omitzero"`
}

// Lesson is something that the provider's responses have taught.
type Lesson struct {
	Host, Rule, Key string // as in [Hold]
	Source          Source
	Detail          string    // such as "a pace of 12 calls a second"
	Until           time.Time `json:",omitzero"` // when a quota next refills, or zero
	Forecast        Forecast  `json:",omitzero"` // of a long quota
}

// HistoryStep is the time that one [Interval] covers: five seconds.
const HistoryStep = historyStep

const historyStep = engine.HistoryStep

// Interval is what happened in one [HistoryStep].
type Interval struct {
	Sent, Throttled, Refused int64
	Failed                   int64 // attempts that got no answer, or a server error that was no throttle
}

// Status returns what package statuspage shows. It looks at every key, but holds up
// calls only for a few hundred keys at a time. ctx bounds the wait for a Store.
func (t *Transport) Status(ctx context.Context, o StatusOptions) Status {
	if o.Max <= 0 {
		o.Max = defaultStatusMax
	}
	labels := labelsOf(o.Keys)
	byHost := map[string]*DestinationStatus{}
	var looking sync.WaitGroup // each may wait for the store
	for host, d := range *t.hosts.Load() {
		s := new(DestinationStatus)
		byHost[host] = s
		looking.Go(func() { *s = d.status(ctx, labels, o) })
	}
	looking.Wait()

	stats := t.Stats()
	status := Status{
		Time: time.Now(), Unmatched: stats.Unmatched, Members: stats.Members,
		Suggestions: t.Suggest(), Observing: stats.Observing, HasStore: t.fixed.Store != nil,
	}
	if failure := t.reloadError.Load(); failure != nil {
		status.ReloadError = *failure
	}
	for _, d := range stats.Destinations {
		s := byHost[d.Host]
		if s == nil { // Reload has just added it
			continue
		}
		s.addStats(d)
		status.Destinations = append(status.Destinations, *s)
	}
	return status
}

// labelsOf reads results of KeyHash.
func labelsOf(keys []string) (labels []uint64) {
	const matchesNothing = 1 // for text that is not a hash; zero would match all that has no key
	for _, key := range keys[:min(len(keys), maxKeysToFind)] {
		label, _ := strconv.ParseUint(strings.TrimSpace(key), 16, 64)
		labels = append(labels, cmp.Or(label, matchesNothing))
	}
	return labels
}

func (s *DestinationStatus) addStats(d DestinationStats) {
	s.Host, s.Plan = d.Host, d.Plan
	s.Counts, s.NeverMatched = d.Counts, d.NeverMatched
	s.Paused, s.Held = d.Paused, d.Held
	keys := map[string]int{}
	for _, r := range d.Rules {
		keys[r.Name] = r.Keys
	}
	for i := range s.Rules {
		s.Rules[i].Keys = keys[s.Rules[i].Name]
	}
}

// status returns the part of a DestinationStatus that is not in Stats.
func (d *destination) status(ctx context.Context, labels []uint64, o StatusOptions) DestinationStatus {
	p := d.policy.Load()
	details := d.Details(ctx, labels, o.Max)
	waiters := d.Waiters("", labels, o.Max)
	s := DestinationStatus{Rules: d.ruleStatuses(p, details.Budgets), Waiters: d.exportWaiters(waiters), MorePauses: details.MorePauses}
	if details.StoreError != nil {
		s.StoreError = details.StoreError.Error()
	}
	if r := details.LastRefusal; r != nil {
		s.LastRefusal = r.Reason.Error()
		if r.Rule != "" {
			s.LastRefusal += " (rule " + r.Rule + ")"
		}
	}
	for _, step := range details.History {
		s.History = append(s.History, Interval(step))
	}
	for _, pause := range details.Pauses {
		s.Pauses = append(s.Pauses, d.exportPause(pause))
	}
	for _, lesson := range details.Lessons[:min(len(details.Lessons), o.Max)] {
		s.Lessons = append(s.Lessons, d.exportLesson(lesson))
	}
	if o.ShowTenants {
		s.Tenants = details.Tenants
		for _, w := range waiters {
			if w.Tenant != "" {
				s.Tenants[KeyHash(w.Tenant)] = w.Tenant
			}
		}
	}
	return s
}

// ruleStatuses returns one for each name, as the rule is on the current plan if it is on that.
func (d *destination) ruleStatuses(p *policy, budgets []engine.ListedBudget) (all []RuleStatus) {
	var names []string
	rules := map[string]Rule{}
	for _, r := range p.source.Rules {
		_, listed := rules[r.Name]
		if !listed {
			names = append(names, r.Name)
		}
		if !listed || r.Plan == p.Plan {
			rules[r.Name] = r
		}
	}
	slices.SortStableFunc(budgets, func(a, b engine.ListedBudget) int { return strings.Compare(a.Plan, b.Plan) })
	byRule := map[string][]BudgetStatus{}
	for _, b := range budgets {
		name := b.At.Rule
		byRule[name] = append(byRule[name], d.exportBudget(b, rules[name].Unit))
	}
	for _, name := range names {
		r := rules[name]
		all = append(all, RuleStatus{Name: name, Description: r.Describe(), Per: keyTexts(r.Per), Budgets: byRule[name]})
	}
	return all
}

func (d *destination) exportBudget(b engine.ListedBudget, unit string) BudgetStatus {
	u := d.exportUsage(b.Usage)
	var size int64
	if u.Limit.Shape() != 0 {
		size = u.Limit.Size()
	}
	//exhaustruct:enforce
	return BudgetStatus{
		Host: b.At.Host, Plan: b.Plan, Key: b.At.Key, Limit: u.Limit.Describe(unit),
		Size: size, Spent: u.Spent, Left: u.Left, Reserve: b.Reserve,
		NextRefill: u.NextRefill, Forecast: u.Forecast, Hold: u.Hold,
	}
}

func (d *destination) exportPause(p engine.ListedPause) Hold {
	var rules []string
	for _, scope := range p.Also {
		rules = append(rules, d.Place(scope).Rule)
	}
	hold := d.exportHold(p.Hold)
	hold.Also = strings.Join(rules, " and ")
	return hold
}

func (d *destination) exportLesson(l engine.Lesson) Lesson {
	//exhaustruct:enforce
	return Lesson{
		Host: l.At.Host, Rule: l.At.Rule, Key: l.At.Key, Source: Source(l.Source.String()),
		Detail: l.Detail, Until: d.Time(l.Until), Forecast: Forecast(l.Forecast),
	}
}

// Suggestion is a limit that a provider seems to have, and that no rule states.
type Suggestion struct {
	Host  string
	Limit budget.Limit
	Unit  string // empty for requests
	// Source is [Stated] if the provider's headers give the count and the period, and
	// otherwise [Guessed].
	Source Source
	// Replaces names the rule whose figure disagrees, or is empty if this is a new one.
	Replaces string
}

// Suggest returns the limits that headers and throttles have shown in this process, since the
// Transport was made or a dry run began or ended. A provider may count them for each key or
// route, which does not show.
func (t *Transport) Suggest() []Suggestion {
	var all []Suggestion
	for _, d := range *t.hosts.Load() {
		d.EachSuggestion(func(host string, found suggest.Finding, wrong *engine.Rule) {
			s := Suggestion{Host: host, Limit: found.Limit, Unit: found.Unit, Source: Guessed}
			if found.Stated {
				s.Source = Stated
			}
			if wrong != nil {
				s.Replaces = wrong.Name
			}
			all = append(all, s)
		})
	}
	slices.SortFunc(all, func(a, b Suggestion) int {
		return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.String(), b.String()))
	})
	return slices.Compact(all)
}

// String returns a [Rule] to paste into Go code, with a comment that says where it comes from.
func (s Suggestion) String() string {
	fields := "Limit: " + suggest.GoSource(s.Limit)
	if s.Unit != "" {
		fields = fmt.Sprintf("Unit: %q, %s", s.Unit, fields)
	}
	note := string(s.Source)
	if s.Replaces != "" {
		note += fmt.Sprintf(", in place of the limit of %q", s.Replaces)
	}
	return fmt.Sprintf("{%s}, // %s: %s", fields, s.Host, note)
}
