package link_test

import (
	"fmt"

	"github.com/throttle/throttle/internal/link"
)

// A budget's key in the store follows the name of its rule, which the store may
// change for a rule that the user has not named.
func ExampleKey() {
	var rule link.Rule
	key := link.Key{Rule: &rule}
	rule.SetName("rule-2", "")
	before := key.Hash()
	rule.SetName("rule-1", "")
	fmt.Printf("%x %t\n", key.Hash(), key.Hash() == before)
	// Output: 541207ab0b031d8b false
}
