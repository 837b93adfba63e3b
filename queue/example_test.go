package queue_test

import (
	"fmt"
	"time"

	"github.com/throttle/throttle/queue"
)

// A job needs one gate, which opens once a second.
type job struct {
	queue.Waiter
	opensAt *queue.Instant
}

func (j *job) ReadyAt(int, queue.Instant) queue.Instant { return *j.opensAt }
func (j *job) Earliest(now queue.Instant) queue.Instant { return now }
func (j *job) Probing(queue.Instant) bool               { return false }
func (j *job) StepAside(queue.Instant) bool             { return false }
func (j *job) Expire(queue.Instant)                     {}

func (j *job) Grant(now queue.Instant) {
	*j.opensAt = now + time.Second
	fmt.Println(now, j.Tenant)
}

// Tenants take turns, however many calls each has waiting.
func Example() {
	var (
		q       queue.Queue
		gate    queue.Gate
		opensAt queue.Instant
	)
	for i, tenant := range []string{"heavy", "heavy", "heavy", "light"} {
		j := &job{opensAt: &opensAt}
		j.Waiter = queue.Waiter{
			Call: j, Tenant: tenant, Ticket: uint64(i), Deadline: time.Hour,
			Needs: []queue.Need{{Gate: &gate, Units: 1}},
		}
		q.Add(&j.Waiter, 0)
	}
	for now := queue.Instant(0); now != queue.Never; {
		now = q.Advance(now)
	}
	// Output:
	// 0s heavy
	// 1s light
	// 2s heavy
	// 3s heavy
}
