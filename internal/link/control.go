package link

import (
	"context"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/link/control"
	"github.com/throttle/throttle/store"
)

// syncTrips is how many timeouts an exchange gains for reading and writing the
// operator's pauses.
const syncTrips = 4

// commands is what a link knows of the operator's pauses.
type commands struct {
	stored control.Copy
	unsent []control.Command
	// The store's answer when they were read. Any change to them changes its Lifts.
	readEpoch store.Stamp
	readLifts int64
}

// Command has the next exchange pass an operator's command on to every replica.
func (l *Link) Command(c control.Command) { l.commands.unsent = append(l.commands.unsent, c) }

// Withdraw sends the chosen calls, which wait for the store, back to their places.
func (l *Link) Withdraw(chosen func(Claimant) bool, now budget.Instant) {
	l.withdraw(func(c *claim) bool { return chosen(c.claimant) }, Setback{}, now)
}

// commandsDue reports whether the operator's pauses must be read or written.
func (l *Link) commandsDue(a *store.Answer, now instant) bool {
	c := &l.commands
	if c.readEpoch == 0 {
		c.stored.LastResume = a.Stamp // any before it concerned other replicas
	}
	if a.Epoch != c.readEpoch || now-l.answeredAt > heartbeatLife { // the count may have begun anew
		c.readEpoch, c.readLifts = a.Epoch, 0
		if now < c.stored.LastEnd {
			c.readLifts = -1
		}
	}
	return len(c.unsent) > 0 || a.Lifts != c.readLifts || c.stored.Due(now)
}

// syncCommands reads and writes the operator's pauses, before any call that x has
// been granted goes. It gives up the lock meanwhile, and returns the time.
func (l *Link) syncCommands(x *exchange, a *store.Answer, now instant) (instant, error) {
	c := &l.commands
	known, sending := c.stored, c.unsent
	x.timeout += syncTrips * l.config.Timeout
	ctx, cancel := context.WithTimeout(context.Background(), x.timeout)
	defer cancel()
	l.owner.Unlock()
	shared := control.Store{Store: l.config.Store, Scope: l.scope, Stamp: a.Stamp, Now: now}
	stored, news, err := shared.Sync(ctx, known, sending)
	now = l.owner.Lock()
	if err != nil || l.current != x {
		return now, err
	}
	l.owner.Commanded(news, c.unsent, now)
	c.stored, c.readLifts = stored, a.Lifts
	c.unsent = c.unsent[len(sending):]
	return now, nil
}
