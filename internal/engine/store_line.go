package engine

import "github.com/throttle/throttle/internal/link"

// keepPlace has the store keep the call's turn at its ith gate, which holds it until
// ready. It returns when the queue must next look at the call.
func (w *waiter) keepPlace(i int, ready, now Instant) Instant {
	d := w.call.dest
	if d.link == nil || ready <= now {
		return ready
	}
	stake := w.call.stake(i, now)
	return min(ready, d.link.KeepPlace(&stake, w.final, now))
}

// AskAgain is part of link.Owner.
func (o linkOwner) AskAgain(key link.Key, now Instant) {
	if g := o.d.gateOf(key); g != nil {
		o.d.queue.Wake(&g.Gate, now)
	}
}
