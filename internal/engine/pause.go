package engine

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/throttle/throttle/internal/link"
	"github.com/throttle/throttle/internal/link/control"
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
		if !d.operatorPauses.Admits(c.Scope, now) {
			return errTooManyPauses
		}
		d.order(c, now)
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
		d.obey(c, now)
		d.pausesChanged(c.Scope, now)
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
	mayBeUnnamed := t.Rule != nil && len(d.policy.Unnamed) > 0
	if d.link != nil && mayBeUnnamed && !d.closed {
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
	d.unlock()
	if reason != nil {
		return &Refusal{Reason: reason, Host: d.host}
	}
	return nil
}

// Commanded is part of link.Owner.
func (o linkOwner) Commanded(news control.News, own []control.Command, now Instant) {
	d := o.d
	if news.All == nil && len(news.Heard) == 0 {
		return
	}
	for _, c := range news.Heard {
		d.obey(c, now)
	}
	d.operatorPauses.Apply(now, own...)
	if news.All != nil {
		news.All.Apply(now, own...)
		for s, until := range news.All.All() {
			d.announcePause(s, until, now)
		}
		d.operatorPauses = *news.All
	}
	d.pausesChanged(control.Scope{}, now)
}

// obey carries out an operator's command. A resume also ends the provider's pauses.
func (d *Destination) obey(c control.Command, now Instant) {
	if c.Resumes() {
		d.announce(c.Scope, Event{Kind: EventResume})
		d.endPauses(c.Scope, now)
	} else {
		d.announcePause(c.Scope, c.Until, now)
	}
	d.operatorPauses.Apply(now, c)
}

// pausesChanged has the calls that wait in a scope look at the pauses again.
func (d *Destination) pausesChanged(s control.Scope, now Instant) {
	d.operatorPausesEnd = d.operatorPauses.LastEnd()
	if d.link != nil {
		d.link.Withdraw(func(c link.Claimant) bool { return c.(*waiter).call.isPaused(now) }, now)
	}
	d.review(oldestFirst(d.waitersIn(s)), now)
}

// waitersIn returns the calls that wait in a scope, in no order.
func (d *Destination) waitersIn(s control.Scope) []*waiter {
	return slices.DeleteFunc(d.unsortedWaiters(), func(w *waiter) bool {
		c := w.call
		return !slices.ContainsFunc(c.charges, func(ch charge) bool { return s.Includes(c.scopeOf(&ch)) })
	})
}

// announcePause raises the event for a pause, unless it is in force already.
func (d *Destination) announcePause(s control.Scope, until, now Instant) {
	// An end that has been through the store has moved by the network's delay.
	moved := (until - d.operatorPauses.Until(s)).Abs() > link.Heartbeat
	if moved && until > now {
		d.announce(s, Event{Kind: EventPause, Wait: until - now})
	}
}

func (d *Destination) announce(s control.Scope, e Event) {
	at := d.Place(s)
	e.Host, e.Rule = at.Host, at.Rule
	e.Key, e.Detail = at.Key, byOperator
	d.events.emit(e)
}

// endPauses lets the calls in a scope go, whether the pause was stated or guessed.
func (d *Destination) endPauses(s control.Scope, now Instant) {
	for _, t := range d.tables {
		for id, g := range t.gatesNear(s) {
			if g.learned == nil {
				continue
			}
			within := s.Includes(t.scopeOf(g)) || slices.ContainsFunc(g.learned.drawsOn, s.Includes)
			if !within || !g.stopped(now) {
				continue
			}
			if d.link != nil && d.link.Paused(t.key(id), now) {
				d.link.Unpause(t.key(id), now)
			}
			g.learned = nil
			d.queue.Wake(&t.open(id, now).Gate, now)
		}
	}
	for _, w := range d.waitersIn(s) {
		w.call.restUntil, w.call.statedUntil = 0, 0
	}
	d.endRests(never) // those that still have a wait of their own step aside again
}

// gatesNear yields at least the gates that have calls in a scope. With a store a key's
// label is its id, so the other keys of its rule need no look.
func (t *table) gatesNear(s control.Scope) iter.Seq2[uint64, *gate] {
	if s.Key == 0 || s.Rule != t.lastingName || t.dest.link == nil {
		return t.all()
	}
	return func(yield func(uint64, *gate) bool) {
		if g := t.find(s.Key); g != nil {
			yield(s.Key, g)
		}
	}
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
			if until := d.operatorPauses.Until(wider); until > longest.Until {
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
			until = max(d.operatorPauses.Until(control.Scope{Rule: s.Rule}), d.operatorPauses.Until(control.Scope{Rule: s.Rule, Key: s.Key}))
		}
		return until
	}
	for j := range c.charges {
		s := c.scopeOf(&c.charges[j])
		if j == i {
			until = max(until, d.operatorPause(s).Until)
		} else if s.Host != "" {
			until = max(until, d.operatorPauses.Until(control.Scope{Host: s.Host, Rule: s.Rule}), d.operatorPauses.Until(s))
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
