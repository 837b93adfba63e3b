package ledger_test

import (
	"testing"
	"time"

	"github.com/throttle/throttle/store"
	"github.com/throttle/throttle/store/ledger"
	"github.com/throttle/throttle/store/storetest"
)

func TestConformance(t *testing.T) {
	storetest.Run(t, func(_ *testing.T, now func() time.Time) store.Store {
		return ledger.New(&memory{now: now, records: map[string]ledger.Record{}})
	})
}
