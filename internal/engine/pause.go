package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/throttle/throttle/internal/control"
	"github.com/throttle/throttle/internal/link"
)

// An operator's pauses are kept apart from the gates, so that they hold for keys
// not yet seen, and nothing that is learned or forgotten touches them.

const byOperator = "by an operator"

var (
	errPausedByOperator = fmt.Errorf("%w: paused %s", ErrWaitTooLong, byOperator)
	errTooManyPauses    = fmt.Errorf("it has %d pauses already; pause a rule in place of its keys", control.MaxPauses)
)

// Target is what Pause and Resume act on. An empty field stands for any.
type Target struct {
	Host       string // one under a wildcard
	Rule       *Rule
	Key, Label uint64
}

func (t Target) scope() control.Scope {
	s := control.Scope{Host: t.Host, Key: t.Label}
	if t.Rule != nil {
		s.Rule = t.Rule.lastingName
	}
	return s
}

// Pause holds the target's calls for so long, and waits for a store to know. Its
// error is the context's, or a [*Refusal].
func (d *Destination) Pause(ctx context.Context, t Target, length time.Duration) error {
	return d.command(ctx, t, func(now Instant) error {
		c := control.Command{Scope: t.scope(), Until: now + min(length, control.Longest)}
		pauses := d.operatorPauses.After(now, c)
		if len(pauses) > max(control.MaxPauses, len(d.operatorPauses)) && c.Key != 0 {
			return errTooManyPauses
		}
		if d.link != nil {
			d.link.Command(c)
		}
		d.applyPauses(pauses, nil, now)
		return nil
	})
}

// Resume ends every pause within the target, whoever began it, and waits for a
// store to know. Its errors are Pause's.
func (d *Destination) Resume(ctx context.Context, t Target) error {
	return d.command(ctx, t, func(now Instant) error {
		c := control.Command{Scope: t.scope()}
		if d.link != nil {
			d.link.Command(c)
			d.liftInStore(t, now)
		}
		d.applyPauses(d.operatorPauses.After(now, c), []control.Scope{c.Scope}, now)
		return nil
	})
}

// liftInStore ends the provider's pauses there, even those never seen here.
func (d *Destination) liftInStore(t Target, now Instant) {
	switch {
	case t.Rule == nil:
		d.link.Lift(t.Host, nil, now)
	case t.Key == 0:
		d.link.Lift(t.Host, &t.Rule.inStore, now)
	default:
		d.link.Unpause(t.Rule.key(t.Key), now)
	}
}

// command runs change under the lock, and waits for a store to have the result.
func (d *Destination) command(ctx context.Context, t Target, change func(now Instant) error) error {
	now := d.lock()
	if d.link != nil && t.Rule != nil && len(d.policy.Unnamed) > 0 && !d.closed {
		// The store decides what an unnamed rule is called, so ask it first.
		_, _ = d.askStore(ctx)
		now = d.lock()
	}
	reason := ErrClosed
	if !d.closed {
		reason = change(now)
	}
	if reason == nil && d.link != nil {
		_, err := d.askStore(ctx)
		return err
	}
	if d.unlock(); reason != nil {
		return &Refusal{Reason: reason, Host: d.host}
	}
	return nil
}

// Commanded is part of link.Owner.
func (o linkOwner) Commanded(pauses control.Pauses, resumed []control.Scope, now Instant) {
	o.d.applyPauses(pauses, resumed, now)
}

// applyPauses puts the operator's pauses in force, and ends the provider's in the resumed scopes.
func (d *Destination) applyPauses(pauses control.Pauses, resumed []control.Scope, now Instant) {
	changed := len(resumed) > 0 || len(pauses) != len(d.operatorPauses)
	for _, s := range resumed {
		d.announce(s, Event{Kind: EventResume})
		d.endPauses(s, now)
	}
	for s, until := range pauses {
		// An end that has been through the store has moved by the network's delay.
		if changed = changed || until != d.operatorPauses[s]; (until - d.operatorPauses[s]).Abs() > link.Heartbeat {
			d.announce(s, Event{Kind: EventPause, Wait: until - now})
		}
	}
	if d.operatorPauses, d.operatorPausesEnd = pauses, pauses.LastEnd(); !changed {
		return
	}
	if d.link != nil {
		d.link.Withdraw(func(c link.Claimant) bool { return c.(*waiter).call.isPaused(now) }, now)
	}
	d.reviewWaiters(now)
}

func (d *Destination) announce(s control.Scope, e Event) {
	h := d.holdOn(s)
	e.Host, e.Rule, e.Key, e.Detail = h.Host, h.Rule, h.Key, byOperator
	d.events.emit(e)
}

// endPauses lets the calls in a scope go, whether the pause was stated or guessed.
func (d *Destination) endPauses(s control.Scope, now Instant) {
	for _, t := range d.tables {
		for id, g := range t.all() {
			if g.learned == nil || !g.stopped(now) || !s.Includes(t.scopeOf(g)) && !slices.ContainsFunc(g.learned.drawsOn, s.Includes) {
				continue
			}
			if d.link != nil && d.link.Paused(t.key(id), now) {
				d.link.Unpause(t.key(id), now)
			}
			g.learned = nil
			d.queue.Wake(&t.open(id, now).Gate, now)
		}
	}
	for _, w := range d.waiters() {
		c := w.call
		if slices.ContainsFunc(c.charges, func(ch charge) bool { return s.Includes(c.scopeOf(&ch)) }) {
			c.restUntil, c.statedUntil = 0, 0
		}
	}
	d.endRests(never) // those that still have a wait of their own step aside again
}

// stopped reports whether g is paused, or the provider has said that nothing is left.
func (g *gate) stopped(now Instant) bool {
	for _, q := range g.learned.Snapshot(now).Quotas {
		if q.Left == 0 {
			return true
		}
	}
	return g.learned.WasThrottled(now)
}

// scopeOf returns the calls that pass through g.
func (t *table) scopeOf(g *gate) control.Scope {
	s := control.Scope{Rule: t.lastingName, Key: g.label}
	if host := g.host(); host != severalHosts {
		s.Host = host
	}
	return s
}

// scopeOf returns the calls to the attempt's host that draw on the charge's budget.
func (a *attempt) scopeOf(ch *charge) control.Scope {
	s := control.Scope{Rule: ch.rule.lastingName, Key: ch.gate.label}
	if a.policy.Wildcard {
		s.Host = a.host
	}
	return s
}

// operatorPause returns the operator's longest pause among those that include s.
// Each field of s is looked up as it is, and as "any".
func (d *Destination) operatorPause(s control.Scope) (longest control.Command) {
	for _, host := range [...]string{s.Host, ""} {
		for _, wider := range [...]control.Scope{{Host: host}, {Host: host, Rule: s.Rule}, {Host: host, Rule: s.Rule, Key: s.Key}} {
			if until := d.operatorPauses[wider]; until > longest.Until {
				longest = control.Command{Scope: wider, Until: until}
			}
		}
	}
	return longest
}

// pausedAt returns until when an operator's pause holds the call at its ith gate. A
// pause for one host holds it at its lane, since other hosts may share the rule's gate.
func (c *Call) pausedAt(i int) (until Instant) {
	d := c.dest
	if i != c.lane {
		if s := c.scopeOf(&c.charges[i]); s.Rule != "" {
			until = max(d.operatorPauses[control.Scope{Rule: s.Rule}], d.operatorPauses[control.Scope{Rule: s.Rule, Key: s.Key}])
		}
		return until
	}
	for j := range c.charges {
		s := c.scopeOf(&c.charges[j])
		if j == i {
			until = max(until, d.operatorPause(s).Until)
		} else if s.Host != "" {
			until = max(until, d.operatorPauses[control.Scope{Host: s.Host, Rule: s.Rule}], d.operatorPauses[s])
		}
	}
	return until
}

// isPaused reports whether an operator's pause holds the call. Its gates may be closed.
func (c *Call) isPaused(now Instant) bool {
	if now >= c.dest.operatorPausesEnd || slices.ContainsFunc(c.charges, func(ch charge) bool { return ch.gate == nil }) {
		return false
	}
	for i := range c.charges {
		if c.pausedAt(i) > now {
			return true
		}
	}
	return false
}

// mentionPause rewords a refusal that is due to an operator's pause.
func (c *Call) mentionPause(reason error) error {
	if errors.Is(reason, ErrWaitTooLong) && c.isPaused(c.dest.now) {
		return errPausedByOperator
	}
	return reason
}
