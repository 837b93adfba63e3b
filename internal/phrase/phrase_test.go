package phrase_test

import (
	"fmt"
	"time"

	"github.com/throttle/throttle/internal/phrase"
)

func ExampleSpan() {
	for _, d := range []time.Duration{time.Millisecond, 90 * time.Second, time.Hour - time.Millisecond, 22*time.Hour + 61*time.Second, 50 * time.Hour} {
		fmt.Println(phrase.Span(d))
	}
	// Output:
	// under 1 s
	// 1 min 30 s
	// 1 h
	// 22 h 1 min
	// 2 d 2 h
}
