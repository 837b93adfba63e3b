package engine

import (
	"context"
	"testing"
	"time"
)

// beginOutage fails calls for a minute, after which the next is held for some seconds.
func (r *rig) beginOutage() {
	for time.Since(r.start) < time.Minute {
		c := r.call(Options{})
		if err := c.Admit(); err != nil {
			r.Fatal(err)
		}
		c.Send()
		c.Fail(false)
	}
	r.start = time.Now()
}

// withCrowdedCall runs test on a call that only a guess holds, and that an urgent one has
// pushed out of the queue. Its deadline is a second, of which an answer takes up to 0.8.
func withCrowdedCall(t *testing.T, waited time.Duration, test func(*rig, *testCall)) {
	withRules(t, func(r *rig) {
		r.maxQueue = 1
		r.enforce()
		now := r.dest.lock()
		r.dest.answers.Ended(now, 1, 400*time.Millisecond)
		r.dest.unlock()
		r.beginOutage()

		ctx, cancel := context.WithTimeout(r.Context(), time.Second)
		defer cancel()
		c := r.callIn(ctx, Options{})
		c.mustQueue()
		time.Sleep(waited)
		r.queue(Options{Priority: 1})
		test(r, c)
	})
}

func TestFullQueueSendsACallThatOnlyAGuessHolds(t *testing.T) {
	const waited = 100 * time.Millisecond
	withCrowdedCall(t, waited, func(_ *rig, c *testCall) { c.goesAt(waited) })
}

func TestFullQueueSpendsNothingOnALateCall(t *testing.T) {
	withCrowdedCall(t, 300*time.Millisecond, func(r *rig, c *testCall) { r.refused(<-c.ended, ErrQueueFull, "") })
}
