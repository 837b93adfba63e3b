package mixed

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/store/ledger"
)

// storeSkew is how far the store's clock is ahead, which must not matter.
const storeSkew = 1234 * time.Hour

// One to five processes share a store, which may fail for a while.
var _ = newFeature("store", 0.4, func(w *world, d dice) {
	w.shared = true
	w.processCount = d.count(1, 5)
	db := &database{world: w, latency: d.between(50*time.Microsecond, transit/4), records: map[string]ledger.Record{}}
	store, policy := ledger.New(db), pick(d, throttle.KeepToShare, throttle.Refuse, throttle.LetThrough)
	w.onConfig(func(cfg *throttle.Config) {
		cfg.Store = store
		cfg.Outage.Policy = policy
	})
	if !d.oneIn(3) {
		return
	}

	db.outage.from = d.between(0, busyTime)
	db.outage.to = db.outage.from + d.between(100*time.Millisecond, 10*time.Second)
	db.failure = pick(d, refusesConnections, hangs, losesReplies, losesState)
	w.at(db.outage.from, d, func(dice) { w.note("the store %s until %v, under the policy %d", db.failure, db.outage.to, policy) })

	// What was overspent or counted twice has to come back.
	felt := span{db.outage.from, db.outage.to + w.settlingTime()}
	w.storeDown = append(w.storeDown, felt)
	w.excuse(felt, idleWait) // a process has only its share
	if db.failure == losesState {
		w.storeForgets = db.outage
		w.excuse(span{felt.from, felt.to + busyTime}, overCap)
	}
	if w.processCount > 1 {
		w.excuse(felt, sentWhilePaused, tooManyInFlight) // pauses do not travel, and leases lapse
	}
	// The user has chosen to go on without the others, or they have yet to say again what they spent.
	blind := policy != throttle.Refuse || db.failure == losesState
	if w.processCount > 1 && blind {
		w.excuse(felt, overLimit, overTimedLimit)
	}
})

var _ = newReason(throttle.ErrStoreDown, "store_down", (*record).storeWasDown)

func (r *record) storeWasDown(w wait) bool {
	return slices.ContainsFunc(r.storeDown, w.overlaps)
}

type storeFailure string

const (
	refusesConnections storeFailure = "refuses connections"
	hangs              storeFailure = "hangs"
	losesReplies       storeFailure = "loses its replies"
	losesState         storeFailure = "is down, and comes back empty,"
)

var errRefused = errors.New("connection refused")

// A database is a ledger's backend in memory.
type database struct {
	world   *world
	latency time.Duration // each way
	outage  span
	failure storeFailure

	mu      sync.Mutex
	records map[string]ledger.Record
}

func (db *database) Transact(ctx context.Context, keys []string, change ledger.Change) error {
	if !db.outage.has(db.world.now()) {
		return db.apply(keys, change)
	}
	switch db.failure {
	case refusesConnections:
		return errRefused
	case losesState:
		db.mu.Lock()
		defer db.mu.Unlock()
		clear(db.records)
		return errRefused
	case losesReplies:
		_ = db.apply(keys, change) // nobody hears how it went
	}
	<-ctx.Done()
	return ctx.Err()
}

func (db *database) apply(keys []string, change ledger.Change) error {
	time.Sleep(db.latency)
	defer time.Sleep(db.latency)
	db.mu.Lock()
	defer db.mu.Unlock()

	now := time.Now().Add(storeSkew)
	values := make([][]byte, len(keys))
	for i, key := range keys {
		if r := db.records[key]; r.Expires.After(now) {
			values[i] = r.Value
		}
	}
	records, err := change(now, values)
	if err != nil {
		return err
	}
	for _, r := range records {
		if _, known := db.records[r.Key]; !known {
			db.world.show(r.Key + string(r.Value))
		}
		db.records[r.Key] = r
	}
	return nil
}
