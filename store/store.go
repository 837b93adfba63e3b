// Package store defines what a shared store must do. A program that only uses
// one, from package sqlitestore or redisstore, does not need it.
//
// A store keeps budgets and pauses for several Transports, here called replicas.
// Each replica sends it a [Batch] at a time for a destination, and gets an [Answer].
//
// To write a store on a database with transactions, use package ledger, which
// implements all of this. Implement [Store] yourself only if the accounting must
// run on the server. Either way, test it with package storetest.
package store

import (
	"context"
	"time"

	"github.com/throttle/throttle/budget"
)

// Store keeps budgets and pauses for several replicas. It only does the
// accounting: the queue, and what happens in an outage, stay with the Transport.
type Store interface {
	// Exchange applies a batch atomically, by the store's own clock. If it gets
	// the same batch twice, it applies it once, and it refuses one that is older
	// than the replica's last. It must be safe for concurrent use. An error
	// starts an outage, unless it wraps [budget.ErrStoreSetup].
	Exchange(context.Context, *Batch) (Answer, error)
}

// OutageDefaulter is a [Store] that chooses its own defaults for
// throttle.Config.Outage. The usual ones suit a server, which is taken to be
// unreachable when it is slow. A local file that is slow is only busy.
type OutageDefaulter interface {
	// OutageDefaults returns whether to refuse calls during an outage, and how
	// long an exchange may take before one begins.
	OutageDefaults() (refuse bool, timeout time.Duration)
}

const (
	// SlotLease is how long a replica keeps its slots without a [Holding] update.
	SlotLease = 6 * time.Second
	// PlaceLease is the longest that a replica keeps its place in line without asking again.
	PlaceLease = 5 * time.Second
)

// Batch is everything that one replica has to tell or ask about one destination.
type Batch struct {
	Scope   uint64 // a hash of the destination; keys are unique only within it
	Replica uint64 // a random number that stands for the sender
	Serial  uint64 // grows with each batch of the replica

	// Epoch is the Epoch of the replica's last Answer, or zero. If the store's
	// differs, it has lost its state: it applies nothing and answers with the new one.
	Epoch Stamp
	// Keep, if not zero, asks for a count of the replicas, with this one among
	// them. The store must remember its epoch for that long.
	Keep time.Duration

	Updates []Update // applied first
	Claims  []Claim  // decided in order

	// Notes come in a batch of their own, of which only they and Scope count.
	Notes []Note
}

// Stamp is a reading of the store's clock, in microseconds.
type Stamp int64

// Claim asks for all of one call's budgets, or none.
type Claim struct {
	Draws []Draw
	// Patience is how long the call can wait. If it is denied for less than that,
	// its replica gets a place in line, so that replicas take turns.
	Patience time.Duration
	// Peek asks for the result without charging anything.
	Peek bool
}

// Draw is what a [Claim] needs from one budget.
type Draw struct {
	Key     uint64
	Limit   *budget.Limit // nil if only a pause matters
	Units   int64
	Reserve int64 // units that must be left over
	// Term is how long the charge lasts, unless a [Move] changes it. At its end a
	// window gets the units back, a bucket starts to refill them, or a slot is freed.
	Term time.Duration
	// Unchecked charges the units even if they are not there.
	Unchecked bool
}

// Op says what an [Update] does.
type Op uint8

// The updates.
const (
	// Move replaces a charge of Units, made at Stamp for the term From, with one
	// of Used for the term To. With no Stamp, terms run from now.
	Move Op = iota + 1
	// Holding says that the replica has Used slots, and renews their lease.
	Holding
	// Pause denies claims for the time To, or lifts the pause if To is zero.
	Pause
	// Reset makes all of a window's units come back within the time To.
	Reset
)

// Update changes a budget without asking. Its Op says which fields count.
type Update struct {
	Op          Op
	Key         uint64
	Limit       *budget.Limit
	Stamp       Stamp
	From, To    time.Duration
	Units, Used int64
}

// Answer is the store's reply to a [Batch].
type Answer struct {
	Stamp Stamp // when the batch was applied
	Epoch Stamp // when the store began to keep this destination
	// Replicas is how many have lately asked for a count, and Rank is this one's
	// place among them, from 0. They are set if the batch had Keep.
	Replicas, Rank int
	Results        []Result // one for each claim
	Notes          [][]byte // one for each note
}

// Lost reports whether the store had lost its state, and so did not apply b.
func (a *Answer) Lost(b *Batch) bool { return b.Epoch != 0 && a.Epoch != b.Epoch }

// Outcome is the store's decision on a [Claim].
type Outcome uint8

// The outcomes. Only the first charges anything.
const (
	Granted Outcome = iota
	Denied          // a budget has too little
	Paused          // a budget is paused
	Behind          // an earlier claim of the batch waits for the same budget
)

// Result is the store's reply to a [Claim].
type Result struct {
	Outcome Outcome
	Draw    int           // the index of the draw that delays the call longest
	Wait    time.Duration // before it is worth asking again; zero if only a freed slot will help
	Left    []int64       // for each draw, after any charge; negative in debt
	Rivals  int           // other replicas that stand in line for these budgets
}
