package engine

import (
	"maps"
	"slices"

	"github.com/throttle/throttle/internal/link/stored"
	"github.com/throttle/throttle/store"
)

// An unnamed rule is called after its position, which changes as rules come and go.
// Its tables follow it to the new name, and in a store it keeps its first number.

// followUnnamed moves the tables of the unnamed rules to the names that they have in p.
func (d *Destination) followUnnamed(p *Policy) {
	old := d.policy.Unnamed
	p.Unnamed = stored.NumberRules(old, p.Unnamed)[:len(p.Unnamed)]

	tables, tallies := maps.Clone(d.tables), maps.Clone(d.tallies)
	for _, r := range old {
		name := stored.RuleName(r.Position)
		maps.DeleteFunc(d.tables, func(id tableID, _ *table) bool { return id.rule == name })
		d.tallies[name] = new(tally)
	}
	for _, r := range p.Unnamed {
		i := slices.IndexFunc(old, func(before store.Rule) bool { return before.Number == r.Number })
		if i < 0 {
			continue
		}
		from, to := stored.RuleName(old[i].Position), stored.RuleName(r.Position)
		d.tallies[to] = tallies[from]
		for id, t := range tables {
			if id.rule == from {
				d.tables[tableID{to, id.plan}] = t
			}
		}
	}
}

// giveLastingNames names the tables of the unnamed rules after their numbers.
func (d *Destination) giveLastingNames() {
	names := map[string]string{}
	for _, r := range d.policy.Unnamed {
		name, lasting := stored.RuleName(r.Position), stored.RuleName(r.Number)
		names[lasting] = name
		for id, t := range d.tables {
			if id.rule == name {
				t.lastingName = lasting
				t.inStore.SetName(lasting, id.plan)
			}
		}
	}
	d.currentNames.Store(&names)
	if d.link != nil {
		d.link.SetUnnamed(slices.Clone(d.policy.Unnamed))
	}
}

// Renumber is part of link.Owner.
func (o linkOwner) Renumber(numbers []int64) {
	for i, number := range numbers {
		o.d.policy.Unnamed[i].Number = number
	}
	o.d.giveLastingNames()
}
