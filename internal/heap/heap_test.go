package heap_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/throttle/throttle/internal/heap"
)

func TestOrderSurvivesMovesAndRemovals(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	var h heap.Heap[*job]
	jobs := make([]job, 3000)
	for range 30_000 {
		if j := &jobs[rng.IntN(len(jobs))]; rng.IntN(4) == 0 {
			h.Remove(j)
		} else {
			j.due = rng.IntN(1000)
			h.Put(j)
		}
	}
	var got, want []int
	for i := range jobs {
		if jobs[i].InHeap() {
			want = append(want, jobs[i].due)
		}
	}
	for len(h) > 0 {
		got = append(got, h[0].due)
		h.Remove(h[0])
	}
	if slices.Sort(want); !slices.Equal(got, want) || cap(h) > 1024 {
		t.Errorf("got %d items with room left for %d, want %d in order", len(got), cap(h), len(want))
	}
}
