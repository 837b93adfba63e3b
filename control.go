package throttle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/throttle/throttle/internal/engine"
)

// Pause holds calls for the time d, which replaces that of an earlier Pause of the
// same calls, and is a year at most. Which calls depends on how much of b is given:
//
//   - Host alone: every call to it. It needs no Destination, and may be a
//     wildcard or one host under a wildcard.
//   - Host and Rule: the calls that the rule matches, whatever their keys and plan.
//   - Key too: the calls that draw on that one budget. The value for a [Host] key
//     may be left out.
//
// They wait as for a spent budget, or are refused with [ErrWaitTooLong] if they cannot
// wait so long. Calls in flight go on, and so do those that an Exempt rule matches.
// Only time and [Transport.Resume] end the pause.
//
// With a Store, no process sends such a call once Pause has returned, not even one
// that starts later. If it fails with [ErrStoreDown], or ctx ends while it waits, the
// pause holds in this process, and reaches the others when the store answers.
func (t *Transport) Pause(ctx context.Context, b Budget, d time.Duration) error {
	dest, target, err := t.target(b)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	if d <= 0 {
		return fmt.Errorf("throttle: cannot pause for %v: want a time above zero", d)
	}
	return exported(dest.Pause(ctx, target, d))
}

// Resume ends every pause within b, which it reads as [Transport.Pause] does: those
// of Pause, those that the provider stated, and those that were guessed from its
// throttles. A wider pause stays, as does what was spent.
//
// With a Store, the other processes resume within about a second. Its errors are Pause's.
func (t *Transport) Resume(ctx context.Context, b Budget) error {
	dest, target, err := t.target(b)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	return exported(dest.Resume(ctx, target))
}

func (t *Transport) target(b Budget) (d *destination, target engine.Target, err error) {
	d, host, err := t.anyDestination(b.Host)
	if err != nil {
		return nil, target, err
	}
	if target.Host = d.oneHost(host); fold(b.Rule) == "" && len(b.Key) == 0 {
		return d, target, nil
	}
	r, err := d.findRule(host, b)
	if err != nil {
		return nil, target, err
	}
	if target.Rule = &r.budgets; len(b.Key) == 0 {
		return d, target, nil
	}
	if i := slices.IndexFunc(r.Per, func(k Key) bool { return k.kind == hostKey }); i >= 0 && len(b.Key) == len(r.Per)-1 {
		b.Key = slices.Insert(slices.Clone(b.Key), i, host)
	}
	found, err := t.find(b)
	if target.Key, target.Label = found.key, found.label; found.host != "" {
		target.Host = d.oneHost(found.host)
	}
	return d, target, err
}

// oneHost returns host if it is one of several that d stands for, and otherwise "".
func (d *destination) oneHost(host string) string {
	if !d.policy.Load().Wildcard || host == d.Host() {
		return ""
	}
	return host
}
