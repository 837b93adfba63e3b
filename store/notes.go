package store

import "time"

// Note is a value that the store keeps for the replicas, and does not read. They
// keep in notes the times that refused calls were told to come back, and the
// pauses that an operator has ordered.
//
// If every Note of a [Batch] has the value Old, the store gives each its value New.
// Otherwise it changes none. Either way, [Answer.Notes] has the values afterwards.
type Note struct {
	Key  uint64        // unique in the batch, and apart from the keys of budgets
	Old  []byte        // empty if there should be no value
	New  []byte        // empty leaves the value as it is
	Keep time.Duration // how long New is of use; the store deletes it some time after
}
