package engine

import (
	"slices"
	"sort"
	"time"

	"github.com/throttle/throttle/internal/wire"
)

// This file has what package pick asks of routed calls, to put them in lines.

// Budgets is equal for routed calls that draw on the same budgets.
func (c *Call) Budgets() uint64 { return wire.LocalHash(c.fingerprint(), c.host) }

// A Pair is one call, as routed by its first two members. With one member, both are the same.
type Pair struct{ First, Second *Call }

// ownRule reports whether the rule's budget belongs to the call and not to a member, as
// a recipient's does: it has keys, and is the same by either member.
func (p Pair) ownRule(r *Rule) bool {
	if r.Narrowness <= 1 || p.First == p.Second {
		return false
	}
	i := slices.IndexFunc(p.First.charges, func(ch charge) bool { return ch.rule == r })
	if i < 0 {
		return false
	}
	key := p.First.charges[i].id
	return slices.ContainsFunc(p.Second.charges, func(ch charge) bool { return ch.rule == r && ch.id == key })
}

// Line returns the line that the call stands in. That is the first's Budgets, but leaves
// out the call's own while they have room. Otherwise calls to different recipients, which
// all wait for the same senders, would each have a line to themselves.
func (p Pair) Line() uint64 {
	c := p.First
	hasOwn := slices.ContainsFunc(c.charges, func(ch charge) bool { return p.ownRule(ch.rule) })
	routed := len(c.charges) > 0 // routing may have stopped at a refusal
	if !routed || !hasOwn && !c.capped() {
		return c.Budgets()
	}
	now := c.dest.lock()
	defer c.dest.unlock()
	if c.outdated() {
		return c.Budgets()
	}
	c.open(now)
	defer c.close()
	if c.overCap(nil, now, now) != nil {
		return ^c.Budgets() // a line apart, since it must not wait only to be refused
	}
	if !hasOwn {
		return c.Budgets()
	}
	var id uint64
	for i := range c.charges {
		ch := &c.charges[i]
		isShared := !p.ownRule(ch.rule) && ch.rule != c.dest.lanes
		if isShared {
			id = wire.Mix(wire.Mix(id, ch.rule.salt), ch.id)
		} else if c.readyAt(i, now) > now {
			return c.Budgets()
		}
	}
	return wire.LocalHash(id, c.host)
}

// Room returns the most calls from the pair's line that the member which c is routed by
// can take within the given time. It counts no further than enough.
func (p Pair) Room(c *Call, within time.Duration, enough int) int {
	now := c.dest.lock()
	defer c.dest.unlock()
	if c.outdated() {
		return enough
	}
	c.open(now)
	defer c.close()
	by := now + within
	for i := range c.providerCharges() {
		ch := &c.charges[i]
		forWholeLine := ch.rule.Narrowness == 0 || c.dest == p.First.dest && !p.ownRule(ch.rule)
		holdsThroughout := ch.counts(now) && ch.rule.During.End(now) > by
		estimated := ch.unsized() || ch.rule.refunds || ch.units == 0
		if forWholeLine && holdsThroughout && !estimated {
			enough = sort.Search(enough, func(n int) bool { return ch.gate.meter.Earliest(now, int64(n+1)) > by })
		}
	}
	return enough
}

// Bounds are the limits on a routed call's waiting.
type Bounds struct {
	Wait      time.Duration // what is left of it
	ByContext bool          // it is the context's deadline that says so
	MaxQueue  int
}

// Bounds returns those of a call that has waited so long.
func (c *Call) Bounds(waited time.Duration) Bounds {
	c.waited = waited
	wait, byContext := c.deadline(0)
	return Bounds{Wait: max(0, wait), ByContext: byContext, MaxQueue: c.policy.MaxQueue}
}
