package queue_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/throttle/throttle/queue"
)

// A turnstile lets one call through in each interval.
type turnstile struct {
	gate           queue.Gate
	interval, next time.Duration
}

type call struct {
	queue.Waiter
	needs   []*turnstile
	looks   *int
	granted func(now queue.Instant)
}

func (c *call) ReadyAt(i int, _ queue.Instant) queue.Instant {
	*c.looks++
	return c.needs[i].next
}

func (c *call) Earliest(now queue.Instant) queue.Instant { return now }
func (c *call) Probing(queue.Instant) bool               { return false }
func (c *call) StepAside(queue.Instant) bool             { return false }
func (c *call) Expire(queue.Instant)                     {}

func (c *call) Grant(now queue.Instant) {
	for _, t := range c.needs {
		t.next = now + t.interval
	}
	c.granted(now)
}

func newCall(looks *int, lane uint64, needs ...*turnstile) *call {
	c := &call{needs: needs, looks: looks}
	c.Waiter = queue.Waiter{Call: c, Lane: lane, Deadline: queue.Never - 1}
	for _, t := range needs {
		c.Needs = append(c.Needs, queue.Need{Gate: &t.gate, Units: 1})
	}
	return c
}

func drain(q *queue.Queue) {
	for now := queue.Instant(0); now != queue.Never; {
		now = q.Advance(now)
	}
}

// Whichever of two shared gates is the slower keeps changing, which must not
// send every lane from the one to the other each time.
func TestWorkForEachCallDoesNotGrowWithTheLanes(t *testing.T) {
	const lanes = 5000
	rng := rand.New(rand.NewPCG(1, 2))
	var q queue.Queue
	a, b := &turnstile{interval: time.Second}, &turnstile{interval: time.Second}
	looks, granted := 0, 0
	for i := range uint64(lanes) {
		c := newCall(&looks, i, a, b, &turnstile{})
		c.granted = func(queue.Instant) {
			granted++
			a.interval, b.interval = time.Duration(1+rng.IntN(20))*time.Millisecond, time.Duration(1+rng.IntN(20))*time.Millisecond
		}
		q.Add(&c.Waiter, 0)
	}
	if drain(&q); granted != lanes || looks > 100*lanes {
		t.Errorf("%d calls granted with %d looks at a gate each", granted, looks/lanes)
	}
}

func TestRandomTrafficKeepsLanesInOrderAndLeavesNothing(t *testing.T) {
	for seed := range uint64(200) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var q queue.Queue
		gates := make([]turnstile, 4)
		for i := range gates {
			gates[i].interval = time.Duration(rng.IntN(50)) * time.Millisecond
		}
		var calls []*call
		ended, lastInLane := 0, map[string]uint64{}
		for ticket := range uint64(300) {
			set := 1 + rng.Uint64N(15)
			var needs []*turnstile
			for i := range gates {
				if set>>i&1 == 1 {
					needs = append(needs, &gates[i])
				}
			}
			c := newCall(new(int), set, needs...)
			c.Tenant, c.Priority, c.Ticket = fmt.Sprint(rng.IntN(3)), int8(rng.IntN(3)), ticket
			c.granted = func(queue.Instant) {
				lane := fmt.Sprint(set, c.Tenant, c.Priority)
				if ended++; lastInLane[lane] > ticket {
					t.Fatalf("seed %d: ticket %d went after %d", seed, ticket, lastInLane[lane])
				}
				lastInLane[lane] = ticket
			}
			calls = append(calls, c)
			q.Add(&c.Waiter, 0)
			if q.Advance(0); rng.IntN(5) == 0 && q.Remove(&calls[rng.IntN(len(calls))].Waiter, 0) {
				ended++
			}
		}
		if drain(&q); ended != len(calls) || q.Len() != 0 || !q.Idle() || gates[0].gate.Busy() {
			t.Fatalf("seed %d: %d of %d calls ended, and %d wait", seed, ended, len(calls), q.Len())
		}
	}
}
