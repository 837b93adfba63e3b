package engine

import (
	"context"
	"errors"
)

var errNothingToCharge = errors.New("only a limit with a period can be charged")

// Charge records units of the rule's budget for key that no call has spent, and
// waits for a store to have them. Its error is the context's, or a [*Refusal].
func (r *Rule) Charge(ctx context.Context, host string, key uint64, units int64) error {
	d := r.dest
	now := d.lock()
	if reason := r.charge(host, key, units, now); reason != nil {
		d.unlock()
		return &Refusal{Reason: reason, Host: d.host, Rule: r.Name}
	}
	if d.link == nil {
		d.unlock()
		return nil
	}
	_, err := d.askStore(ctx)
	return err
}

func (r *Rule) charge(host string, key uint64, units int64, now Instant) error {
	d := r.dest
	if d.closed {
		return ErrClosed
	}
	ch := charge{rule: r, id: key, gate: r.openFor(host, key, now)}
	if ch.gate.meter.Limit().Period() == 0 {
		return errNothingToCharge
	}
	if ch.gate.meter.Adjust(now, now, units); d.link != nil {
		d.link.Charge(ch.sharedBudget(), units, now)
	}
	if ch.gate.users > ch.gate.traffic.Flying {
		d.reviewWaiters(now)
	}
	return nil
}
