package throttle

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/throttle/throttle/internal/engine"
	"github.com/throttle/throttle/internal/httpbody"
	"github.com/throttle/throttle/internal/link/stored"
	"github.com/throttle/throttle/internal/match"
	"github.com/throttle/throttle/internal/wire"
	"github.com/throttle/throttle/store"
)

// A policy is a Destination, checked and made ready for routing. It never
// changes once it is in force: SetPlan and Reload put another in its place.
type policy struct {
	engine.Policy
	maxBody      int
	refuseAs429  bool
	forbids      bool        // some rule does
	source       Destination // normalised
	plans        map[string]*plan
	current      *plan
	forEveryCall []*engine.Rule // see rulesForEveryCall
	// hostPlans are the plans as they hold for a single host under a wildcard. It is
	// nil unless each budget that depends on the plan belongs to one host.
	hostPlans map[string]*plan
	// currentByName is for calls that name the current plan, to a host that is on another.
	// They need budgets of their own, since the current plan's have that host's limits.
	currentByName *plan
}

// A plan is the rules that hold on one of a provider's plans.
type plan struct {
	name      string
	ofHost    bool   // it is one of the policy's hostPlans
	id        uint64 // zero for the destination's current plan
	rules     []*rule
	unmatched []*rule      // those without patterns
	routes    match.Routes // the others, by their index in rules
}

// A rule is a Rule within one plan.
type rule struct {
	Rule
	budgets engine.Rule
	inZones sync.Map // of a Local rule: a *rule for each zoneID that calls have named
}

// A zoneID is the same for a time zone that was loaded twice.
type zoneID struct {
	name   string
	offset int // since fixed zones may share a name
}

// in returns r as it holds in zone.
func (r *rule) in(zone *time.Location) *rule {
	_, offset := time.Unix(0, 0).In(zone).Zone()
	id := zoneID{zone.String(), offset}
	moved, known := r.inZones.Load(id)
	if !known {
		fresh := &rule{Rule: r.Rule, budgets: *r.budgets.In(zone)}
		fresh.During.span = fresh.budgets.During.Span
		moved, _ = r.inZones.LoadOrStore(id, fresh)
	}
	return moved.(*rule)
}

// fold normalises a name that people type.
func fold(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

// foldUnit normalises a unit, to "" for requests.
func foldUnit(unit string) string {
	unit = fold(unit)
	if unit == "requests" || unit == "request" {
		return ""
	}
	return unit
}

// newPolicies returns a policy for each host, "*" among them.
func newPolicies(cfg Config) (map[string]*policy, error) {
	for field, value := range map[string]int{"MaxQueue": cfg.MaxQueue, "MaxAttempts": cfg.MaxAttempts, "MaxBody": cfg.MaxBody} {
		if value < 0 {
			return nil, mistake(field, fmt.Errorf("%s (%d) must not be negative", field, value))
		}
	}
	policies := map[string]*policy{}
	for i, d := range cfg.Destinations {
		p, err := newPolicy(d, cfg)
		if err == nil && policies[p.source.Host] != nil {
			err = mistake("Host", errors.New("another destination has the same host; put their rules in one"))
		}
		if err != nil {
			err.Destination, err.host = i, match.ShownHost(d.Host)
			return nil, err
		}
		policies[p.source.Host] = p
	}
	if policies["*"] == nil {
		policies["*"], _ = newPolicy(Destination{Host: "*"}, cfg) // cannot fail
		policies["*"].CatchAll = true
	}
	return policies, nil
}

func (d *Destination) checkHeadroom() error {
	switch {
	case !isShareBelowOne(d.Headroom):
		return fmt.Errorf("the headroom is %v, and must be a share from 0 to below 1", d.Headroom)
	case d.Headroom > 0 && d.DisableLearning:
		return errors.New("headroom needs the provider's quota headers, which are ignored when learning is disabled")
	}
	return nil
}

// newPolicy checks d. It reads only the Max settings and RefuseAs429 of bounds.
func newPolicy(d Destination, bounds Config) (*policy, *ConfigError) {
	host, err := match.ParseHost(d.Host)
	if err != nil {
		return nil, mistake("Host", err)
	}
	if err := d.checkHeadroom(); err != nil {
		return nil, mistake("Headroom", err)
	}
	rules, bad := normalizeRules(d.Rules)
	if bad != nil {
		return nil, bad
	}
	d.Host = host
	d.Plan = fold(d.Plan)
	d.Rules = rules
	p := &policy{
		Policy: engine.Policy{
			MaxWait:     cmp.Or(bounds.MaxWait, engine.DefaultMaxWait),
			MaxQueue:    cmp.Or(bounds.MaxQueue, engine.DefaultMaxQueue),
			MaxAttempts: cmp.Or(bounds.MaxAttempts, engine.DefaultMaxAttempts),
			Unnamed:     describeUnnamed(d.Rules),
			Headroom:    d.Headroom,
			Learn:       !d.DisableLearning,
			Wildcard:    strings.Contains(host, "*"),
		},
		maxBody:     cmp.Or(bounds.MaxBody, httpbody.DefaultMax),
		refuseAs429: bounds.RefuseAs429 || d.RefuseAs429,
		forbids:     slices.ContainsFunc(d.Rules, func(r Rule) bool { return r.Forbid }),
		source:      d,
	}
	if bad := p.makePlans(); bad != nil {
		return nil, bad
	}
	return p, nil
}

// describeUnnamed returns what the rules with default names are recognised by.
func describeUnnamed(rules []Rule) (described []store.Rule) {
	for _, r := range rules {
		if r.limits() {
			described = stored.DescribeRule(described, r.Name, stored.RuleTraits{
				Unit: r.Unit, Keys: keyTexts(r.Per), Match: r.Match, HasWhen: r.When != nil,
				From: r.During.span.From, To: r.During.span.To, Limit: r.Limit,
			})
		}
	}
	return described
}

// makePlans makes each plan that the rules name, or else one with no name.
func (p *policy) makePlans() *ConfigError {
	p.plans = map[string]*plan{}
	for _, r := range p.source.Rules {
		if r.Plan != "" {
			p.plans[r.Plan] = &plan{name: r.Plan}
		}
	}
	if len(p.plans) == 0 {
		p.current = &plan{}
		if bad := p.fill(p.current); bad != nil {
			return bad
		}
		p.forEveryCall = rulesForEveryCall(p)
		return nil
	}
	p.Plan, p.Plans = p.source.Plan, len(p.plans)
	p.current = p.plans[p.Plan]
	if p.current == nil {
		return mistake("Plan", p.unknownPlan(p.Plan))
	}
	for _, name := range slices.Sorted(maps.Keys(p.plans)) {
		if bad := p.fill(p.plans[name]); bad != nil {
			return bad
		}
	}
	if p.Wildcard && p.sharedByHosts() == nil {
		p.makeHostPlans()
	}
	return nil
}

// makeHostPlans lets single hosts change their plan. The rules have been checked, so fill cannot fail.
func (p *policy) makeHostPlans() {
	p.hostPlans = map[string]*plan{}
	p.HostPlans = map[string]bool{}
	for name := range p.plans {
		p.hostPlans[name] = &plan{name: name, ofHost: true}
		p.HostPlans[name] = true
		_ = p.fill(p.hostPlans[name])
	}
	p.currentByName = &plan{name: p.Plan}
	_ = p.fill(p.currentByName)
}

func (p *policy) hasLimits() bool {
	return slices.ContainsFunc(p.source.Rules, func(r Rule) bool { return r.limits() })
}

// sharedByHosts returns a rule that depends on the plan and is not per host, or nil.
func (p *policy) sharedByHosts() *Rule {
	varies := p.varying()
	for i := range p.source.Rules {
		if r := &p.source.Rules[i]; varies[r.Name] && r.limits() && !r.perHost() {
			return r
		}
	}
	return nil
}

// varying returns the names of the rules that depend on the plan.
func (p *policy) varying() map[string]bool {
	varies := map[string]bool{}
	for _, r := range p.source.Rules {
		varies[r.Name] = varies[r.Name] || r.Plan != ""
	}
	return varies
}

func (r *Rule) perHost() bool {
	return slices.ContainsFunc(r.Per, func(k Key) bool { return k.kind == hostKey })
}

func (p *policy) bounds() Config {
	return Config{MaxWait: p.MaxWait, MaxQueue: p.MaxQueue, MaxAttempts: p.MaxAttempts, MaxBody: p.maxBody, RefuseAs429: p.refuseAs429}
}

func (p *policy) unknownPlan(name string) error {
	return fmt.Errorf("%w %q: the rules name %q", ErrUnknownPlan, name, slices.Sorted(maps.Keys(p.plans)))
}

// plan returns the plan of that name, for a host that is on hostPlan, if any. A
// destination without plans ignores the name, since one context may serve calls
// to several.
func (p *policy) plan(name, hostPlan string) *plan {
	if hostPlan != "" && p.hostPlans[hostPlan] != nil {
		switch name {
		case "", hostPlan:
			return p.hostPlans[hostPlan]
		case p.current.name:
			return p.currentByName
		}
	}
	if name == "" || len(p.plans) == 0 {
		return p.current
	}
	return p.plans[name]
}

// fill gives pl its rules.
func (p *policy) fill(pl *plan) *ConfigError {
	if pl != p.current {
		pl.id = wire.StableHash(0, pl.name)
	}
	varies := p.varying()
	own := map[string]bool{} // the names of the rules that are for this very plan
	for _, r := range p.source.Rules {
		if r.Plan != "" && r.Plan == pl.name {
			own[r.Name] = true
		}
	}
	for i, source := range p.source.Rules {
		isFallback := source.Plan == "" && !own[source.Name]
		if source.Plan != pl.name && !isFallback {
			continue
		}
		r := newRule(source)
		if varies[r.Name] && pl.ofHost {
			r.budgets.HostPlan = pl.name
		} else if varies[r.Name] && pl != p.current {
			r.budgets.Plan = pl.name
		}
		if bad := pl.add(r); bad != nil {
			return bad.inRule(i, &source)
		}
		p.Rules = append(p.Rules, &r.budgets)
	}
	return nil
}

func newRule(r Rule) *rule {
	narrowness := 2 * len(r.Per) // one key narrows a rule more than any pattern
	if len(r.Match) > 0 || r.When != nil {
		narrowness++
	}
	return &rule{Rule: r, budgets: engine.Rule{
		Name:                r.Name,
		Limit:               r.Limit,
		Unit:                r.Unit,
		During:              engine.Hours{Span: r.During.span},
		Provisional:         r.Provisional,
		Cap:                 r.Cap,
		CapCost:             r.CapCost,
		Reserve:             r.Reserve,
		AlertSpent:          r.Alert.Spent,
		AlertCallsPerMinute: r.Alert.CallsPerMinute,
		AlertRunsOut:        r.Alert.RunsOut,
		Narrowness:          narrowness,
		PerHost:             r.perHost(),
	}}
}

func (pl *plan) add(r *rule) *ConfigError {
	var patterns []*match.Pattern
	for _, text := range r.Match {
		pattern, err := match.ParsePattern(text)
		if err != nil {
			return mistake("Match", err)
		}
		patterns = append(patterns, pattern)
		pl.routes.Add(pattern, len(pl.rules))
	}
	for _, key := range r.Per {
		if err := key.check(patterns); err != nil {
			return mistake("Per", err)
		}
	}
	pl.rules = append(pl.rules, r)
	if len(patterns) == 0 {
		pl.unmatched = append(pl.unmatched, r)
	}
	return nil
}
