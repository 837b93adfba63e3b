package throttle

import (
	"context"
	"errors"
	"fmt"

	"github.com/throttle/throttle/budget"
)

// Charge records units of b that were spent elsewhere, or before this program
// existed. They count as spent now, as debt if there are not so many left.
//
// With a Store, Charge returns once the store has the units. If it fails with
// [ErrStoreDown], or ctx ends while it waits, the units count all the same, and are
// written when the store answers: do not charge them again.
func (t *Transport) Charge(ctx context.Context, b Budget, units int64) error {
	found, err := t.find(b)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	if units < 0 || units > budget.MaxUnits {
		return fmt.Errorf("throttle: cannot charge %d units: want 0 to %d", units, int64(budget.MaxUnits))
	}
	found.rule.Label(found.key, found.label)
	return exported(found.rule.Charge(ctx, found.host, found.key, units))
}
