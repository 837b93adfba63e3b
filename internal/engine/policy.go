package engine

import (
	"maps"
	"sync/atomic"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/hours"
)

// Policy is a destination's rules and bounds. It never changes once it is in
// force: [Destination.Enforce] puts another in its place.
type Policy struct {
	MaxWait               time.Duration
	MaxQueue, MaxAttempts int

	Plan  string  // the current one; empty if the rules name none
	Rules []*Rule // of every plan

	Learn    bool // from headers and throttles, beyond the pauses that they ask for
	Wildcard bool // the calls go to many hosts
	CatchAll bool // and those hosts are not configured
	Plans    int  // how many the rules name

	uniform       bool // every call draws on the same budgets
	longestPeriod time.Duration
}

// Rule is one limit on one plan.
type Rule struct {
	Name string
	// Plan is empty for the destination's current plan, and for a rule that is the
	// same on all. That is how budgets outlast a change of plan.
	Plan string

	Limit       budget.Limit // zero if the rule only counts refusals
	Unit        string
	During      hours.Span
	Provisional bool
	Reserve     float64

	AlertSpent          float64
	AlertCallsPerMinute int

	// Narrowness is zero if all the calls on the plan draw on one budget of the
	// rule, and higher the fewer of them a budget covers.
	Narrowness int

	*table // set when the policy comes into force
}

func (r *Rule) limits() bool { return r.Limit != budget.Limit{} }

func (r *Rule) id() tableID { return tableID{r.Name, r.Plan} }

// Enforce puts p in force, and sends the waiters to be routed under it. It calls
// publish at that very moment, to make p the policy that new calls are routed by.
func (d *Destination) Enforce(p *Policy, publish func()) {
	now := d.lock()
	defer d.unlock()
	inUse, byWall := map[tableID]bool{d.lanes.id(): true, d.whole.id(): true}, false
	p.uniform = p.Plans <= 1 && !p.Wildcard
	for _, r := range p.Rules {
		d.bind(r)
		// A rule that only some plans have keeps its budgets while it is out of use.
		inUse[r.id()], inUse[tableID{rule: r.Name}] = true, true
		p.uniform = p.uniform && (r.Narrowness == 0 || !r.limits())
		p.longestPeriod = max(p.longestPeriod, r.Limit.Period())
		byWall = byWall || r.Limit.ByClock() || r.During != hours.Span{}
	}
	old := d.policy
	d.policy = p
	d.clock.byWall.Store(byWall)
	publish()
	if old.Plan != p.Plan && old.Plan != "" && p.Plan != "" {
		d.refile(old.Plan, p.Plan, now)
	}
	maps.DeleteFunc(d.tables, func(id tableID, _ *table) bool { return !inUse[id] })
	if !p.CatchAll {
		d.unknown = nil
	} else if d.unknown == nil {
		d.unknown = map[string]int64{}
	}
	if d.link != nil {
		d.link.Unwatch()
	}

	waiters := d.waiters()
	d.regroup(len(waiters), now)
	for _, w := range waiters {
		w.dismiss(ErrRerouted, now)
	}
}

// namedPlan says that some call has asked for the current plan by its name.
type namedPlan struct{ atomic.Bool }

// CurrentPlanNamed records that a call has asked for the current plan by its name.
func (d *Destination) CurrentPlanNamed() {
	if !d.namedPlan.Load() {
		d.namedPlan.Store(true)
	}
}

// refile follows a change of the current plan for calls that name theirs. Those
// on the old plan move out of the current plan's budgets, and those on the new
// one move in. Neither may find a fresh budget.
func (d *Destination) refile(oldPlan, newPlan string, now Instant) {
	carry := func(from, to *table) {
		if from == nil || to == nil || to.limit == nil {
			return
		}
		for id, g := range from.all() {
			if to.open(id, now).meter.Absorb(now, &g.meter); d.link != nil {
				d.carryInStore(g, to, id, now)
			}
		}
	}
	for id, current := range d.tables {
		if id.plan == "" {
			if d.namedPlan.Load() {
				carry(current, d.tables[tableID{id.rule, oldPlan}])
			}
			carry(d.tables[tableID{id.rule, newPlan}], current)
		}
	}
	d.namedPlan.Store(false)
}

// SetLimit gives one budget a limit of its own. The zero Limit goes back to the rule's.
func (r *Rule) SetLimit(key uint64, limit budget.Limit) {
	d := r.dest
	now := d.lock()
	defer d.unlock()
	before := r.limitOf(key, r.find(key), now).Size()
	if r.overrides == nil {
		r.overrides = map[uint64]*budget.Limit{}
	}
	if r.overrides[key] = &limit; limit == (budget.Limit{}) {
		delete(r.overrides, key)
	}
	if g := r.open(key, now); g.users > 0 && g.meter.Limit().Size() < before {
		for _, w := range d.waiters() {
			if err := w.call.tooCostly(now); err != nil {
				w.reject(err, now)
			}
		}
	}
}
