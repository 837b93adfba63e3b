package throttle

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/engine"
	"github.com/throttle/throttle/internal/hostname"
	"github.com/throttle/throttle/internal/keyhash"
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
	// Left is what calls can still take: nothing during a pause, and no more than
	// the provider last reported.
	Left int64
	// NextRefill is when Left next grows. It is zero if nothing is spent, or if
	// that depends on calls ending.
	NextRefill time.Time
	// Hold is the pause or quota that has lowered Left, if any.
	Hold Hold
}

// Usage returns the state of b. With a Store it covers all the processes, or
// fails with [ErrStoreDown] or budget.ErrStoreSetup.
func (t *Transport) Usage(ctx context.Context, b Budget) (Usage, error) {
	found, err := t.find(b)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return Usage{}, err
	}
	u, err := found.rule.Budget(found.host, found.key, found.label).Usage(ctx)
	return exportUsage(u), exported(err)
}

func exportUsage(u engine.Usage) Usage {
	return Usage{u.Limit, u.Spent, u.Left, u.NextRefill, Hold(u.Hold)}
}

// A foundBudget is a [Budget] in the engine's terms.
type foundBudget struct {
	rule       *engine.Rule
	key, label uint64
	host       string // if the rule is per host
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
		found.key, found.label = t.hash(found.key, value), keyhash.Stable(found.label, value)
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
		if r.Name == fold(b.Rule) || b.Rule == "" && len(pl.rules) == 1 {
			return r, nil
		}
		names = append(names, r.Name)
	}
	return nil, fmt.Errorf("throttle: destination %q has no rule %q with a limit; it has %q", d.Host(), b.Rule, names)
}

// ReadyAt returns the earliest that req could go if it were sent now, behind the
// calls that wait in its lane. It charges nothing. It leaves out calls in flight and
// other lanes, so the wait may be longer. It allows for pauses and for the quotas that
// the provider reports, although one call may be let through early to test those.
// A request that could never go gets the [*Error] that RoundTrip would return.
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
