package throttle

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/store"
)

// Reload replaces the destinations and the Max settings; the rest of cfg is
// ignored. Budgets that keep their host and rule name keep what was spent and
// learned, and waiting calls keep their places under the new rules. If cfg is
// invalid, nothing changes.
func (t *Transport) Reload(cfg Config) error {
	b, err := newBounds(cfg)
	if err != nil {
		return fmt.Errorf("throttle: %w", err)
	}
	policies := map[string]*policy{}
	for _, source := range cfg.Destinations {
		p, err := newPolicy(source, b)
		if err == nil && policies[p.source.Host] != nil {
			err = errors.New("another destination has the same host; put their rules in one")
		}
		if err != nil {
			return fmt.Errorf("throttle: destination %q: %w", shownHost(source.Host), err)
		}
		policies[p.source.Host] = p
	}
	catchAll := policies["*"] == nil
	if catchAll {
		policies["*"], _ = newPolicy(Destination{Host: "*"}, b) // cannot fail
	}

	t.configure.Lock()
	defer t.configure.Unlock()
	before, after := *t.hosts.Load(), hosts{}
	for host, p := range policies {
		if after[host] = before[host]; after[host] == nil {
			after[host] = t.newDestination(host)
			after[host].policy.Store(p)
			after[host].enforce(p, host == "*" && catchAll)
		}
	}
	t.hosts.Store(&after)
	for host, d := range before {
		p := policies[host]
		if p == nil { // its calls must leave, which any change of policy brings about
			p, _ = newPolicy(Destination{Host: host}, b)
		}
		d.enforce(p, host == "*" && catchAll)
	}
	return nil
}

// SetPlan moves a destination to another of its plans, as when the customer has
// bought more. What was spent stays spent, and waiting calls move too.
func (t *Transport) SetPlan(host, plan string) error {
	t.configure.Lock()
	defer t.configure.Unlock()
	d, err := t.destination(host)
	if err != nil {
		return err
	}
	old := d.policy.Load()
	if old.plans[fold(plan)] == nil {
		return &Error{Err: old.unknownPlan(plan), Host: d.host}
	}
	source := old.source
	source.Plan = plan
	p, err := newPolicy(source, old.bounds)
	if err == nil {
		d.enforce(p, false)
	}
	return err
}

// destination returns the configured destination that a user means by host.
func (t *Transport) destination(host string) (*destination, error) {
	d, err := t.anyDestination(host)
	if err == nil && len(d.policy.Load().source.Rules) == 0 {
		err = fmt.Errorf("throttle: no destination has rules for host %q", shownHost(host))
	}
	return d, err
}

func (t *Transport) anyDestination(host string) (*destination, error) {
	name, err := parseHost(host)
	if err != nil {
		return nil, fmt.Errorf("throttle: host %q: %w", shownHost(host), err)
	}
	d, _ := t.hosts.Load().find(name)
	return d, nil
}

// enforce puts p in force, and sends the waiters to be routed under it.
func (d *destination) enforce(p *policy, catchAll bool) {
	now := d.lock()
	defer d.unlock()
	inUse := map[accountID]bool{d.lanes.account: true, d.whole.account: true}
	for _, pl := range p.allPlans() {
		for _, r := range pl.rules {
			d.bind(r)
			inUse[r.account] = true
		}
	}
	if old := d.policy.Swap(p); old.current.name != p.current.name && old.current.name != "" && p.current.name != "" {
		d.refile(old.current.name, p.current.name, now)
	}
	// A rule that only some plans have keeps its budgets while it is out of use.
	maps.DeleteFunc(d.tables, func(id accountID, _ *table) bool {
		return !inUse[id] && (id.plan != "" || !slices.ContainsFunc(p.source.Rules, func(r Rule) bool { return r.Name == id.rule }))
	})
	if !catchAll {
		d.unknown = nil
	} else if d.unknown == nil {
		d.unknown = map[string]int64{}
	}

	waiters := d.waiters()
	d.regroup(len(waiters), now)
	for _, w := range waiters {
		w.dismiss(errRerouted, now)
	}
}

// waiters returns every waiter, oldest first.
func (d *destination) waiters() (all []*waiter) {
	for _, w := range d.queue.DueBefore(never) {
		all = append(all, w.Call.(*waiter))
	}
	slices.SortFunc(all, func(a, b *waiter) int { return cmp.Compare(a.Ticket, b.Ticket) })
	return all
}

// refile follows a change of the current plan for calls that name theirs with
// WithPlan. Those on the old plan move out of the current plan's budgets, and
// those on the new one move in. Neither may find a fresh budget.
func (d *destination) refile(oldPlan, newPlan string, now instant) {
	carry := func(from, to *table) {
		if from == nil || to == nil || to.limit == nil {
			return
		}
		for id, g := range from.all() {
			if to.open(id, now).meter.Absorb(now, &g.meter); d.link != nil {
				d.link.carry(g, to, id, now)
			}
		}
	}
	for id, current := range d.tables {
		if id.plan == "" {
			if d.namedCurrentPlan.Load() {
				carry(current, d.tables[accountID{id.rule, oldPlan}])
			}
			carry(d.tables[accountID{id.rule, newPlan}], current)
		}
	}
	d.namedCurrentPlan.Store(false)
}

// SetLimit gives one budget a limit of its own, on whatever plan, as when each
// Page or installation has its own size. What was spent stays spent. The zero
// Limit goes back to the rule's.
func (t *Transport) SetLimit(b Budget, limit budget.Limit) error {
	restore := limit == budget.Limit{}
	if err := limit.Check(); err != nil && !restore {
		return fmt.Errorf("throttle: rule %q: %w", b.Rule, err)
	}
	r, id, err := t.find(b)
	if err != nil {
		return err
	}
	d := r.dest
	now := d.lock()
	defer d.unlock()
	before := r.limitOf(id, r.find(id), now).Size()
	if r.overrides == nil {
		r.overrides = map[uint64]*budget.Limit{}
	}
	if r.overrides[id] = &limit; restore {
		delete(r.overrides, id)
	}
	if g := r.open(id, now); g.users > 0 && g.meter.Limit().Size() < before {
		for _, w := range d.waiters() {
			if err := w.call.tooCostly(now); err != nil {
				w.call.countRefusal(err)
				w.dismiss(err, now)
			}
		}
	}
	return nil
}

// Forget clears all that was learned about the destination of host: pauses,
// pace and quotas. What was spent stays spent. Hosts without a Destination are
// cleared together.
func (t *Transport) Forget(host string) error {
	d, err := t.anyDestination(host)
	if err != nil {
		return err
	}
	now := d.lock()
	defer d.unlock()
	for _, table := range d.tables {
		for id, g := range table.all() {
			if g.learned != nil {
				if d.link != nil && g.learned.Paused(now) {
					d.link.update(store.Update{Op: store.Pause, Key: table.key(id)}, 0)
				}
				g.learned = &learned{shared: g.learned.shared}
				table.open(id, now)
				d.queue.Wake(&g.Gate, now)
			}
		}
	}
	return nil
}
