package throttle

import (
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/engine"
	"github.com/throttle/throttle/internal/wire"
)

// This file says what holds calls back, and for how long.

// Cause is the kind of thing that holds a call.
type Cause string

// The causes.
const (
	// CauseBudget is a rule's budget that has too little left.
	CauseBudget Cause = "budget"
	// CausePause is a pause, from [Transport.Pause] or after throttles.
	CausePause Cause = "pause"
	// CauseQuota is a count in the provider's responses that has too little left.
	CauseQuota Cause = "quota"
	// CausePace is calls being spaced out, or let out a few at a time.
	CausePace Cause = "pace"
	// CauseRetry is one call's own wait before it is sent again.
	CauseRetry Cause = "retry"
	// CauseTurn is other calls that go first.
	CauseTurn Cause = "turn"
	// CauseStore is the Store, which has yet to answer.
	CauseStore Cause = "store"
)

// Source says who set a [Hold].
type Source string

// The sources.
const (
	// Configured is you: a rule, or [Transport.Pause].
	Configured Source = "configured"
	// Stated is the provider, in a response: a Retry-After, for example.
	Stated Source = "stated"
	// Guessed is the Transport, from the throttles that it has seen.
	Guessed Source = "guessed"
)

// Hold is what keeps calls from going. The zero Hold is nothing.
type Hold struct {
	Cause  Cause
	Source Source
	// Host, Rule and Key say where. Rule is empty for a whole host, and for calls that
	// no rule matches. Key is a [KeyHash], or empty for all keys.
	Host, Rule, Key string
	// Also, in [DestinationStatus.Pauses], names further rules, with " and " between them.
	// Only calls that match them too are paused.
	Also string `json:",omitzero"`
	// Until is the earliest that it ends. It is zero if that depends on an answer.
	Until time.Time `json:",omitzero"`
}

func (d *destination) exportHold(h engine.Hold) Hold {
	if !h.Holds() {
		return Hold{}
	}
	at := d.Place(h.At)
	//exhaustruct:enforce
	return Hold{
		Cause: Cause(h.Cause.String()), Source: Source(h.Source.String()),
		Host: at.Host, Rule: at.Rule, Key: at.Key, Also: "", Until: d.Time(h.Until),
	}
}

// WaiterInfo describes a call that waits. It holds no secret.
type WaiterInfo struct {
	Host     string
	Tenant   string // a [KeyHash], or empty
	Priority Priority
	Attempts int       // how often it has been sent
	Since    time.Time // when it began to wait, not counting the time that its attempts took
	Deadline time.Time // when it stops waiting
	Hold     Hold      // of all that hold it, the one that lasts longest
}

// Waiters returns the calls that wait for host, oldest first: at most limit, or all of
// them if limit is not above zero. The host may be a wildcard, or "" for every host.
// Only this process's calls are listed, and none for a host that is not valid.
func (t *Transport) Waiters(host string, limit int) []WaiterInfo {
	if limit <= 0 {
		limit = math.MaxInt
	}
	if strings.TrimSpace(host) != "" {
		d, host, err := t.anyDestination(host)
		if err != nil {
			return nil
		}
		return d.exportWaiters(d.Waiters(d.oneHost(host), nil, limit))
	}
	var all []WaiterInfo
	for _, d := range *t.hosts.Load() {
		all = append(all, d.exportWaiters(d.Waiters("", nil, limit))...)
	}
	slices.SortStableFunc(all, func(a, b WaiterInfo) int { return a.Since.Compare(b.Since) })
	return all[:min(len(all), limit)]
}

func (d *destination) exportWaiters(waiters []engine.Waiter) (infos []WaiterInfo) {
	for _, w := range waiters {
		var tenant string
		if w.Tenant != "" {
			tenant = KeyHash(w.Tenant)
		}
		//exhaustruct:enforce
		info := WaiterInfo{
			Host: w.Host, Tenant: tenant, Priority: Priority(w.Priority), Attempts: w.Attempts,
			Since: w.Since, Deadline: w.Deadline, Hold: d.exportHold(w.Hold),
		}
		infos = append(infos, info)
	}
	return infos
}

// KeyHash returns the hash that stands for a key in events, holds and the status page,
// given a value for each of the rule's Per keys. Given a tenant's name, it returns
// the hash of that tenant. It is the same in every process, with or without a Store.
//
// A token cannot be worked out from its hash, but a short name can be guessed.
func KeyHash(values ...string) string {
	var label uint64
	for _, value := range values {
		label = wire.StableHash(label, value)
	}
	return engine.Shown(label)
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
	// Forecast is zero unless the limit's period is five minutes or more.
	Forecast Forecast
}

// Forecast says where the present rate of spending leads a budget. It is zero until
// spending has gone on for ten seconds, and again once it has stopped. With a Store
// it covers all the processes, from what this one's calls and reads of Usage have seen.
// If the provider's own count runs out sooner, as when other programs spend it, it is of that.
type Forecast struct {
	// Rate is how fast the budget is being used up, in units a second, less what comes back meanwhile.
	Rate float64
	// RunsOut is when nothing will be left at that rate. It is zero if nothing is left now.
	RunsOut time.Time `json:",omitzero"`
	// BeforeRefill says that it does run out then, since it does not refill first.
	BeforeRefill bool
}

// Usage returns the state of b. With a Store it covers all the processes, or
// fails with [ErrStoreDown] or budget.ErrStoreSetup.
func (t *Transport) Usage(ctx context.Context, b Budget) (Usage, error) {
	found, err := t.find(b)
	err = errors.Join(err, ctx.Err())
	if err != nil {
		return Usage{}, err
	}
	u, err := found.rule.Budget(found.host, found.key, found.label).Usage(ctx)
	return found.destination.exportUsage(u), exported(err)
}

func (d *destination) exportUsage(u engine.Usage) Usage {
	//exhaustruct:enforce
	return Usage{
		Limit: u.Limit, Spent: u.Spent, Left: u.Left, NextRefill: u.NextRefill,
		Hold: d.exportHold(u.Hold), Forecast: Forecast(u.Forecast),
	}
}

// ReadyAt returns when req would go if it were sent now, behind the calls that wait
// for its budgets here. It charges nothing. Later calls of other tenants or a higher
// priority may make the wait longer, and refunds shorter. It allows for pauses and for the quotas that
// the provider reports, although one call may be let through early to test those.
// A request that could never go gets the [*Error] that RoundTrip would return.
//
// If a rule looks at the body, req needs GetBody: its Body is left unread.
func (t *Transport) ReadyAt(req *http.Request) (time.Time, error) {
	if req.URL == nil {
		return time.Time{}, errNoURL
	}
	var c call
	c.begin(t, req)
	if !c.body.Rewind(req) {
		c.body.Take(io.NopCloser(http.NoBody)) // to find out whether a rule looks at it
	}
	defer c.body.Close()
	refusal := c.route()
	switch {
	case refusal != nil:
		return time.Time{}, exported(refusal)
	case c.body.Recorded() && req.GetBody == nil:
		return time.Time{}, errors.New("throttle: a rule looks at the body, so ReadyAt needs a request with GetBody")
	case c.exempt:
		return time.Now(), nil
	}
	at, err := c.engine.Foresee()
	return at, exported(err)
}
