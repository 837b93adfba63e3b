package engine

import (
	"maps"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/match"
	"github.com/throttle/throttle/store"
)

// The bounds of a [Policy] for which the user has set none.
const (
	DefaultMaxWait     = 5 * time.Minute
	DefaultMaxQueue    = 10_000
	DefaultMaxAttempts = 5
)

// Policy is a destination's rules and bounds. It never changes once it is in
// force: [Destination.Enforce] puts another in its place.
type Policy struct {
	MaxWait               time.Duration
	MaxQueue, MaxAttempts int

	Plan  string  // the current one; empty if the rules name none
	Rules []*Rule // of every plan
	// Unnamed describes the rules with default names. The destination changes their
	// Numbers, under its lock.
	Unnamed []store.Rule

	Headroom float64 // the share of each reported quota that is left to other programs

	Learn    bool // from headers and throttles, beyond the pauses that they ask for
	Wildcard bool // the calls go to many hosts
	CatchAll bool // and those hosts are not configured
	Plans    int  // how many the rules name
	// HostPlans are those that a single host under a wildcard can be moved to.
	HostPlans map[string]bool

	hostsApart    bool // the calls go to many hosts, which share no budget
	uniform       bool // every call draws on the same budgets
	longestPeriod time.Duration
	forAll        []*Rule // the limits that have one budget for all the calls on their plan
	pricing       pricing
}

// HostsApart reports whether the calls go to many hosts that share no budget, and so no queue.
func (p *Policy) HostsApart() bool { return p.hostsApart }

// Rule is one limit on one plan.
type Rule struct {
	Name string
	// Plan is empty for the destination's current plan, and for a rule that is the
	// same on all. That is how budgets outlast a change of plan.
	Plan string
	// HostPlan is set if the rule is for hosts that have been moved to that plan. They
	// use the current plan's budgets, with this Limit.
	HostPlan string
	PerHost  bool // no two hosts share a budget

	Limit       budget.Limit // zero if the rule only counts refusals
	Unit        string
	During      Hours
	Provisional bool
	Cap         bool
	CapCost     bool
	Reserve     float64

	AlertSpent          float64
	AlertCallsPerMinute int
	AlertRunsOut        time.Duration

	// Narrowness is zero if all the calls on the plan draw on one budget of the
	// rule, and higher the fewer of them a budget covers. Above 1, the rule has keys.
	Narrowness int

	// These are set when the policy comes into force.
	*table
	plain bool          // see onlyCounts
	salt  uint64        // tells its budgets from those of other rules
	limit *budget.Limit // Limit, as the table's gates have it

	// These are set by In.
	moved bool
	local *localLimit
}

func (r *Rule) limits() bool { return r.Limit != budget.Limit{} }

// reserveOf returns the units of a limit that are kept for urgent calls: at least
// one, and never all.
func (r *Rule) reserveOf(limit *budget.Limit) int64 {
	return min(max(1, shareOf(r.Reserve, limit.Size())), limit.Size()-1)
}

func (r *Rule) id() tableID { return tableID{r.Name, r.Plan} }

// Enforce puts p in force, and sends the waiters to be routed under it. It calls
// publish at that very moment, to make p the policy that new calls are routed by.
func (d *Destination) Enforce(p *Policy, publish func()) {
	now := d.lock()
	defer d.unlock()
	inUse, byWall := map[tableID]bool{d.lanes.id(): true, d.whole.id(): true}, false
	p.uniform, p.hostsApart = p.Plans <= 1 && !p.Wildcard, p.Wildcard
	d.followUnnamed(p)
	for _, t := range d.tables {
		t.hostLimits = nil
	}
	for _, r := range p.Rules {
		d.bind(r)
		// A rule that only some plans have keeps its budgets while it is out of use.
		inUse[r.id()], inUse[tableID{rule: r.Name}] = true, true
		p.uniform = p.uniform && (r.Narrowness == 0 || r.Cap || !r.limits())
		p.hostsApart = p.hostsApart && (r.PerHost || !r.limits())
		if r.Narrowness == 0 && r.limits() && r.HostPlan == "" {
			p.forAll = append(p.forAll, r)
		}
		p.longestPeriod = max(p.longestPeriod, r.Limit.Period())
		byWall = byWall || r.Limit.ByClock() || r.During.Span != match.Span{}
	}
	old := d.policy
	d.policy = p
	d.clock.byWall.Store(byWall)
	publish()
	d.followPlans(old, now)
	maps.DeleteFunc(d.tables, func(id tableID, _ *table) bool { return !inUse[id] })
	if !p.CatchAll {
		d.unknown = nil
	} else if d.unknown == nil {
		d.unknown = map[string]int64{}
	}
	d.giveLastingNames()
	if d.link != nil {
		d.link.Unwatch()
	}
	d.reroute(func(*Call) bool { return true }, now)
}

// reroute sends the waiters that a change concerns to be routed again.
func (d *Destination) reroute(concerns func(*Call) bool, now Instant) {
	for _, w := range d.waiters() {
		if w.waiting() && concerns(w.call) { // one that the store sends back is routed again then
			d.holdForRerouted(1, now)
			w.dismiss(ErrRerouted, now)
		}
	}
}
