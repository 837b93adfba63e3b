package learn_test

import (
	"fmt"
	"time"

	"github.com/throttle/throttle/internal/learn"
)

// A call's waits grow with its own refusals, so that five attempts outlast a limit by the minute.
func ExampleState_Rest() {
	for _, stated := range []time.Duration{0, time.Second} {
		lane := learn.New(new(learn.Traffic))
		var waits []time.Duration
		for refusals := 1; refusals < 5; refusals++ {
			wait, _ := lane.Rest(time.Hour, learn.Retry{Refusals: refusals, Left: 5 - refusals, Wait: stated})
			waits = append(waits, wait)
		}
		fmt.Println("stated", stated, "waits", waits)
	}
	// Output:
	// stated 0s waits [500ms 2.5s 12.5s 48s]
	// stated 1s waits [1s 1s 2.5s 12.5s]
}
