package engine

import "github.com/throttle/throttle/internal/wire"

// Route starts an attempt to host, under the policy that the entrance has found.
func (c *Call) Route(d *Destination, p *Policy, host string) {
	c.dest, c.policy = d, p
	c.host, c.costs = host, c.options.Costs
	c.charges, c.Forbids = c.charges[:0], c.Forbids[:0]
	c.hostPlan, c.pricedIn = d.HostPlan(host), p.pricing.round.Load()
}

// HostPlan returns the plan that the attempt's host has been moved to, or "".
func (c *Call) HostPlan() string { return c.hostPlan }

// outdated reports whether the attempt was routed by rules or prices that no longer hold.
func (c *Call) outdated() bool {
	if c.dest.policy != c.policy || c.policy.pricing.round.Load() != c.pricedIn {
		return true
	}
	return c.policy.Wildcard && c.dest.HostPlan(c.host) != c.hostPlan
}

// Add charges the attempt units of the rule's budget for key, and as much of
// extra as that budget can hold.
func (c *Call) Add(r *Rule, key uint64, units, extra int64) {
	c.charges = append(c.charges, charge{})
	ch := &c.charges[len(c.charges)-1] // filled in place, since a charge is large
	ch.rule = r
	ch.id = key
	ch.units = units + extra
	ch.extra = extra
}

// AddForEveryCall takes the place of Add and AddScopes, under a policy whose rules all
// count every call as one unit.
func (c *Call) AddForEveryCall(rules []*Rule) {
	for _, r := range rules {
		c.Add(r, 0, 1, 0)
	}
	c.lane = len(rules) - 1
}

// Ruled reports whether any rule has been added.
func (c *Call) Ruled() bool { return len(c.charges) > 0 }

// AddScopes ends routing. It finds the gates for what is learned about no rule
// in particular: one for the call's lane, and one for the whole host. A rule's
// own gate serves wherever it covers the same calls.
//
// The arguments are hashes: of the host, under a wildcard; of the plan, if it is
// not the current one; and of the host and the caller, if the call is not Ruled.
func (c *Call) AddScopes(host, plan, caller uint64) {
	rules, p := len(c.charges), c.policy
	if p.uniform && rules > 0 {
		c.lane = rules - 1
		return
	}
	narrow := 0
	for i := range c.charges {
		if c.charges[i].rule.Narrowness > 0 {
			c.lane = i
			narrow++
		}
	}
	switch {
	case rules == 0:
		c.addLane(caller)
	case narrow == 0 && !p.Wildcard:
		c.addLane(plan)
	case narrow != 1 || p.Wildcard:
		c.addLane(wire.Mix(host, c.fingerprint()))
	}
	if coversAll := narrow < rules && p.Plans <= 1 && !p.Wildcard; !coversAll {
		c.Add(c.dest.whole, host, 1, 0)
	}
}

// AlsoHeed has a call that is not Ruled keep to the pauses of another caller's lane too.
func (c *Call) AlsoHeed(caller uint64) {
	if caller != c.charges[c.lane].id {
		c.Add(c.dest.lanes, caller, 1, 0)
	}
}

func (c *Call) addLane(key uint64) {
	c.lane = len(c.charges)
	c.Add(c.dest.lanes, key, 1, 0)
}
