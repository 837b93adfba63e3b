package storetest_test

import (
	"testing"
	"time"

	"github.com/throttle/throttle/store"
	"github.com/throttle/throttle/store/storetest"
)

func ExampleRun() {
	// Your own constructor. The Example of package ledger shows a whole store.
	var newStore func(now func() time.Time) store.Store

	// In a test file, this is func TestConformance(t *testing.T).
	_ = func(t *testing.T) {
		storetest.Run(t, func(_ *testing.T, now func() time.Time) store.Store { return newStore(now) })
	}
}
