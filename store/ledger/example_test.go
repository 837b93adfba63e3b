package ledger_test

import (
	"context"
	"fmt"
	"log"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/store/ledger"
	"github.com/throttle/throttle/throttletest"
)

// memory is a whole Backend. On a database, the lock is a transaction and the
// map is a table.
type memory struct {
	now     func() time.Time
	mu      sync.Mutex
	records map[string]ledger.Record
}

func (m *memory) Transact(_ context.Context, keys []string, change ledger.Change) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.now()
	maps.DeleteFunc(m.records, func(_ string, r ledger.Record) bool { return r.Expires.Before(now) })

	values := make([][]byte, len(keys))
	for i, key := range keys {
		values[i] = m.records[key].Value
	}
	records, err := change(now, values)
	if err != nil {
		return err
	}
	for _, r := range records {
		m.records[r.Key] = r
	}
	return nil
}

// Two Transports share three calls an hour, through a store of our own.
func Example() {
	cfg := throttle.ForHost("api.example.com", budget.SlidingWindow(3, time.Hour))
	cfg.Store = ledger.New(&memory{now: time.Now, records: map[string]ledger.Record{}})
	cfg.Base = throttletest.Enforcing() // in place of the network

	for _, name := range []string{"first", "second"} {
		transport, err := throttle.New(cfg)
		if err != nil {
			log.Fatal(err)
		}
		for range 2 {
			resp, err := (&http.Client{Transport: transport}).Get("https://api.example.com/")
			if err != nil {
				fmt.Println(name, "is refused")
				continue
			}
			resp.Body.Close()
			fmt.Println(name, resp.Status)
		}
	}
	// Output:
	// first 200 OK
	// first 200 OK
	// second 200 OK
	// second is refused
}
