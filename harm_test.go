package throttle_test

import (
	"testing"

	"github.com/throttle/throttle/internal/sweep"
)

// With the right rule we are no worse than a plain client, whatever the provider
// does. The harm suite in bench/ runs more worlds, and shows the events of any one.
func TestNoHarm(t *testing.T) {
	var slow []sweep.Result
	for _, w := range sweep.Worlds(1, 60) {
		r := w.Run(t, nil)
		if r.ExtraLost() > 0 || r.Slowdown() > 1.5 {
			t.Error(r)
		} else if r.Slowdown() > 1.15 {
			slow = append(slow, r)
		}
	}
	// The aim is 1 in 200, and docs/benchmarks.md says how far off that is. This
	// guards what has been reached.
	if len(slow) > 6 {
		for _, r := range slow {
			t.Error(r)
		}
	}
}
