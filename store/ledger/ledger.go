// Package ledger makes a shared store out of any database that has transactions.
//
// The ledger does all of the accounting. The database only keeps bytes under
// keys, which takes one method: see [Backend]. Package sqlitestore is built this
// way, and package storetest tests the result.
package ledger

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/throttle/throttle/store"
)

// Backend is a database that a ledger keeps its records in.
type Backend interface {
	// Transact reads the value of each key, calls change, and writes the records
	// that change returns, all as one transaction. If change fails, Transact
	// writes nothing and returns that error. After a conflict it may start
	// again, and call change again. It must be safe for concurrent use.
	//
	// Keys are distinct, and at most 40 ASCII characters. Transactions that have
	// any key in common have the same first key, and each of them writes it, so
	// a lock or a version check on that key alone keeps them apart.
	//
	// An error starts an outage, unless it wraps [budget.ErrStoreSetup].
	Transact(ctx context.Context, keys []string, change Change) error
}

// Change works out what a transaction writes. It gets the time, read after any
// lock was taken, and a value for each key: nil if there is none. It does not
// keep or modify the values. Use the database's clock if it has one; otherwise
// the hosts' clocks must agree to well within a minute.
type Change func(now time.Time, values [][]byte) ([]Record, error)

// Record is a value to write, under one of the transaction's keys.
type Record struct {
	Key   string
	Value []byte
	// Expires is when the record is of no more use. The Backend should delete it
	// some time after that, and may go on returning it until then.
	Expires time.Time
	// Expendable says that nothing would be overspent if a crash undid this write.
	// A transaction that has only such records need not wait for the disk.
	Expendable bool
}

// Store is a [store.Store] on a [Backend]. It is safe for concurrent use.
type Store struct {
	backend Backend

	mu       sync.Mutex
	readings map[uint64]reading // the latest that this Store took, by scope
}

// New returns a Store that keeps its records in backend.
func New(backend Backend) *Store {
	return &Store{backend: backend, readings: map[uint64]reading{}}
}

// Exchange implements [store.Store], in one transaction.
func (s *Store) Exchange(ctx context.Context, batch *store.Batch) (store.Answer, error) {
	if len(batch.Notes) > 0 {
		return s.swapNotes(ctx, batch)
	}
	keys := keysOf(batch)
	var answer store.Answer
	err := s.transact(ctx, keys.names, func(now time.Time, values [][]byte) ([]Record, error) {
		x := exchange{batch: batch, keys: keys, values: values}
		var err error
		answer, err = x.run(now, s.lastReading(batch.Scope))
		if x.now != 0 { // a repeated batch reads no clock
			s.noteReading(batch.Scope, x.dest.reading)
		}
		if err == nil && expendable(batch, &answer) {
			for i := range x.writes {
				x.writes[i].Expendable = true
			}
		}
		return x.writes, err
	})
	if err != nil {
		return store.Answer{}, err
	}
	return answer, nil
}

// expendable reports whether nothing would be overspent if a crash undid the batch: it has
// only changed the line or the count of replicas, or made charges end sooner.
func expendable(b *store.Batch, a *store.Answer) bool {
	if b.Epoch == 0 || len(b.Rules) > 0 || !a.Applied(b) {
		return false
	}
	for _, u := range b.Updates {
		onlyEndsSooner := u.Op == store.Move && u.To <= u.From && u.Used == u.Units
		if !onlyEndsSooner {
			return false
		}
	}
	for i, r := range a.Results {
		if r.Outcome == store.Granted && !b.Claims[i].Peek {
			return false
		}
	}
	return true
}

func (s *Store) lastReading(scope uint64) reading {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.readings[scope]
}

func (s *Store) noteReading(scope uint64, r reading) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.readings[scope] = r
}

// transact runs a transaction, and checks what the backend gives it.
func (s *Store) transact(ctx context.Context, names []string, change Change) error {
	return s.backend.Transact(ctx, names, func(now time.Time, values [][]byte) ([]Record, error) {
		if len(values) != len(names) {
			return nil, setupError(fmt.Errorf("the backend gave %d values for %d keys", len(values), len(names)))
		}
		return change(now, values)
	})
}
