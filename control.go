package throttle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/engine"
	"github.com/throttle/throttle/internal/match"
	"github.com/throttle/throttle/internal/pick"
	"github.com/throttle/throttle/internal/wire"
)

// Pause holds calls for the time d, which replaces that of an earlier Pause of the
// same calls, and is a year at most. Which calls depends on how much of b is given:
//
//   - Host alone: every call to it. It needs no Destination, and may be a
//     wildcard or one host under a wildcard.
//   - Host and Rule: the calls that the rule matches, whatever their keys and plan.
//   - Key too: the calls that draw on that one budget. The value for a [Host] key
//     may be left out.
//
// They wait as for a spent budget, or are refused with [ErrWaitTooLong] if they cannot
// wait so long. Calls in flight go on, and so do those that an Exempt rule matches.
// Only time and [Transport.Resume] end the pause.
//
// With a Store, no process sends such a call once Pause has returned, not even one
// that starts later. If it fails with [ErrStoreDown], or ctx ends while it waits, the
// pause holds in this process, and reaches the others when the store answers.
func (t *Transport) Pause(ctx context.Context, b Budget, d time.Duration) error {
	dest, target, err := t.target(b)
	err = errors.Join(err, ctx.Err())
	if err != nil {
		return err
	}
	if d <= 0 {
		return fmt.Errorf("throttle: cannot pause for %v: want a time above zero", d)
	}
	return exported(dest.Pause(ctx, target, d))
}

// Resume ends every pause within b, which it reads as [Transport.Pause] does: those
// of Pause, those that the provider stated, and those that were guessed from its
// throttles. A wider pause stays, as does what was spent.
//
// With a Store, the other processes resume within about a second. Its errors are Pause's.
func (t *Transport) Resume(ctx context.Context, b Budget) error {
	dest, target, err := t.target(b)
	err = errors.Join(err, ctx.Err())
	if err != nil {
		return err
	}
	return exported(dest.Resume(ctx, target))
}

// Charge records units of b that were spent elsewhere, or before this program
// existed. They count as spent now, as debt if there are not so many left.
//
// With a Store, Charge returns once the store has the units. If it fails with
// [ErrStoreDown], or ctx ends while it waits, the units count all the same, and are
// written when the store answers: do not charge them again.
func (t *Transport) Charge(ctx context.Context, b Budget, units int64) error {
	found, err := t.find(b)
	err = errors.Join(err, ctx.Err())
	if err != nil {
		return err
	}
	if units < 0 || units > budget.MaxUnits {
		return fmt.Errorf("throttle: cannot charge %d units: want 0 to %d", units, int64(budget.MaxUnits))
	}
	found.rule.Label(found.key, found.label)
	return exported(found.rule.Charge(ctx, found.host, found.key, units))
}

// Forget clears all that was learned about the destination of host: pauses,
// pace and quotas. What was spent stays spent, and a [Transport.Pause] stays too.
//
// Given one host under a wildcard, or one without a Destination, it clears only
// that host's. Give the wildcard, or "*", to clear them all.
//
// With a Store, the pauses end in every process within a second or so. If Forget
// fails with [ErrStoreDown], that happens when the store is back.
func (t *Transport) Forget(host string) error {
	d, host, err := t.anyDestination(host)
	if err != nil {
		return err
	}
	host = d.oneHost(host)
	d.Forget(host)
	return exported(d.LiftPauses(context.Background(), host, nil))
}

// A destination is the engine's state for one host, and the policy that routes to it.
type destination struct {
	*engine.Destination
	policy  atomic.Pointer[policy]
	opLines pick.HostLines // of AcquireAny
}

func (d *destination) enforce(p *policy) { d.Enforce(&p.Policy, func() { d.policy.Store(p) }) }

// Reload replaces the destinations, each with its own Base, the Max settings,
// RefuseAs429 and Observe. Budgets that keep their host and rule name keep what was spent and
// learned, and waiting calls keep their places under the new rules.
//
// An OnEvent in cfg replaces the one given to [New], and gets the events not yet
// delivered. Nil keeps that one. A Transport made without one cannot gain one.
//
// The Config's own Base, Store and Outage are those given to New: leave them out, or
// as they were. If cfg is invalid or one of them is seen to differ, Reload returns an
// error and does nothing. To change a credential, replace its [Destination.Base].
func (t *Transport) Reload(cfg Config) error {
	if err := t.reload(cfg); err != nil {
		t.reloadError.Store(new(err.Error()))
		return err
	}
	t.reloadError.Store(nil)
	return nil
}

func (t *Transport) reload(cfg Config) error {
	outage, _ := cfg.Outage.withDefaults(t.fixed.Store) // an invalid one differs too
	var field string
	switch {
	case cfg.Base != nil && !same(cfg.Base, t.fixed.Base):
		field = "Base"
	case cfg.Store != nil && !same(cfg.Store, t.fixed.Store):
		field = "Store"
	case cfg.Outage != Outage{} && outage != t.fixed.Outage:
		field = "Outage"
	case cfg.OnEvent != nil && t.events == nil:
		field = "OnEvent"
	default:
		return t.load(cfg)
	}
	return fmt.Errorf("throttle: Reload cannot change Config.%s; that needs a new Transport", field)
}

// same is ==, but never panics. Functions are compared by address, and other values that
// cannot be compared are taken to be the same.
func same[T any](a, b T) bool {
	x, y := reflect.ValueOf(a), reflect.ValueOf(b)
	switch {
	case !y.IsValid() || x.Type() != y.Type():
		return false
	case x.Kind() == reflect.Func:
		return x.Pointer() == y.Pointer()
	}
	return !x.Comparable() || x.Equal(y)
}

func (t *Transport) load(cfg Config) error {
	policies, err := newPolicies(cfg)
	if err != nil {
		return err
	}
	t.configure.Lock()
	defer t.configure.Unlock()
	if t.closed {
		return fmt.Errorf("throttle: %w", ErrClosed)
	}
	if cfg.OnEvent != nil {
		t.hook.Store(&cfg.OnEvent)
	}
	before, after := *t.hosts.Load(), match.Hosts[destination]{}
	for host, p := range policies {
		after[host] = before[host]
		if after[host] == nil {
			after[host] = t.newDestination(p)
		}
	}
	carryPauses(before, after)
	t.setHosts(after)
	for host, d := range before {
		if p := policies[host]; p != nil {
			d.enforce(p)
		} else {
			t.retire(d)
		}
	}
	if cfg.Observe != t.observing {
		t.switchMode(cfg)
	}
	return nil
}

func (t *Transport) setHosts(hosts match.Hosts[destination]) {
	t.sole.Store(nil)
	t.hosts.Store(&hosts)
	for host, d := range hosts {
		if len(hosts) == 2 && host != "*" { // "*" is always there
			t.sole.Store(d)
		}
	}
}

func (t *Transport) newDestination(p *policy) *destination {
	d := &destination{Destination: engine.New(p.source.Host, t.events, t.shared, t.observing)}
	d.enforce(p)
	return d
}

// switchMode begins or ends a dry run. The destinations have cfg's rules already.
func (t *Transport) switchMode(cfg Config) {
	t.observing = cfg.Observe
	policies, _ := newPolicies(cfg) // it has been checked
	before, after := *t.hosts.Load(), match.Hosts[destination]{}
	for host, p := range policies {
		after[host] = t.newDestination(p)
		after[host].Succeed(before[host].Destination)
	}
	t.setHosts(after)
	for _, d := range before {
		t.retire(d)
	}
}

// carryPauses keeps an operator's pause of a host in force where the host comes to fall
// under another destination.
func carryPauses(before, after match.Hosts[destination]) {
	for _, from := range before {
		for host, length := range from.HostPauses() {
			candidates := []string{cmp.Or(host, from.Host())}
			if host == "" { // new destinations may take some of a wildcard's hosts
				candidates = slices.AppendSeq(candidates, maps.Keys(after))
			}
			for _, name := range candidates {
				was, _ := before.Find(name)
				to, _ := after.Find(name)
				hasMoved := was == from && to != from
				// A pause can name one host or a whole destination, but no narrower wildcard.
				canBeNamed := name == to.Host() || !strings.Contains(name, "*")
				if hasMoved && canBeNamed {
					to.InheritPause(to.oneHost(name), length)
				}
			}
		}
	}
}

// SetPlan moves a destination to another of its plans, as when the customer has
// bought more. What was spent stays spent, and waiting calls move too.
//
// Given one host under a wildcard, it moves only that host, for which the rules
// that depend on the plan must be per [Host]. The host then keeps its plan through
// Reload and SetPlan of the wildcard, until it is given the plan "".
func (t *Transport) SetPlan(host, plan string) error {
	t.configure.Lock()
	defer t.configure.Unlock()
	d, host, err := t.destination(host)
	if err != nil {
		return err
	}
	old := d.policy.Load()
	oneHost := old.Wildcard && !strings.Contains(host, "*")
	plan = fold(plan)
	rejoinsWildcard := oneHost && plan == ""
	switch {
	case old.plans[plan] == nil && !rejoinsWildcard:
		return &Error{Err: old.unknownPlan(plan), Host: d.Host()}
	case oneHost && old.sharedByHosts() != nil:
		return fmt.Errorf("throttle: %q cannot change its plan alone, since rule %q is not per host; add Host() to its Per, or give SetPlan %q to move every host",
			host, old.sharedByHosts().Name, d.Host())
	case oneHost:
		d.SetHostPlan(host, plan)
		return nil
	}
	source := old.source
	source.Plan = plan
	p, _ := newPolicy(source, old.bounds()) // all of it has been checked
	d.enforce(p)
	return nil
}

// SetLimit gives one budget a limit of its own, on whatever plan, as when each
// Page or installation has its own size. What was spent stays spent. The zero
// Limit goes back to the rule's.
func (t *Transport) SetLimit(b Budget, limit budget.Limit) error {
	if err := limit.Check(); err != nil && limit != (budget.Limit{}) {
		return fmt.Errorf("throttle: rule %q: %w", b.Rule, err)
	}
	found, err := t.find(b)
	if err == nil {
		found.rule.SetLimit(found.key, limit)
	}
	return err
}

// What follows finds the destination or budget that a user names in Usage, Pause and the like.

// Budget names one budget.
type Budget struct {
	Host string
	Rule string   // may be empty if the plan has only one
	Plan string   // empty means the destination's
	Key  []string // a value for each of the rule's Per keys
}

// destination is anyDestination, for one that has rules.
func (t *Transport) destination(host string) (*destination, string, error) {
	d, name, err := t.anyDestination(host)
	if err == nil && len(d.policy.Load().source.Rules) == 0 {
		err = fmt.Errorf("throttle: no destination has rules for host %q", match.ShownHost(host))
	}
	return d, name, err
}

// anyDestination returns the destination that a user means by host, and host in
// normal form. A wildcard must be one that is configured.
func (t *Transport) anyDestination(host string) (*destination, string, error) {
	name, err := match.ParseHost(host)
	if err != nil {
		return nil, "", fmt.Errorf("throttle: host %q: %w", match.ShownHost(host), err)
	}
	d, _ := t.hosts.Load().Find(name)
	if strings.Contains(name, "*") && name != d.Host() {
		return nil, "", fmt.Errorf("throttle: no destination has the host %q", name)
	}
	return d, name, nil
}

// oneHost returns host if it is one of several that d stands for, and otherwise "".
func (d *destination) oneHost(host string) string {
	if !d.policy.Load().Wildcard || host == d.Host() {
		return ""
	}
	return host
}

// A foundBudget is a [Budget] in the engine's terms.
type foundBudget struct {
	destination *destination
	rule        *engine.Rule
	key, label  uint64
	host        string // if the rule is per host
}

func (t *Transport) find(b Budget) (found foundBudget, err error) {
	d, host, err := t.destination(b.Host)
	if err != nil {
		return found, err
	}
	r, err := d.findRule(host, b)
	if err != nil {
		return found, err
	}
	if len(b.Key) != len(r.Per) {
		return found, fmt.Errorf("throttle: rule %q is per %q, so it needs %d key values, not %d", r.Name, r.Per, len(r.Per), len(b.Key))
	}
	found.destination, found.rule = d, &r.budgets
	for i, value := range b.Key {
		switch r.Per[i].kind {
		case hostKey:
			other, name, err := t.anyDestination(value)
			isOneOfItsHosts := err == nil && other == d && !strings.Contains(name, "*")
			if !isOneOfItsHosts {
				return found, fmt.Errorf("throttle: rule %q is per host, and %q is not a host of %q", r.Name, match.ShownHost(value), d.Host())
			}
			found.host, value = name, name
		case methodKey:
			value = strings.ToUpper(strings.TrimSpace(value))
		}
		found.key = t.hash(found.key, value)
		found.label = wire.StableHash(found.label, value)
	}
	return found, nil
}

func (d *destination) findRule(host string, b Budget) (*rule, error) {
	p := d.policy.Load()
	pl := p.plan(fold(b.Plan), d.HostPlan(host))
	if pl == nil {
		return nil, &Error{Err: p.unknownPlan(b.Plan), Host: d.Host()}
	}
	var names []string
	for _, r := range pl.rules {
		if !r.limits() {
			continue
		}
		needsNoName := b.Rule == "" && len(pl.rules) == 1
		if r.Name == fold(b.Rule) || needsNoName {
			return r, nil
		}
		names = append(names, r.Name)
	}
	if fold(b.Rule) == "" && len(names) > 0 {
		return nil, fmt.Errorf("throttle: name the rule too; destination %q has %q", d.Host(), names)
	}
	return nil, fmt.Errorf("throttle: destination %q has no rule %q with a limit; it has %q", d.Host(), b.Rule, names)
}

// target returns the calls that Pause and Resume mean by b.
func (t *Transport) target(b Budget) (d *destination, target engine.Target, err error) {
	d, host, err := t.anyDestination(b.Host)
	if err != nil {
		return nil, target, err
	}
	target.Host = d.oneHost(host)
	if fold(b.Rule) == "" && len(b.Key) == 0 {
		return d, target, nil
	}
	r, err := d.findRule(host, b)
	if err != nil {
		return nil, target, err
	}
	target.Rule = &r.budgets
	if len(b.Key) == 0 {
		return d, target, nil
	}
	hostAt := slices.IndexFunc(r.Per, func(k Key) bool { return k.kind == hostKey })
	hostIsLeftOut := hostAt >= 0 && len(b.Key) == len(r.Per)-1
	if hostIsLeftOut {
		b.Key = slices.Insert(slices.Clone(b.Key), hostAt, host)
	}
	found, err := t.find(b)
	target.Key, target.Label = found.key, found.label
	if found.host != "" {
		target.Host = d.oneHost(found.host)
	}
	return d, target, err
}
