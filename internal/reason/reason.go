// Package reason names the reasons for a refusal, so that metrics, spans and the
// proxy's answers all use the same words.
package reason

import (
	"errors"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/engine"
)

var names = map[error]string{
	engine.ErrQueueFull:   "queue_full",
	engine.ErrWaitTooLong: "wait_too_long",
	engine.ErrCostTooHigh: "cost_too_high",
	engine.ErrNotInPlan:   "not_in_plan",
	engine.ErrUnknownPlan: "unknown_plan",
	engine.ErrStoreDown:   "store_down",
	engine.ErrClosed:      "closed",
	engine.ErrThrottled:   "throttled",
	budget.ErrStoreSetup:  "store_setup",
}

// Of returns the name of the reason that err wraps, or "".
func Of(err error) string {
	for known, name := range names {
		if errors.Is(err, known) {
			return name
		}
	}
	return ""
}
