package ledger

import (
	"slices"

	"github.com/throttle/throttle/internal/link/stored"
	"github.com/throttle/throttle/store"
)

// knownRules is the record of a destination's unnamed rules.
type knownRules []store.Rule

// numberRules returns the numbers of the batch's rules, or nil if it has them right.
func (x *exchange) numberRules() (numbers []int64, err error) {
	rules := x.batch.Rules
	if len(rules) == 0 {
		return nil, nil
	}
	var known knownRules
	key := len(x.keys.names) - 1
	if err := x.read(key, &known); err != nil {
		return nil, err
	}
	known = stored.NumberRules(known, rules)
	x.write(key, &known, x.now+store.RulesLife)
	if !slices.Equal(known[:len(rules)], rules) {
		for _, r := range known[:len(rules)] {
			numbers = append(numbers, r.Number)
		}
	}
	return numbers, nil
}
