package ledger

import (
	"fmt"
	"time"

	"github.com/throttle/throttle/store"
)

func (x *exchange) update(u *store.Update) error {
	if u.Op == store.Lift {
		x.lift(u.Group)
		return nil
	}
	b := x.open(u.Key, u.Limit)
	b.changed = true
	switch u.Op {
	case store.Move:
		if u.Limit == nil {
			return setupError(fmt.Errorf("a Move of the budget %x has no limit", u.Key))
		}
		start := x.now
		if u.Stamp > 0 {
			start = instant(u.Stamp) * time.Microsecond
		}
		b.account.Move(end(start, u.Limit, u.From), end(start, u.Limit, u.To), u.Units, u.Used)
	case store.Holding:
		holder := b.holders.join(x.batch.Replica)
		holder.units, holder.expires = u.Used, x.after(u.To)
		if u.Used == 0 {
			holder.expires = 0
		}
	case store.Pause:
		if u.To > 0 {
			x.pause(b, u)
		} else {
			x.unpause(b)
		}
	case store.Reset:
		b.account.ResetsAt(x.after(u.To))
	default:
		return setupError(fmt.Errorf("the update %d is unknown", u.Op))
	}
	return nil
}
