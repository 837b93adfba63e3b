package stored_test

import (
	"fmt"

	"github.com/throttle/throttle/internal/link/stored"
	"github.com/throttle/throttle/store"
)

// A rule by the second is put in front of a daily one, which keeps its number.
func Example() {
	const second, day = 1, 2
	known := []store.Rule{{Period: day, Limit: 1000, Position: 1, Number: 1}}
	rules := []store.Rule{{Period: second, Limit: 10, Position: 1, Number: 1}, {Period: day, Limit: 2000, Position: 2, Number: 2}}
	for _, r := range stored.NumberRules(known, rules) {
		fmt.Println(r.Position, r.Number)
	}
	// Output:
	// 1 1000001
	// 2 1
}
