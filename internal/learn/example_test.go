package learn_test

import (
	"fmt"
	"time"

	"github.com/throttle/throttle/internal/learn"
)

type oneRequest struct{}

func (oneRequest) Cost(string) int64 { return 1 }

// The package's rules are tested through the Transport, in the root package.
func Example() {
	var state learn.State
	now := time.Hour
	spent := learn.Quota{Limit: 60, Remaining: 0, Reset: 30 * time.Second}
	state.Report(now, learn.Report{Quota: spent, SentAt: now})
	fmt.Println(state.ReadyAt(now, oneRequest{}) - now)
	// Output: 30s
}
