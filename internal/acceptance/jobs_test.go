package acceptance

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/testkit/fleettest"
	"github.com/throttle/throttle/internal/testkit/jobtest"
	"github.com/throttle/throttle/store"
	"github.com/throttle/throttle/throttletest"
)

// A jobFleet is three processes that run jobs with tickets.
type jobFleet struct {
	*fleettest.Fleet
	posts atomic.Int64 // that were accepted
}

// withJobs runs test in one process, and in three that share a store.
func withJobs(t *testing.T, cfg throttle.Config, test func(*jobFleet)) {
	for name, open := range map[string]fleettest.Opener{"alone": nil, "shared": fleettest.InMemory} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			withJobsOn(t, open, cfg, test)
		})
	}
}

func withJobsOn(t *testing.T, open fleettest.Opener, cfg throttle.Config, test func(*jobFleet)) {
	fleettest.Run(t, open, func(f *fleettest.Fleet) {
		f.Provider = throttletest.New(throttletest.Config{Network: throttletest.Network{Service: 50 * ms}})
		f.Join(3, cfg)
		test(&jobFleet{Fleet: f})
	})
}

func (f *jobFleet) post(ctx context.Context, worker int, target string) error {
	resp, err := f.Replicas[worker%len(f.Replicas)].RoundTrip(request(ctx, "POST "+target, nil))
	if err != nil {
		return err
	}
	_, _ = io.Copy(io.Discard, resp.Body)
	resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return errors.New(resp.Status)
	}
	f.posts.Add(1)
	return nil
}

func (f *jobFleet) onePost(ctx context.Context, worker, _ int) error { return f.post(ctx, worker, "/") }

func (f *jobFleet) inTurn(targets ...string) func(context.Context, int, int) error {
	return func(ctx context.Context, worker, _ int) error {
		for _, target := range targets {
			if err := f.post(ctx, worker, target); err != nil {
				return err
			}
		}
		return nil
	}
}

func (f *jobFleet) atOnce(calls int) func(context.Context, int, int) error {
	return func(ctx context.Context, worker, _ int) error {
		errs := make([]error, calls)
		var together sync.WaitGroup
		for i := range errs {
			together.Go(func() { errs[i] = f.post(ctx, worker, "/") })
		}
		together.Wait()
		return errors.Join(errs...)
	}
}

func (f *jobFleet) forTenant(tenant func(job int) int) func(context.Context, int, int) error {
	return func(ctx context.Context, worker, job int) error {
		return f.post(throttle.WithTenant(ctx, strconv.Itoa(tenant(job))), worker, "/")
	}
}

// drain runs the jobs, which must all be done within a time and with so many runs each.
func (f *jobFleet) drain(q jobtest.Queue, within time.Duration, runs float64) jobtest.Outcome {
	f.Helper()
	q.Workers, q.MaxRuns = 30, 20*q.Jobs+2000
	o := q.Run()
	all := o.Done == q.Jobs || q.Lost > 0 || q.Deleted != nil
	text := fmt.Sprintf("%s: %d of %d jobs were done and %d failed, in %v of %v, with %.2f of %.2f runs each and %d wakes",
		f.Name(), o.Done, q.Jobs, o.Failed, o.Took.Round(sec), within, o.RunsPerJob(q.Jobs), runs, o.Wakes)
	if !all || o.Failed > 0 || o.Took > within || o.RunsPerJob(q.Jobs) > runs {
		f.Error(text, o.Err)
	} else {
		f.Log(text)
	}
	return o
}

func TestJobsWithTicketsRunAboutTwice(t *testing.T) {
	for name, c := range backlogs() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			withJobs(t, fleettest.Rules(c.rules...), func(f *jobFleet) {
				work, runs := f.onePost, 2.5
				if len(c.rules[0].Per) > 0 { // each morning the tenants meet in the line for their shared second
					work, runs = f.forTenant(func(job int) int { return job * 10 / c.jobs }), 3.2
				}
				f.drain(jobtest.Queue{Jobs: c.jobs, Work: work}, c.least+c.least/15, runs)
			})
		})
	}
}

func TestJobsOfSeveralCallsFinishAndRepeatNothing(t *testing.T) {
	for name, c := range map[string]struct {
		limit       budget.Limit
		jobs, calls int
		together    bool
		least       time.Duration
	}{
		"three under a bucket":  {budget.TokenBucket(100, time.Hour, 10), 200, 3, false, 590 * 36 * sec},
		"three under a window":  {budget.SlidingWindow(100, time.Hour), 330, 3, false, 9 * time.Hour},
		"three at a pace":       {budget.LeakyBucket(1, sec), 200, 3, false, 599 * sec},
		"twenty under a window": {budget.SlidingWindow(100, time.Minute), 100, 20, true, 19 * time.Minute},
		"twenty over a burst":   {budget.TokenBucket(1, sec, 10), 50, 20, true, 990 * sec},
		"twenty by the second":  {budget.SlidingWindow(10, sec), 100, 20, true, 199 * sec},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			withJobs(t, fleettest.Limited(c.limit), func(f *jobFleet) {
				work := f.inTurn(slices.Repeat([]string{"/"}, c.calls)...)
				if c.together {
					work = f.atOnce(c.calls)
				}
				f.drain(jobtest.Queue{Jobs: c.jobs, Work: work}, c.least+c.least/10, 4)
				if posts := f.posts.Load(); posts != int64(c.jobs*c.calls) {
					f.Errorf("%d POSTs were made, want %d", posts, c.jobs*c.calls)
				}
			})
		})
	}
}

// Each job takes most of its timeout, and the first takes longer than it may run alone.
func TestSlowJobsInSeveralProcessesDoNotCutEachOtherShort(t *testing.T) {
	const jobs, calls = 60, 3
	for _, perHour := range []int{170, 198, 230, 300} {
		withJobsOn(t, fleettest.InMemory, fleettest.Limited(budget.LeakyBucket(perHour, time.Hour)), func(f *jobFleet) {
			least := jobs * calls * time.Hour / time.Duration(perHour)
			f.drain(jobtest.Queue{Jobs: jobs, Work: f.inTurn("/", "/", "/")}, least+least/10, 6)
		})
	}
}

func TestJobWaitsForTheBudgetOfItsLaterCall(t *testing.T) {
	cfg := fleettest.Limited(budget.SlidingWindow(100, sec))
	cfg.Destinations = append(cfg.Destinations, throttle.Destination{
		Host: "mail.example.com", Rules: []rule{{Name: "mail", Limit: budget.SlidingWindow(10, time.Hour)}},
	})
	withJobs(t, cfg, func(f *jobFleet) {
		f.Replicas = f.Replicas[:1] // each process learns this from its own first job
		f.drain(jobtest.Queue{Jobs: 100, Work: f.inTurn("/charge", "https://mail.example.com/")}, 10*time.Hour, 3)
	})
}

func TestJobThatCanNeverFitSendsNothing(t *testing.T) {
	withJobs(t, fleettest.Limited(budget.TokenBucket(100, time.Hour, 10)), func(f *jobFleet) {
		ctx, cancel := context.WithTimeout(f.Context(), time.Minute)
		defer cancel()
		ctx, run := throttle.WithJob(ctx, throttle.Job{})
		err := f.atOnce(20)(throttle.WithJobCalls(ctx, 20), 0, 0)
		if !errors.Is(err, throttle.ErrCostTooHigh) || !strings.Contains(err.Error(), "needs 20 calls") {
			f.Errorf("got %v", err)
		}
		if turn := run.End(); !turn.At.IsZero() || f.posts.Load() != 0 {
			f.Errorf("it sent %d calls, and is to come back at %v", f.posts.Load(), turn.At)
		}
	})
}

// A program may drop a job on ErrCapReached.
func TestJobIsToldThatACapIsReachedOnlyIfItIs(t *testing.T) {
	cfg := throttle.Config{Destinations: []throttle.Destination{{
		Host: fleettest.Host, Rules: []rule{{Name: "cap", Cap: true, Limit: budget.SlidingWindow(1, time.Hour)}},
	}}}
	withJobs(t, cfg, func(f *jobFleet) {
		runNewJob := func() error {
			ctx, run := throttle.WithJob(f.Context(), throttle.Job{})
			defer run.End()
			return f.post(ctx, 0, "/")
		}
		f.Must(runNewJob())
		var refusal *throttle.Error
		if err := runNewJob(); !errors.Is(err, throttle.ErrCapReached) || !errors.As(err, &refusal) {
			f.Fatalf("with the cap spent: %v", err)
		}
		time.Sleep(time.Until(refusal.RetryAt) + sec)
		if err := runNewJob(); !errors.Is(err, throttle.ErrWaitTooLong) {
			f.Errorf("with room in the cap, which is the second job's: %v", err)
		}
	})
}

func TestClientsTimeoutIsNotTheJobs(t *testing.T) {
	withJobsOn(t, nil, fleettest.Limited(budget.LeakyBucket(1, sec)), func(f *jobFleet) {
		ctx, run := throttle.WithJob(f.Context(), throttle.Job{})
		defer run.End()
		api := &http.Client{Transport: f.Replicas[0], Timeout: 5 * sec}
		for range 20 {
			resp, err := api.Do(request(throttle.WithJobCalls(ctx, 20), "POST /", nil))
			f.Must(err)
			resp.Body.Close()
		}
	})
}

func TestJobThatDidNotFitSendsNothingWhenItIsRetried(t *testing.T) {
	withJobs(t, fleettest.Limited(budget.SlidingWindow(10, time.Hour)), func(f *jobFleet) {
		var ticket string
		for process := range 3 {
			ctx, cancel := context.WithTimeout(f.Context(), time.Minute)
			ctx, run := throttle.WithJob(ctx, throttle.Job{Kind: "large", Ticket: ticket})
			err := f.atOnce(20)(ctx, process, 0)
			cancel()
			ticket = run.End().Ticket
			if errors.Is(err, throttle.ErrCostTooHigh) != (process > 0) || f.posts.Load() != 10 {
				f.Errorf("after attempt %d, %d calls were sent: %v", process+1, f.posts.Load(), err)
			}
			time.Sleep(2 * time.Hour)
		}
	})
}

func TestOldJobsGoBeforeNewOnes(t *testing.T) {
	for name, limit := range map[string]budget.Limit{
		"sliding": budget.SlidingWindow(100, time.Minute), "clock": budget.OnClock(100, time.Minute, time.UTC), "bucket": budget.TokenBucket(100, time.Minute, 100),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			withJobs(t, fleettest.Limited(limit), func(f *jobFleet) {
				arrival := func(job int) time.Duration { return time.Duration(job) * time.Minute / 150 }
				o := f.drain(jobtest.Queue{Jobs: 1500, Work: f.onePost, Arrival: arrival}, 16*time.Minute, 2.3)
				for job, fair := range slices.Sorted(slices.Values(o.DoneAt)) {
					if late := o.DoneAt[job] - fair; late > time.Minute+10*sec {
						f.Fatalf("job %d is %v later than first in, first out", job, late)
					}
				}
			})
		})
	}
}

// Several jobs at a time wait in the Transport's queue, so the budget is busy and nobody is absent.
func TestJobsKeepTheirOrderUnderAQuickPace(t *testing.T) {
	const perMinute = 258
	withJobsOn(t, fleettest.InMemory, fleettest.Limited(budget.LeakyBucket(perMinute, time.Minute)), func(f *jobFleet) {
		arrival := func(job int) time.Duration { return time.Minute * time.Duration(job) / perMinute * 2 / 3 }
		o := f.drain(jobtest.Queue{Jobs: 8 * perMinute, Work: f.onePost, Arrival: arrival}, 9*time.Minute, 3)
		for job, inOrder := range slices.Sorted(slices.Values(o.DoneAt)) {
			if late := o.DoneAt[job] - inOrder; late > 20*sec {
				f.Fatalf("job %d is %v later than in order", job, late)
			}
		}
	})
}

func TestSmallTenantDoesNotWaitForABacklog(t *testing.T) {
	for name, c := range map[string]struct {
		limit budget.Limit
		wait  time.Duration
	}{
		"window": {budget.SlidingWindow(100, time.Hour), time.Hour},
		"bucket": {budget.TokenBucket(100, time.Hour, 10), 3 * 36 * sec},
		"pace":   {budget.LeakyBucket(100, time.Hour), 3 * 36 * sec},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			withJobs(t, fleettest.Limited(c.limit), func(f *jobFleet) {
				const backlog, comesAt = 600, 100 * time.Minute
				tenant := func(job int) int { return job / backlog }
				arrival := func(job int) time.Duration { return time.Duration(tenant(job)) * comesAt }
				o := f.drain(jobtest.Queue{Jobs: backlog + 1, Work: f.forTenant(tenant), Arrival: arrival}, 6*time.Hour+20*time.Minute, 3.2)
				if waited := o.DoneAt[backlog] - comesAt; waited > c.wait+10*sec {
					f.Errorf("the small tenant waited %v", waited)
				}
			})
		})
	}
}

func TestEqualTenantsTakeTurns(t *testing.T) {
	withJobs(t, fleettest.Limited(budget.SlidingWindow(100, time.Hour)), func(f *jobFleet) {
		const tenants, each = 200, 10
		o := f.drain(jobtest.Queue{Jobs: tenants * each, Work: f.forTenant(func(job int) int { return job / each })}, 20*time.Hour+30*time.Minute, 5.5)
		for jobs := range slices.Chunk(o.DoneAt, each) {
			if first := slices.Min(jobs); first > 3*time.Hour+time.Minute {
				f.Fatalf("a tenant was first served after %v", first)
			}
		}
	})
}

func TestJobsMoveUpAfterResume(t *testing.T) {
	for name, cfg := range map[string]throttle.Config{"a rule": fleettest.Limited(budget.SlidingWindow(10, sec)), "no rule": fleettest.Rules()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			withJobs(t, cfg, func(f *jobFleet) {
				const resumeAt = 5*time.Hour + time.Minute
				all := throttle.Budget{Host: host}
				f.Must(f.Replicas[0].Pause(f.Context(), all, 7*day))
				time.AfterFunc(resumeAt, func() { f.Must(f.Replicas[1].Resume(f.Context(), all)) })
				f.drain(jobtest.Queue{Jobs: 500, Work: f.onePost}, resumeAt+12*time.Minute, 3.5)
			})
		})
	}
}

func TestJobsMoveUpAfterALimitIsRaised(t *testing.T) {
	withJobs(t, fleettest.Limited(budget.SlidingWindow(100, time.Hour)), func(f *jobFleet) {
		time.AfterFunc(90*time.Minute, func() {
			for _, replica := range f.Replicas {
				f.Must(replica.Reload(fleettest.Limited(budget.SlidingWindow(1000, time.Hour))))
			}
		})
		f.drain(jobtest.Queue{Jobs: 3000, Work: f.onePost}, 4*time.Hour+30*time.Minute, 3)
	})
}

func TestDeletedBacklogHoldsUpNoNewJob(t *testing.T) {
	for name, c := range map[string]struct {
		limit budget.Limit
		every time.Duration
	}{
		"a window":   {budget.SlidingWindow(100, time.Hour), 45 * sec},
		"a bucket":   {budget.TokenBucket(100, time.Hour, 10), 45 * sec},
		"a few jobs": {budget.SlidingWindow(100, time.Hour), 5 * time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			withJobs(t, fleettest.Limited(c.limit), func(f *jobFleet) {
				const backlog, later, deletedAt = 1500, 200, 5 * time.Minute
				q := jobtest.Queue{Jobs: backlog + later, Work: f.onePost}
				q.Deleted = func(job int) bool { return job < backlog && time.Since(f.Start) > deletedAt }
				q.Arrival = func(job int) time.Duration {
					if job < backlog {
						return 0
					}
					return deletedAt + time.Duration(job-backlog)*c.every
				}
				o := f.drain(q, deletedAt+later*c.every+time.Hour, 3)
				for job := backlog; job < q.Jobs; job++ {
					if waited := o.DoneAt[job] - q.Arrival(job); o.DoneAt[job] == jobtest.Never || waited > 5*time.Hour {
						f.Fatalf("job %d waited %v", job, waited)
					}
				}
			})
		})
	}
}

func TestLineClosesUpWhenJobsNeverReturn(t *testing.T) {
	for name, limit := range map[string]budget.Limit{
		"sliding": budget.SlidingWindow(100, time.Hour), "clock": budget.OnClock(100, time.Hour, time.UTC),
		"bucket": budget.TokenBucket(100, time.Hour, 10), "pace": budget.LeakyBucket(100, time.Hour),
	} {
		for _, lost := range []float64{0.05, 0.5} {
			t.Run(fmt.Sprint(name, "/", lost), func(t *testing.T) {
				t.Parallel()
				withJobsOn(t, nil, fleettest.Limited(limit), func(f *jobFleet) {
					least := time.Duration((1 - lost) * float64(20*time.Hour))
					f.drain(jobtest.Queue{Jobs: 2000, Work: f.onePost, Lost: lost}, least+time.Hour+time.Duration(lost*float64(9*time.Hour)), 2.3+10*lost)
				})
			})
		}
	}
}

func TestJobsKeepOutOfForbiddenHours(t *testing.T) {
	night := rule{Name: "night", Forbid: true, During: throttle.Between(21*time.Hour, 9*time.Hour, time.UTC)}
	for name, limit := range map[string]budget.Limit{
		"a pace": budget.TokenBucket(20, time.Hour, 2), "hours": budget.SlidingWindow(20, time.Hour), "days": budget.OnClock(240, day, time.UTC),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			withJobsOn(t, nil, fleettest.Rules(night, rule{Limit: limit}), func(f *jobFleet) {
				f.drain(jobtest.Queue{Jobs: 600, Work: f.onePost}, 2*day+17*time.Hour, 2.5)
			})
		})
	}
}

func TestJobsUnderALimitThatNoRuleStates(t *testing.T) {
	for name, c := range unstatedLimits() {
		for ruled, cfg := range map[string]throttle.Config{"no rule": {}, "a loose rule": withLimit(budget.SlidingWindow(100, sec))} {
			t.Run(name+"/"+ruled, func(t *testing.T) {
				t.Parallel()
				fleettest.Run(t, nil, func(fleet *fleettest.Fleet) {
					fleet.Provider = throttletest.New(c.provider)
					fleet.Join(1, cfg)
					f := &jobFleet{Fleet: fleet}
					within := c.least * 5 / 4
					if within == 0 {
						within = 20 * time.Minute
					}
					f.drain(jobtest.Queue{Jobs: 2000, Work: f.onePost}, within, 5)
				})
			})
		}
	}
}

// With this many workers, most jobs are first put off by the rule's line, and not by the provider.
func TestJobsInALooseRulesLineComeBackAtTheProvidersPace(t *testing.T) {
	fleettest.Run(t, nil, func(fleet *fleettest.Fleet) {
		fleet.Provider = throttletest.Enforcing(throttletest.SlidingLog(10, sec))
		fleet.Join(1, withLimit(budget.SlidingWindow(100, sec)))
		f := &jobFleet{Fleet: fleet}
		q := jobtest.Queue{Jobs: 2000, Workers: 100, Work: f.onePost}
		if o := q.Run(); o.Done != q.Jobs || o.RunsPerJob(q.Jobs) > 5 {
			t.Errorf("%d jobs were done, with %.2f runs each", o.Done, o.RunsPerJob(q.Jobs))
		}
	})
}

func TestJobsUnderAConcurrencyLimit(t *testing.T) {
	withJobs(t, fleettest.Limited(budget.Concurrent(2)), func(f *jobFleet) {
		f.drain(jobtest.Queue{Jobs: 1000, Work: f.onePost}, 40*sec, 3)
	})
}

func TestJobsFinishThroughAnOutageOfTheStore(t *testing.T) {
	fleettest.Run(t, fleettest.InMemory, func(fleet *fleettest.Fleet) {
		fleet.Join(3, fleettest.Limited(budget.TokenBucket(1, sec, 10)))
		f := &jobFleet{Fleet: fleet}
		time.AfterFunc(2*time.Minute, func() { f.Store.Set(fleettest.Hanging) })
		time.AfterFunc(4*time.Minute, func() { f.Store.Set(fleettest.Healthy) })
		f.drain(jobtest.Queue{Jobs: 600, Work: f.onePost}, 13*time.Minute, 5)
	})
}

func TestJobIsNotPutOffOnceACallThatBeganWithItHasActed(t *testing.T) {
	const other = "other.example"
	cfg := withLimit(budget.SlidingWindow(2, time.Minute))
	cfg.Destinations = append(cfg.Destinations, throttle.Destination{Host: other})
	run(t, cfg, func(r *rig) {
		r.wantPasses(bg, "/", 2, 2)
		r.must(r.Pause(bg, throttle.Budget{Host: other}, sec))
		ctx, job := throttle.WithJob(bg, throttle.Job{})
		defer job.End()
		ctx = throttle.WithJobCalls(ctx, 2)
		first, second := r.begin(ctx, "POST https://"+other+"/"), r.begin(ctx, "POST /")
		r.calls.Wait()
		if first.status != http.StatusOK || second.status != http.StatusOK {
			r.Errorf("the calls got %+v and %+v", first, second)
		}
	})
}

// A strainedStore is slow, and fails the exchanges that keep the jobs' lines.
type strainedStore struct{ store.Store }

func (s strainedStore) Exchange(ctx context.Context, b *store.Batch) (store.Answer, error) {
	time.Sleep(100 * ms)
	if len(b.Notes) > 0 {
		return store.Answer{}, errors.New("too busy")
	}
	return s.Store.Exchange(ctx, b)
}

func TestJobsDoNotWaitInTurnForAStoreThatHasFailedThem(t *testing.T) {
	fleettest.Run(t, fleettest.InMemory, func(f *fleettest.Fleet) {
		cfg := fleettest.Limited(budget.SlidingWindow(1, time.Hour))
		cfg.Store = strainedStore{f.Store}
		f.Join(1, cfg)
		f.Must(f.Get(bg, 0, "/"))
		var jobs sync.WaitGroup
		for range 50 {
			jobs.Go(func() {
				ctx, job := throttle.WithJob(bg, throttle.Job{})
				err := f.Get(ctx, 0, "/")
				if took := time.Since(f.Start); job.End().At.IsZero() || took > 2*sec {
					f.Errorf("a job ended after %v, with %v", took, err)
				}
			})
		}
		jobs.Wait()
	})
}
