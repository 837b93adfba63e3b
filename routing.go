package throttle

import (
	"cmp"
	"errors"
	"time"

	"github.com/throttle/throttle/budget"
)

// route finds the call's destination, rules, keys and costs. It runs the user's
// functions and may read the body, so it holds no lock.
func (c *call) route() error {
	req := c.Request
	if req.URL == nil {
		return errors.New("throttle: the request has no URL")
	}
	c.dest, c.host = c.transport.hosts.Load().find(req.URL.Host)
	c.policy = c.dest.policy.Load()
	c.hostname, c.costs = c.host, c.options.costs // the attempt may outlive the call
	c.maxBody, c.charges, c.exempt = c.policy.maxBody, c.charges[:0], false
	pl := c.policy.plan(c.options.plan)
	if pl == nil {
		return c.refusal(ErrUnknownPlan, nil, 0)
	}
	if c.options.plan != "" && pl == c.policy.current && !c.dest.namedCurrentPlan.Load() {
		c.dest.namedCurrentPlan.Store(true)
	}
	for _, r := range pl.unmatched {
		if err := c.apply(r); err != nil {
			return err
		}
	}
	if len(pl.unmatched) < len(pl.rules) {
		c.hits = pl.routes.Match(req.Method, req.URL, c.hits[:0])
		for _, hit := range c.hits {
			c.pattern = hit.Pattern
			if err := c.apply(pl.rules[hit.ID]); err != nil {
				return err
			}
		}
		c.pattern = nil
	}
	c.addScopes(pl)
	return nil
}

// apply adds a charge for a rule whose pattern matches.
func (c *call) apply(r *rule) error {
	if r.When != nil && !r.When(&c.Call) {
		return nil
	}
	if !r.limits() {
		if !r.During.include(instant(time.Now().UnixNano())) {
			return nil
		}
		if r.Forbid {
			return c.refusal(ErrNotInPlan, r, 0)
		}
		c.exempt = true
		return nil
	}
	units, given := amountIn(c.costs, r.Unit)
	if !given {
		if units = 1; r.Cost != nil {
			units = r.Cost(&c.Call)
		}
	}
	switch {
	case units < 0:
		return c.refusal(errNegativeCost, r, 0)
	case units > budget.MaxUnits:
		return c.refusal(ErrCostTooHigh, r, 0)
	}
	var id uint64
	for i := range r.Per {
		value := r.Per[i].value(&c.Call)
		if value == "" {
			c.missingKey(r, &r.Per[i])
		}
		id = c.transport.hash(id, value)
	}
	c.add(r, id, units)
	return nil
}

func (c *call) add(r *rule, id uint64, units int64) {
	c.charges = append(c.charges, charge{rule: r, id: id, units: units})
}

// addScopes finds the gates for what is learned about no rule in particular:
// one for the call's lane, and one for the whole host. A rule's own gate serves
// wherever it covers the same calls.
func (c *call) addScopes(pl *plan) {
	rules := len(c.charges)
	if c.policy.uniform && rules > 0 {
		c.lane = rules - 1
		return
	}
	var host uint64
	if c.policy.wildcard {
		host = c.transport.hash(0, c.host)
	}
	narrow := 0
	for i := range c.charges {
		if c.charges[i].rule.narrowness > 0 {
			c.lane = i
			narrow++
		}
	}
	coversAll := narrow < rules && len(c.policy.plans) <= 1 && !c.policy.wildcard
	switch {
	case rules == 0:
		who := cmp.Or(c.options.tenant, c.credential())
		c.lane = rules
		c.add(c.dest.lanes, c.transport.hash(host, who), 1)
	case narrow == 0 && !c.policy.wildcard:
		c.lane = rules
		c.add(c.dest.lanes, pl.id, 1)
	case narrow != 1 || c.policy.wildcard:
		c.lane = rules
		c.add(c.dest.lanes, mix(host, c.fingerprint()), 1)
	}
	if !coversAll {
		c.add(c.dest.whole, host, 1)
	}
}

// refusal returns the error for a call that is not sent. r may be nil.
func (c *call) refusal(reason error, r *rule, retryAt instant) *Error {
	err := &Error{Err: reason, Host: c.host, Sent: c.attempts > 0 || c.Request.Response != nil}
	if r != nil {
		err.Rule = r.Name
	}
	if retryAt != 0 {
		err.RetryAt = timeOf(retryAt)
	}
	return err
}
