package heap_test

import (
	"fmt"

	"github.com/throttle/throttle/internal/heap"
)

type job struct {
	heap.Place
	due int
}

func (j *job) Before(other *job) bool { return j.due < other.due }

func Example() {
	var jobs heap.Heap[*job]
	late, soon := &job{due: 9}, &job{due: 2}
	jobs.Put(late)
	jobs.Put(soon)
	late.due = 1
	jobs.Put(late)
	fmt.Println(jobs[0].due)
	// Output: 1
}
