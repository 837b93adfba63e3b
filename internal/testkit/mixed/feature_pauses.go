package mixed

import (
	"errors"
	"time"

	"github.com/throttle/throttle"
)

// An operator pauses a host or a rule a few times, and may resume it early.
var _ = newFeature("pauses", 0.3, func(w *world, d dice) {
	w.at(0, d, func(d dice) {
		for range d.count(1, 3) {
			time.Sleep(d.between(0, busyTime/3))
			w.pauseOnce(d)
		}
	})
})

func (w *world) pauseOnce(d dice) {
	p, q := pick(d, w.processes...), pick(d, w.quotas...)
	what := throttle.Budget{Host: q.host}
	h := hold{kind: paused, process: everyProcess, host: q.host}
	if q.during == always && d.oneIn(2) {
		what.Rule = q.name
		h.paths = q.paths
	}
	length, resumes := d.between(time.Second, 8*time.Second), d.oneIn(2)
	asked := length
	if resumes {
		asked = time.Hour
	}

	h.to = w.now() + length
	w.note("process %d pauses %+v for %v", p.number, what, asked)
	err := p.Pause(w.ctx, what, asked)
	w.must(err)
	if errors.Is(err, throttle.ErrClosed) {
		return
	}
	h.from = w.now()
	time.Sleep(h.to - h.from)
	if resumes {
		w.resume(what, p)
	}
	w.addHold(h)
}

// unheardFor is how long a busy process may take to hear of a Resume.
const unheardFor = time.Second

// resume ends a pause through p, or through another process if p has closed meanwhile.
func (w *world) resume(what throttle.Budget, p *process) {
	w.note("process %d resumes it", p.number)
	w.excuse(span{w.now(), w.now() + memory}, resentEarly) // Resume also ends the waits that the provider stated
	lost := w.storeForgets.length() > 0 && w.storeForgets.overlaps(span{w.now(), w.now() + unheardFor})
	if lost && w.processCount > 1 {
		// The others may never hear of it, and then tell the empty store of the pause again.
		w.excuse(span{w.now(), w.now() + time.Hour}, unfoundedRefusal, staleRefusal, idleWait)
	}
	err := p.Resume(w.ctx, what)
	if errors.Is(err, throttle.ErrClosed) {
		err = w.processes[(p.number+1)%len(w.processes)].Resume(w.ctx, what)
	}
	w.must(err)
}

var sentWhilePaused = sentDuring(paused)
