package mixed

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/throttle/throttle"
)

// mostRuns ends a job that is put off again and again.
const mostRuns = 8

// A jobStep says which of a job's calls a call is.
type jobStep struct {
	job, run, step, steps int
	ticketed              bool
}

func (s *jobStep) String() string {
	if s == nil {
		return ""
	}
	return fmt.Sprintf(", as step %d in run %d of job %d", s.step, s.run, s.job)
}

// callsToFit returns how many calls like c must fit in its timeout.
func (c *call) callsToFit() int {
	if c.job == nil || !c.job.ticketed || c.timeout == 0 {
		return 1
	}
	return c.job.steps
}

func (c *call) sameJob(other *call) bool {
	return c.job != nil && other.job != nil && c.job.job == other.job.job
}

func (c *call) sameRun(other *call) bool { return c.sameJob(other) && c.job.run == other.job.run }

// Jobs make one or several calls, in turn or at once. Their engine follows the documented
// recipe, and never retries by itself, so a job runs again only if it is told to.
var (
	_ = newFeature("jobs", 0.4, func(w *world, d dice) { addJobs(w, d, false) })
	_ = newFeature("jobs with tickets", 0.3, func(w *world, d dice) { addJobs(w, d, true) })
)

// firstTicketedJob keeps the numbers of the two sorts of job apart.
const firstTicketedJob = 100

func addJobs(w *world, d dice, ticketed bool) {
	firstWait := pick(d, 0, 100*time.Millisecond, 5*time.Second)
	for id := range d.count(5, 30) {
		j := &job{world: w, id: id, seed: d.Uint64(), steps: pick(d, 1, 1, 2, 3), atOnce: d.oneIn(3), firstWait: firstWait}
		if ticketed {
			j.id += firstTicketedJob
			j.ticketed = true
		}
		w.at(d.between(0, busyTime), d, j.work)
	}
}

type job struct {
	world     *world
	id        int
	seed      uint64 // draws the same calls in each run
	steps     int
	atOnce    bool
	ticketed  bool
	firstWait time.Duration
}

func (j *job) work(d dice) {
	w := j.world
	var turn throttle.Turn
	for run := range mostRuns {
		ctx, end := j.begin(turn.Ticket)
		done := j.makeCalls(ctx, j.drawCalls(run, d))
		turn = end()
		comesBack := !turn.At.IsZero() && !turn.At.After(w.start.Add(endTime/2))
		if done || !comesBack {
			return
		}
		time.Sleep(time.Until(turn.At))
	}
}

// begin starts a run. One with a ticket declares its calls, as a job behind the proxy does.
func (j *job) begin(ticket string) (ctx context.Context, end func() throttle.Turn) {
	if j.ticketed {
		ctx, run := throttle.WithJob(j.world.ctx, throttle.Job{Ticket: ticket, MaxWait: max(j.firstWait, time.Nanosecond)})
		return throttle.WithJobCalls(ctx, j.steps), run.End
	}
	ctx, receipt := throttle.WithReceipt(throttle.WithFirstWait(throttle.WithRescheduling(j.world.ctx), j.firstWait))
	return ctx, func() throttle.Turn { return throttle.Turn{At: receipt.RescheduleAt()} }
}

// standsInLine reports whether a call may be refused for the sake of other calls: the rest
// of its job's, or those of jobs with tickets that began before it.
func (r *record) standsInLine(c *call) bool {
	if c.job == nil || !c.job.ticketed {
		return false
	}
	return c.job.steps > 1 || slices.ContainsFunc(r.calls, func(other *call) bool {
		ticketed := other.job != nil && other.job.ticketed
		return ticketed && other != c && other.from <= c.to
	})
}

// refusedWithItsJob reports whether c shares the founded refusal of a call that began with
// it. The first calls of a job with a ticket all go, or none does.
func (r *record) refusedWithItsJob(c *call) bool {
	if c.job == nil || !c.job.ticketed || len(c.attempts) > 0 {
		return false
	}
	return slices.ContainsFunc(r.calls, func(other *call) bool {
		together := c.sameRun(other) && other.from == c.from
		sameReason := other.refusal != nil && other.refusal.reason == c.refusal.reason
		return together && sameReason && r.founded(other)
	})
}

// turnCame returns when the wait became the call's own. The first calls of a job with
// a ticket ask in turn, so one may have stood behind another that is allowed to wait longer.
func (r *record) turnCame(w wait) instant {
	c := w.call
	if c.job == nil || !c.job.ticketed {
		return w.from
	}
	from := w.from
	for _, other := range r.calls {
		together := other != c && c.sameRun(other) && other.from == w.from
		if !together || other.maxWait <= c.maxWait {
			continue
		}
		if end := other.waits()[0].to; end <= w.to {
			from = max(from, end)
		}
	}
	return from
}

func (j *job) drawCalls(run int, d dice) []*call {
	var calls []*call
	process := d.IntN(len(j.world.processes))
	for step := range j.steps {
		c := j.world.drawCall(newDice(j.seed, fmt.Sprint(step)))
		c.job = &jobStep{j.id, run, step, j.steps, j.ticketed}
		c.process = process
		c.luck = d.split()
		c.maxWait = j.world.maxWait + c.maxWait + time.Duration(j.steps)*j.firstWait // calls that begin together ask in turn
		calls = append(calls, c)
	}
	return calls
}

// makeCalls reports whether all of them succeeded.
func (j *job) makeCalls(ctx context.Context, calls []*call) bool {
	failed := func(c *call) bool { return c.status != http.StatusOK }
	var group sync.WaitGroup
	for _, c := range calls {
		if j.atOnce {
			group.Go(func() { j.world.send(ctx, c) })
			continue
		}
		j.world.send(ctx, c)
		if failed(c) {
			break
		}
	}
	group.Wait()
	return !slices.ContainsFunc(calls, failed)
}

var jobRepeated = newCheck(neverTwice, "a job run again after it took effect", func(j *judge) {
	for _, c := range j.calls {
		if c.job == nil || c.job.run == 0 {
			continue
		}
		repeats := slices.ContainsFunc(j.calls, func(earlier *call) bool {
			return earlier.sameJob(c) && earlier.job.run < c.job.run && earlier.mayHaveActed()
		})
		j.expect(!repeats, c, c.from, "the job was told to come back")
	}
})
