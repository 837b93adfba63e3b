package mixed

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/throttle/throttle"
)

// A process closes or shuts down while calls wait and are in flight, and more keep coming.
var _ = newFeature("close", 0.25, func(w *world, d dice) {
	from, senders := d.between(busyTime/4, busyTime), make(chan int, 1)
	w.onAttempt(func(a *attempt, _ dice) {
		if a.from >= from {
			select {
			case senders <- a.call.process:
			default:
			}
		}
	})
	w.at(from, d, func(d dice) {
		p := pick(d, w.processes...)
		select {
		case number := <-senders:
			p = w.processes[number]
		case <-time.After(busyTime):
		}
		time.Sleep(d.between(0, w.latency))
		if d.oneIn(2) {
			w.shutDown(p, d.between(0, busyTime))
		} else {
			w.note("process %d closes", p.number)
			w.must(p.Close())
		}
		w.addHold(hold{kind: closed, process: p.number, span: span{w.now(), never}})
	})
})

const shuttingDown holdKind = "Shutdown"

func (w *world) shutDown(p *process, patience time.Duration) {
	w.note("process %d shuts down, within %v", p.number, patience)
	w.addHold(hold{kind: shuttingDown, process: p.number, span: span{w.now(), never}})
	ctx, cancel := context.WithTimeout(w.ctx, patience)
	defer cancel()
	if err := p.Shutdown(ctx); !errors.Is(err, context.DeadlineExceeded) {
		w.must(err)
	}
}

// cameAfterShutdown reports whether the call's process was shutting down at the given time.
func (r *record) cameAfterShutdown(c *call, at instant) bool {
	return slices.ContainsFunc(r.holds, func(h hold) bool { return h.kind == shuttingDown && h.covers(c, c.route) && h.has(at) })
}

var _ = newReason(throttle.ErrClosed, "closed", func(r *record, w wait) bool {
	return r.held(w, closed) || r.cameAfterShutdown(w.call, w.call.from) && !r.jobHadActed(w.call, w.call.from-1)
})

// jobHadActed reports whether the call's job has a ticket, and by then had sent a call that is not idempotent.
func (r *record) jobHadActed(c *call, by instant) bool {
	return slices.ContainsFunc(r.calls, func(other *call) bool {
		sent := len(other.attempts) > 0 && other.attempts[0].from <= by
		acted := sent && other != c && !other.idempotent()
		return acted && c.sameRun(other) && c.job.ticketed
	})
}

var takenAfterShutdown = newCheck(stayInside, "a new call was taken after Shutdown", func(j *judge) {
	for _, c := range j.calls {
		if j.cameAfterShutdown(c, c.from-1) && !j.jobHadActed(c, c.from) {
			j.expect(len(c.attempts) == 0, c, c.from, "it was sent")
		}
	}
})

var sentAfterClose = sentDuring(closed)
