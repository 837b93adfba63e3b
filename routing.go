package throttle

import (
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/engine"
	"github.com/throttle/throttle/internal/httpbody"
	"github.com/throttle/throttle/internal/match"
)

// route finds the call's destination, rules, keys and costs, or returns why it
// cannot go. It runs the user's functions and may read the body, so it holds no lock.
func (c *call) route() *engine.Refusal {
	if c.policy != nil {
		c.forgetRoute()
		c.chosen = [2]choice{}
	}
	d, host := c.transport.sole.Load(), c.Request.URL.Host
	if d == nil || d.Host() != host {
		d, host = c.transport.hosts.Load().Find(host)
	}
	p := d.policy.Load()
	c.destination, c.policy = d, p
	c.host, c.body.Max = host, p.maxBody
	c.engine.Route(d.Destination, &p.Policy, host)
	if p.forEveryCall != nil && !c.options.affectsRoute() {
		c.engine.AddForEveryCall(p.forEveryCall)
		return nil
	}
	return c.applyRules()
}

// forgetRoute keeps the room, but not the keys and credentials, which may be secrets.
func (c *call) forgetRoute() {
	c.exempt, c.acts = false, false
	c.who.forget()
	if !c.appliedRules {
		return
	}
	c.appliedRules = false
	c.hits = emptied(c.hits)
	c.forbids = emptied(c.forbids)
	c.caps = emptied(c.caps)
	c.keys = emptied(c.keys)
}

// emptied returns the room of s, which then keeps nothing alive. For so few items a
// loop is quicker than clear.
func emptied[T any](s []T) []T {
	for i := len(s) - 1; i >= 0; i-- {
		s[i] = *new(T)
	}
	return s[:0]
}

// applyRules goes through the rules of the call's plan.
func (c *call) applyRules() *engine.Refusal {
	c.appliedRules = true
	req, p := c.Request, c.policy
	pl := p.plan(c.options.plan, c.engine.HostPlan())
	if pl == nil {
		return c.engine.Refusal(ErrUnknownPlan, nil)
	}
	if c.options.plan != "" && (pl == p.current || pl.ofHost) {
		c.destination.CurrentPlanNamed()
	}
	for _, r := range pl.unmatched {
		if refusal := c.apply(r); refusal != nil {
			return refusal
		}
	}
	if len(pl.unmatched) < len(pl.rules) {
		c.hits = pl.routes.Match(req.Method, req.URL, c.hits[:0])
		for _, hit := range c.hits {
			c.pattern = hit.Pattern
			if refusal := c.apply(pl.rules[hit.ID]); refusal != nil {
				return refusal
			}
		}
		c.pattern = nil
	}

	c.addScopes(pl)
	for _, m := range c.caps { // last, so that they have no part in the scopes
		c.pattern = m.pattern
		if refusal := c.addCharge(m.rule); refusal != nil {
			return refusal
		}
	}
	c.pattern = nil
	return c.forbidden()
}

// addScopes adds the call's lane and host, where what concerns no rule is learned.
func (c *call) addScopes(pl *plan) {
	t := c.transport
	var hostID uint64
	if c.policy.Wildcard {
		hostID = t.hash(0, c.host)
	}
	ruled, caller := c.engine.Ruled(), uint64(0)
	if !ruled {
		caller = c.caller(t.hash, hostID)
	}
	if member := c.options.member; member != "" {
		c.engine.AddMemberScopes(hostID, t.hash(hostID+caller, member))
		return
	}
	c.engine.AddScopes(hostID, pl.id, caller)
	if !ruled && t.fixed.Store != nil && c.options.Tenant != "" {
		// Earlier releases stored such a call's pause under its tenant.
		c.engine.AlsoHeed(t.hash(hostID, c.options.Tenant))
	}
}

// A matched is a rule, and the pattern by which it matches a call.
type matched struct {
	rule    *rule
	pattern *match.Pattern
}

// forbidden returns the refusal of a call that must not be sent now, or nil. Every
// entrance asks it before a call waits, and again as the last step before it goes.
func (c *call) forbidden() *engine.Refusal {
	c.engine.Forbids = c.engine.Forbids[:0]
	if len(c.forbids) == 0 {
		return nil
	}
	for _, f := range c.forbids {
		c.pattern = f.pattern
		if f.rule.When == nil || f.rule.When(&c.Call) {
			c.engine.Forbids = append(c.engine.Forbids, &f.rule.budgets)
		}
	}
	c.pattern = nil
	return c.engine.Forbidden()
}

// mayBeForbiddenNow reports whether an admitted call must be routed again. While it
// waited, hours may have begun, or new rules come into force as the store answered.
func (c *call) mayBeForbiddenNow() bool {
	p := c.destination.policy.Load()
	if !p.forbids {
		return false
	}
	rulesChanged := p != c.policy || c.destination.HostPlan(c.host) != c.engine.HostPlan()
	return rulesChanged || c.forbidden() != nil
}

// apply acts on a rule whose pattern matches.
func (c *call) apply(r *rule) *engine.Refusal {
	if r.Local && c.options.zone != nil {
		r = r.in(c.options.zone)
	}
	if r.Forbid {
		c.forbids = append(c.forbids, matched{r, c.pattern})
		return nil
	}
	if r.When != nil && !r.When(&c.Call) {
		return nil
	}
	c.acts = c.acts || r.NotIdempotent
	if r.Exempt {
		c.exempt = c.exempt || r.During.span.Includes(engine.Instant(time.Now().UnixNano()))
		return nil
	}
	if r.Cap {
		c.caps = append(c.caps, matched{r, c.pattern})
		return nil
	}
	return c.addCharge(r)
}

// addCharge works out what the call costs the rule, and which of its budgets it draws on.
func (c *call) addCharge(r *rule) *engine.Refusal {
	var extra int64
	units, given := engine.AmountIn(c.options.Costs, r.Unit)
	if !given {
		units = 1
		if r.Cost != nil {
			units = r.Cost(&c.Call)
		}
		if r.ExtraCost != nil {
			extra = max(0, min(r.ExtraCost(&c.Call), budget.MaxUnits-units))
		}
	}
	switch {
	case units < 0:
		return c.engine.Refusal(engine.ErrNegativeCost, &r.budgets)
	case units > budget.MaxUnits:
		return c.engine.Refusal(ErrCostTooHigh, &r.budgets)
	}
	if r.Cap && c.capsCharged {
		units, extra = 0, 0
	}
	var id uint64
	for i := range r.Per {
		value := c.keyToHash(&r.Per[i])
		if value == "" {
			c.engine.MissingKey(&r.budgets, &r.Per[i])
		}
		id, c.keys = c.transport.hash(id, value), append(c.keys, keyValue{&r.budgets, value})
	}
	c.engine.Add(&r.budgets, id, units, extra)
	return nil
}

// keyToHash returns the value of a key. Since that is only hashed, and before the
// call is sent, a field of an Op's body need not be copied out of it.
func (c *call) keyToHash(k *Key) string {
	if c.op && c.Message == nil && k.kind == bodyKey {
		return httpbody.BorrowField(c.header("Content-Type"), c.Body(), k.name)
	}
	return k.value(&c.Call)
}

// rulesForEveryCall returns the rules of a policy without plans, if all calls cost one unit of each and so need not
// be looked at, and otherwise nil.
func rulesForEveryCall(p *policy) (rules []*engine.Rule) {
	if p.Wildcard {
		return nil
	}
	for _, r := range p.current.rules {
		selects := r.budgets.Narrowness > 0 || r.Local
		prices := r.Cost != nil || r.ExtraCost != nil
		isSpecial := !r.limits() || r.Cap || r.NotIdempotent
		if selects || prices || isSpecial {
			return nil
		}
		rules = append(rules, &r.budgets)
	}
	return rules
}

// affectsRoute reports whether o has a say in which budgets a call draws on, or for how much,
// even where no rule looks at the call.
func (o *options) affectsRoute() bool { return len(o.Costs) > 0 || o.plan != "" || o.member != "" }
