package acceptance

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
)

func TestShutdownLetsWaitingCallsEnd(t *testing.T) {
	run(t, withLimit(budget.SlidingWindow(1, 10*sec)), func(r *rig) {
		r.answer = func(n int, _ *http.Request) *http.Response {
			if n == 2 {
				return respond(429, "", "Retry-After", "30")
			}
			return nil
		}
		calls := []*outcome{r.begin(bg, "/"), r.begin(bg, "/"), r.begin(bg, "/")}
		time.AfterFunc(sec, func() {
			if got := r.get(bg, "https://other.example/"); !errors.Is(got.err, throttle.ErrClosed) || got.at != sec {
				r.Errorf("a new call got %+v", got)
			}
		})
		r.must(r.Shutdown(bg))
		r.wantBetween("the end of Shutdown", r.elapsed(), 50*sec, 51*sec)
		r.calls.Wait()
		for _, got := range calls {
			if got.status != http.StatusOK {
				r.Errorf("a call that came in time got %+v", got)
			}
		}
		if err := r.Reload(throttle.Config{}); !errors.Is(err, throttle.ErrClosed) {
			r.Errorf("the Transport is not closed: %v", err)
		}
		r.must(r.Shutdown(bg))
	})
}

func TestShutdownWaitsForEveryKindOfCall(t *testing.T) {
	op := throttle.Op{Host: host}
	for name, call := range map[string]func(*rig){
		"a body that holds a slot": func(r *rig) {
			resp, err := r.RoundTrip(request(bg, "/", nil))
			r.must(err)
			time.Sleep(time.Minute)
			resp.Body.Close()
		},
		"a body that is left, until its context ends": func(r *rig) {
			ctx, cancel := context.WithCancel(bg)
			resp, err := r.RoundTrip(request(ctx, "/", nil))
			r.must(err)
			time.Sleep(time.Minute)
			cancel()
			time.Sleep(time.Minute)
			resp.Body.Close()
		},
		"Do": func(r *rig) {
			r.must(r.Do(bg, op, func(context.Context) (throttle.Verdict, error) {
				time.Sleep(time.Minute)
				return throttle.Verdict{}, nil
			}))
		},
		"a Permit": func(r *rig) {
			permit, err := r.Acquire(bg, op)
			r.must(err)
			permit.Report(throttle.Verdict{})
			time.Sleep(time.Minute)
			permit.Release()
			permit.Cancel()
		},
		"a redirect": func(r *rig) {
			r.answer = func(n int, _ *http.Request) *http.Response {
				time.Sleep(30 * sec)
				if n == 0 {
					return respond(http.StatusSeeOther, "", "Location", "/order")
				}
				return nil
			}
			resp, err := (&http.Client{Transport: r}).Do(request(bg, "POST /orders", nil))
			r.must(err)
			resp.Body.Close()
		},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, withLimit(budget.Concurrent(1)), func(r *rig) {
				r.calls.Go(func() { call(r) })
				synctest.Wait()
				r.must(r.Shutdown(bg))
				r.wantBetween("the end of Shutdown", r.elapsed(), time.Minute, time.Minute)
			})
		})
	}
}

func TestShutdownClosesWhenItsContextEnds(t *testing.T) {
	run(t, withLimit(budget.SlidingWindow(1, time.Minute)), func(r *rig) {
		r.get(bg, "/")
		waiting := r.begin(bg, "/")
		ctx, cancel := context.WithTimeout(bg, sec)
		defer cancel()
		err := r.Shutdown(ctx)
		r.calls.Wait()
		if !errors.Is(err, context.DeadlineExceeded) || !errors.Is(waiting.err, throttle.ErrClosed) || waiting.at != sec {
			r.Errorf("Shutdown gave %v, and the call %+v", err, waiting)
		}
		r.must(r.Shutdown(ctx)) // nothing is left to wait for
	})
}

func TestShutdownLetsAJobThatHasActedFinish(t *testing.T) {
	run(t, withLimit(budget.SlidingWindow(10, sec)), func(r *rig) {
		wrote, writer := throttle.WithJob(bg, throttle.Job{})
		read, reader := throttle.WithJob(bg, throttle.Job{})
		r.wantPasses(wrote, "POST /", 1, 1)
		r.wantPasses(read, "/", 1, 1)
		time.AfterFunc(time.Minute, func() {
			r.wantRefusal(r.get(read, "POST /"), throttle.ErrClosed)
			r.wantPasses(wrote, "POST /", 2, 2)
			writer.End()
		})
		r.must(r.Shutdown(bg))
		r.wantBetween("the end of Shutdown", r.elapsed(), time.Minute, time.Minute+sec)
		r.wantRefusal(r.get(wrote, "POST /"), throttle.ErrClosed)
		if reader.End().At.IsZero() {
			r.Error("the job that had only read was not put off")
		}
	})
}

func TestShutdownWaitsForNoJobWhoseContextHasEnded(t *testing.T) {
	run(t, withLimit(budget.SlidingWindow(10, sec)), func(r *rig) {
		ctx, cancel := context.WithTimeout(bg, time.Minute)
		defer cancel()
		ctx, job := throttle.WithJob(ctx, throttle.Job{})
		defer job.End()
		r.wantPasses(ctx, "POST /", 1, 1)
		r.must(r.Shutdown(bg))
		r.wantBetween("the end of Shutdown", r.elapsed(), time.Minute, time.Minute+sec)
	})
}
