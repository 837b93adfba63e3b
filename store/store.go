// Package store is what a shared store must provide. Programs that only use a
// store, such as redisstore's, do not need it.
package store

import (
	"context"
	"time"

	"github.com/throttle/throttle/budget"
)

// Store keeps budgets and pauses for several processes, here called replicas.
// Package redisstore has one. A Store only does arithmetic: the queue, and what
// happens in an outage, stay with the Transport.
type Store interface {
	// Exchange applies a batch atomically, by the store's own clock. If it gets
	// the same batch twice, it applies it once. It must be safe for concurrent
	// use. An error is taken for an outage unless it wraps [budget.ErrStoreSetup].
	Exchange(context.Context, *Batch) (Answer, error)
}

const (
	// SlotLease is how long a replica keeps its slots without a [Holding] update.
	SlotLease = 6 * time.Second
	// PlaceLease is the longest that it keeps its place in line without asking again.
	PlaceLease = 5 * time.Second
)

// Batch is all that one replica has for the store about one destination.
type Batch struct {
	Scope   uint64 // the destination; keys are unique only within it
	Replica uint64
	Serial  uint64 // grows with each batch of the replica

	// Epoch is that of the replica's last Answer, or zero. If the store has
	// another, it has lost its state: it applies nothing and answers with the new one.
	Epoch Stamp
	// Keep, if not zero, asks for a count of the replicas, with this one among
	// them. The store remembers its epoch for that long.
	Keep time.Duration

	Updates []Update // applied first
	Claims  []Claim  // in order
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

// Draw is a claim on one budget.
type Draw struct {
	Key     uint64
	Limit   *budget.Limit // nil if only a pause matters
	Units   int64
	Reserve int64 // units that must be left over
	// Term is how long the charge runs unless it is moved: until a bucket counts
	// the call as arrived, until a window returns its units, or a slot's lease.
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

// Update changes a budget after the fact.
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
	Stamp, Epoch Stamp
	// Replicas is how many have lately asked for a count, and Rank is this one's
	// place among them, from 0. They are set if the batch had Keep.
	Replicas, Rank int
	Results        []Result // one for each claim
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
	Draw    int           // the one that holds the call up longest
	Wait    time.Duration // before it is worth asking again; zero if time will not tell
	Left    []int64       // for each draw, after any charge; negative in debt
	Rivals  int           // other replicas that stand in line for these budgets
}
