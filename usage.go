package throttle

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/engine"
	"github.com/throttle/throttle/internal/hostname"
)

// Budget names one budget.
type Budget struct {
	Host string
	Rule string   // may be empty if the plan has only one
	Plan string   // empty means the destination's
	Key  []string // a value for each of the rule's Per keys
}

// Usage is the state of one budget.
type Usage struct {
	Limit budget.Limit
	Spent int64 // calls in flight included; above the limit's size when in debt
	Left  int64
	// NextRefill is when Left next grows. It is zero if nothing is spent, or if
	// that depends on calls ending.
	NextRefill time.Time
}

// Usage returns the state of b. With a Store it covers all the processes, or
// fails with [ErrStoreDown] or budget.ErrStoreSetup.
func (t *Transport) Usage(ctx context.Context, b Budget) (Usage, error) {
	found, err := t.find(b)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return Usage{}, err
	}
	u, err := found.rule.Usage(ctx, found.host, found.key)
	return Usage(u), exported(err)
}

// A foundBudget is a [Budget] in the engine's terms.
type foundBudget struct {
	rule *engine.Rule
	key  uint64
	host string // if the rule is per host
}

func (t *Transport) find(b Budget) (found foundBudget, err error) {
	d, host, err := t.destination(b.Host)
	if err != nil {
		return found, err
	}
	p := d.policy.Load()
	pl := p.plan(fold(b.Plan), d.HostPlan(host))
	if pl == nil {
		return found, &Error{Err: p.unknownPlan(b.Plan), Host: d.Host()}
	}
	i := slices.IndexFunc(pl.rules, func(r *rule) bool {
		return r.limits() && (r.Name == fold(b.Rule) || b.Rule == "" && len(pl.rules) == 1)
	})
	if i < 0 {
		return found, fmt.Errorf("throttle: destination %q has no rule %q with a limit", d.Host(), b.Rule)
	}
	r := pl.rules[i]
	if len(b.Key) != len(r.Per) {
		return found, fmt.Errorf("throttle: rule %q is per %q, so it needs %d key values, not %d", r.Name, r.Per, len(r.Per), len(b.Key))
	}
	found.rule = &r.budgets
	for i, value := range b.Key {
		switch r.Per[i].kind {
		case hostKey:
			other, name, err := t.anyDestination(value)
			if err != nil || other != d || strings.Contains(name, "*") {
				return found, fmt.Errorf("throttle: rule %q is per host, and %q is not a host of %q", r.Name, hostname.Shown(value), d.Host())
			}
			found.host, value = name, name
		case methodKey:
			value = strings.ToUpper(strings.TrimSpace(value))
		}
		found.key = t.hash(found.key, value)
	}
	return found, nil
}

// ReadyAt returns the earliest that req could go if it were sent now, behind the
// calls that wait in its lane. It charges nothing. This is a lower bound: it
// leaves out calls in flight and other lanes. A request that could never
// go gets the [*Error] that RoundTrip would return.
//
// If a rule looks at the body, req needs GetBody: its Body is left unread.
func (t *Transport) ReadyAt(req *http.Request) (time.Time, error) {
	if req.URL == nil {
		return time.Time{}, errNoURL
	}
	var c call
	if c.begin(t, req); hasBody(req.Body) && (req.GetBody == nil || !c.rewind()) {
		c.unsent = io.NopCloser(http.NoBody)
	}
	defer c.closeBody()
	switch refusal := c.route(); {
	case refusal != nil:
		return time.Time{}, exported(refusal)
	case c.spool != nil && req.GetBody == nil:
		return time.Time{}, errors.New("throttle: a rule looks at the body, so ReadyAt needs a request with GetBody")
	case c.exempt:
		return time.Now(), nil
	}
	at, err := c.engine.Foresee()
	return at, exported(err)
}
