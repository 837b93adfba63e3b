package riverthrottle_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/riverthrottle"
	"github.com/throttle/throttle/throttletest"
)

const host = "api.example.com"

// A caller makes a worker's calls.
type caller struct{ *http.Client }

func newCaller(t *testing.T, base http.RoundTripper, limit budget.Limit) caller {
	cfg := throttle.ForHost(host, limit)
	cfg.Base = base
	transport, err := throttle.New(cfg)
	must(t, err)
	return caller{&http.Client{Transport: transport}}
}

// post hides the type of its error, as many workers and SDKs do.
func (c caller) post(ctx context.Context, url string) error {
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, url, nil)
	resp, err := c.Do(req)
	if err != nil {
		return fmt.Errorf("posting: %v", err) //nolint:errorlint // on purpose
	}
	if resp.Body.Close(); resp.StatusCode != http.StatusOK {
		return errors.New(resp.Status)
	}
	return nil
}

func (c caller) call(ctx context.Context) error { return c.post(ctx, "https://"+host) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func snoozeOf(err error) time.Duration {
	if snooze, ok := errors.AsType[*river.JobSnoozeError](err); ok {
		return snooze.Duration
	}
	return -1
}

func TestOnlyAJobThatFailedForQuotaIsSnoozed(t *testing.T) {
	broken := errors.New("broken")
	for name, c := range map[string]struct {
		calls   bool
		returns func(error) error
		snooze  time.Duration
	}{
		"it returns the refusal": {true, func(err error) error { return err }, time.Hour - time.Second},
		"it does without":        {true, func(error) error { return nil }, -1},
		"it cancels itself":      {true, river.JobCancel, -1},
		"it snoozes itself":      {true, func(error) error { return river.JobSnooze(time.Minute) }, time.Minute},
		"it fails otherwise":     {false, func(error) error { return broken }, -1},
	} {
		synctest.Test(t, func(t *testing.T) {
			api := newCaller(t, throttletest.Enforcing(), budget.SlidingWindow(1, time.Hour))
			must(t, api.call(t.Context()))
			var returned error
			err := new(riverthrottle.Middleware).Work(t.Context(), new(rivertype.JobRow), func(ctx context.Context) error {
				if c.calls {
					returned = api.call(ctx)
				}
				returned = c.returns(returned)
				return returned
			})
			if snoozeOf(err) != c.snooze || c.snooze < 0 && !errors.Is(err, returned) {
				t.Errorf("%s: the worker returned %v, and the middleware %v", name, returned, err)
			}
		})
	}
}

func TestThrottledJobIsSnoozed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := newCaller(t, throttletest.Enforcing(throttletest.SlidingLog(1, time.Minute)), budget.SlidingWindow(100, time.Second))
		must(t, api.call(t.Context()))
		err := new(riverthrottle.Middleware).Work(t.Context(), new(rivertype.JobRow), api.call)
		if snooze := snoozeOf(err); snooze < 59*time.Second || snooze > 62*time.Second {
			t.Errorf("got %v, want a snooze for the provider's minute", err)
		}
	})
}

func TestHowLongAJobWaits(t *testing.T) {
	snoozed := []byte(`{"snoozes": 1}`)
	for name, c := range map[string]struct {
		metadata    []byte
		late        time.Duration
		spent       bool
		calls       int
		wantSnoozed bool
	}{
		"a new job gives up":          {nil, 0, true, 1, true},
		"one that has begun holds on": {nil, 0, false, 3, false},
		"one at its turn waits":       {snoozed, 0, true, 1, false},
		"one past its turn leaves":    {snoozed, 2 * time.Second, true, 1, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			api := newCaller(t, throttletest.Enforcing(), budget.LeakyBucket(1, 3*time.Second))
			if c.spent {
				must(t, api.call(t.Context()))
			}
			job := &rivertype.JobRow{Metadata: c.metadata, ScheduledAt: time.Now().Add(-c.late)}
			err := new(riverthrottle.Middleware).Work(t.Context(), job, func(ctx context.Context) (err error) {
				ctx = throttle.WithPriority(ctx, throttle.Bulk)
				for range c.calls {
					err = errors.Join(err, api.call(ctx))
				}
				return err
			})
			if (snoozeOf(err) >= 0) != c.wantSnoozed || !c.wantSnoozed && err != nil {
				t.Errorf("%s: got %v", name, err)
			}
		})
	}
}
