package engine

import (
	"cmp"
	"strconv"

	"github.com/throttle/throttle/internal/link/control"
	"github.com/throttle/throttle/internal/wire"
)

// A gate is found by a hash that is quick, and holds only within the process. People
// see its label: a hash that is always the same, and is worked out once for each gate.

// Shown returns a label as people see it, or "" for none.
func Shown(label uint64) string {
	if label == 0 {
		return ""
	}
	return strconv.FormatUint(label, 16)
}

// labelOf returns the label of the ith charge. The gates before it must have theirs.
func (c *Call) labelOf(i int) (label uint64) {
	ch, d := &c.charges[i], c.dest
	switch {
	case ch.rule == d.whole:
		return wire.StableHash(0, c.host)
	case ch.rule != d.lanes && d.link != nil:
		return ch.id
	case ch.rule != d.lanes:
		return c.labels.Label(ch.rule)
	case i == 0: // no rule matches, so the lane is the caller's
		return c.labels.Label(nil)
	}
	if c.policy.Wildcard {
		label = wire.StableHash(0, c.host)
	}
	for _, ch := range c.charges[:i] {
		label = wire.Mix(wire.Mix(label, ch.rule.salt), ch.gate.label)
	}
	return label
}

// Label labels the budget for key, which no call may have used yet.
func (r *Rule) Label(key, label uint64) {
	now := r.dest.lock()
	defer r.dest.unlock()
	r.open(key, now).label = label
}

// indexLessons makes what an answer has taught easy to find: the gates that are
// paused, and the budgets behind a lane.
func (a *attempt) indexLessons(now Instant) {
	lane := a.charges[a.lane].gate
	for i := range a.providerCharges() {
		ch := &a.charges[i]
		if l := ch.gate.learned; l != nil && l.Paused(now) {
			if ch.rule.paused == nil {
				ch.rule.paused = map[uint64]*gate{}
			}
			ch.rule.paused[ch.id] = ch.gate
		}
		unlinked := ch.gate != lane && ch.gate.lane() != lane
		if lane.learned != nil && unlinked && a.hasOneLane(ch) {
			ch.gate.see().lane = lane
		}
	}
	if lane.learned != nil && lane.learned.drawsOn == nil {
		lane.learned.drawsOn = a.budgets()
	}
}

// hasOneLane reports whether all the calls on ch's budget are in one lane, because no
// other rule tells them apart. A pause of that lane then holds the whole budget.
func (a *attempt) hasOneLane(ch *charge) bool {
	for i := range a.providerCharges() {
		other := &a.charges[i]
		splitsCalls := other.id != ch.id || other.rule.Narrowness > ch.rule.Narrowness
		if other.rule.Narrowness > 0 && splitsCalls {
			return false
		}
	}
	return ch.rule.Name != "" && (ch.rule.PerHost || !a.policy.Wildcard)
}

// budgets returns those that the attempt draws on, with the narrowest first.
func (a *attempt) budgets() []control.Scope {
	scopes, narrowest := []control.Scope{}, 0
	for i := range a.providerCharges() {
		if ch := &a.charges[i]; ch.rule.Name != "" {
			scopes = append(scopes, a.scopeOf(ch))
			if ch.rule.Narrowness > narrowest {
				last := len(scopes) - 1
				scopes[0], scopes[last] = scopes[last], scopes[0]
				narrowest = ch.rule.Narrowness
			}
		}
	}
	return scopes
}

// placeOf returns what to call g: a lane goes by its narrowest budget.
func (t *table) placeOf(g *gate) control.Scope {
	s := t.scopeOf(g)
	switch {
	case t == t.dest.whole.table:
		s.Key = 0
	case g.learned != nil && len(g.learned.drawsOn) > 0 && t == t.dest.lanes.table:
		s = g.learned.drawsOn[0]
	}
	return s
}

// A Place is a set of calls, in the names that people know.
type Place struct{ Host, Rule, Key string }

// Place returns the names of a scope. It needs no lock.
func (d *Destination) Place(s control.Scope) Place {
	return Place{Host: cmp.Or(s.Host, d.host), Rule: d.ruleName(s.Rule), Key: Shown(s.Key)}
}

// ruleName returns what the rule with that lasting name is called now.
func (d *Destination) ruleName(lasting string) string {
	if names := d.currentNames.Load(); names != nil {
		return cmp.Or((*names)[lasting], lasting)
	}
	return lasting
}
