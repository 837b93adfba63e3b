package throttle

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/engine"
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
	r, id, err := t.find(b)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return Usage{}, err
	}
	u, err := r.Usage(ctx, id)
	return Usage(u), exported(err)
}

// find returns the rule and the key's hash that b names.
func (t *Transport) find(b Budget) (_ *engine.Rule, id uint64, err error) {
	d, err := t.destination(b.Host)
	if err != nil {
		return nil, 0, err
	}
	p := d.policy.Load()
	pl := p.plan(fold(b.Plan))
	if pl == nil {
		return nil, 0, &Error{Err: p.unknownPlan(b.Plan), Host: d.Host()}
	}
	i := slices.IndexFunc(pl.rules, func(r *rule) bool {
		return r.limits() && (r.Name == fold(b.Rule) || b.Rule == "" && len(pl.rules) == 1)
	})
	if i < 0 {
		return nil, 0, fmt.Errorf("throttle: destination %q has no rule %q with a limit", d.Host(), b.Rule)
	}
	r := pl.rules[i]
	if len(b.Key) != len(r.Per) {
		return nil, 0, fmt.Errorf("throttle: rule %q is per %q, so it needs %d key values, not %d", r.Name, r.Per, len(r.Per), len(b.Key))
	}
	for _, value := range b.Key {
		id = t.hash(id, value)
	}
	return &r.budgets, id, nil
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
