package ledger

import (
	"strconv"

	"github.com/throttle/throttle/store"
)

// The records that every transaction reads, by their place among its keys. The
// budgets' records follow, and then that of the rules if the batch has any.
const (
	destinationKey = iota
	censusKey
	answerKey
	firstBudgetKey
)

// keys names the records that a batch needs.
type keys struct {
	names   []string
	budgets map[uint64]int // a budget's place among the budgets
}

func keysOf(b *store.Batch) keys {
	scope := strconv.FormatUint(b.Scope, 16) + ":"
	k := keys{names: make([]string, firstBudgetKey, firstBudgetKey+4), budgets: map[uint64]int{}}
	// These sort together and before the budgets, so that they share a page on disk.
	k.names[destinationKey] = scope
	k.names[censusKey] = scope + "#"
	k.names[answerKey] = scope + "#" + strconv.FormatUint(b.Replica, 16)
	add := func(key uint64) {
		if _, ok := k.budgets[key]; !ok {
			k.budgets[key] = len(k.budgets)
			k.names = append(k.names, scope+strconv.FormatUint(key, 16))
		}
	}
	for i := range b.Updates {
		if u := &b.Updates[i]; u.Op != store.Lift {
			add(u.Key)
		}
	}
	for _, c := range b.Claims {
		for i := range c.Draws {
			add(c.Draws[i].Key)
		}
	}
	if len(b.Rules) > 0 {
		k.names = append(k.names, scope+"#rules")
	}
	return k
}
