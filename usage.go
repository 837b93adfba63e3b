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
	"github.com/throttle/throttle/store"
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
	u := r.usage(id, r.dest.lock())
	r.dest.unlock()
	if r.dest.link != nil && u.Limit.Shape() != 0 {
		return r.dest.link.sharedUsage(ctx, r.key(id), u.Limit)
	}
	return u, nil
}

func (t *table) usage(id uint64, now instant) Usage {
	if t.find(id) == nil {
		limit := *t.limitOf(id, nil, now)
		return Usage{Limit: limit, Left: limit.Size()}
	}
	m := &t.open(id, now).meter
	u := Usage{Limit: *m.Limit(), Spent: m.Spent(now)}
	u.Left = max(0, u.Limit.Size()-u.Spent)
	if u.Spent > 0 && u.Limit.Period() > 0 {
		u.NextRefill = timeOf(m.Earliest(now, u.Left+1))
	}
	return u
}

// find returns the rule and the key's hash that b names.
func (t *Transport) find(b Budget) (r *rule, id uint64, err error) {
	d, err := t.destination(b.Host)
	if err != nil {
		return nil, 0, err
	}
	p := d.policy.Load()
	pl := p.plan(fold(b.Plan))
	if pl == nil {
		return nil, 0, &Error{Err: p.unknownPlan(b.Plan), Host: d.host}
	}
	i := slices.IndexFunc(pl.rules, func(r *rule) bool {
		return r.limits() && (r.Name == fold(b.Rule) || b.Rule == "" && len(pl.rules) == 1)
	})
	if i < 0 {
		return nil, 0, fmt.Errorf("throttle: destination %q has no rule %q with a limit", d.host, b.Rule)
	}
	if r = pl.rules[i]; len(b.Key) != len(r.Per) {
		return nil, 0, fmt.Errorf("throttle: rule %q is per %q, so it needs %d key values, not %d", r.Name, r.Per, len(r.Per), len(b.Key))
	}
	for _, value := range b.Key {
		id = t.hash(id, value)
	}
	return r, id, nil
}

// ReadyAt returns the earliest that req could go if it were sent now, behind the
// calls that wait in its lane. It charges nothing. This is a lower bound: it
// leaves out calls in flight and other lanes. A request that could never
// go gets the [*Error] that RoundTrip would return.
//
// If a rule looks at the body, req needs GetBody: its Body is left unread.
func (t *Transport) ReadyAt(req *http.Request) (time.Time, error) {
	c := &call{transport: t, Call: Call{Request: req, options: optionsOf(req.Context())}}
	if hasBody(req.Body) && (req.GetBody == nil || !c.rewind()) {
		c.unsent = io.NopCloser(http.NoBody)
	}
	defer c.closeBody()
	if err := c.route(); err != nil {
		return time.Time{}, err
	}
	if c.spool != nil && req.GetBody == nil {
		return time.Time{}, errors.New("throttle: a rule looks at the body, so ReadyAt needs a request with GetBody")
	}
	at, draws, err := c.foresee()
	if err != nil {
		return time.Time{}, err
	}
	if draws != nil {
		if r, err := c.dest.link.look(req.Context(), draws...); err == nil {
			at = max(at, instant(time.Now().Add(r.Wait).UnixNano()))
		} else if !errors.Is(err, ErrStoreDown) {
			return time.Time{}, err
		}
	}
	return timeOf(at), nil
}

// foresee returns when a routed call could go, and what to ask a Store about it.
func (c *call) foresee() (at instant, draws []store.Draw, err error) {
	now := c.dest.lock()
	defer c.dest.unlock()
	if c.exempt {
		return now, nil, nil
	}
	c.open(now)
	defer c.close()
	if err := c.tooCostly(now); err != nil {
		return 0, nil, err
	}
	if c.dest.link != nil {
		for i := range c.charges {
			c.charges[i].claimed = c.charges[i].stored(now) != nil
		}
		draws = c.appendDraws(nil, now)
	}
	at, _ = c.earliest(c.newWaiter(now), now)
	return at, draws, nil
}
