package throttle_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
)

func TestRefuseAs429(t *testing.T) {
	cfg := withRules(rule{Name: "hourly", Limit: budget.SlidingWindow(1, time.Hour)}, rule{Match: []string{"DELETE /"}, Forbid: true})
	cfg.RefuseAs429 = true
	run(t, cfg, func(r *rig) {
		r.wantPasses(bg, "/", 1, 1)
		req := request(bg, "/secret", nil)
		resp, err := r.RoundTrip(req)
		r.must(err)
		resp.Body.Close()
		if h := resp.Header; resp.Status != "429 Too Many Requests" || resp.Request != req || !strings.HasPrefix(h.Get("Retry-After"), "360") || h.Get("Throttle-Reason") == "" {
			r.Errorf("got %+v", resp)
		}
		if o := r.get(bg, "/secret"); !strings.Contains(o.body, `"rule":"hourly"`) || strings.Contains(o.body, "secret") {
			r.Errorf("got %+v", o)
		}
		if o := r.get(bg, "DELETE /"); o.status != http.StatusForbidden {
			r.Errorf("a forbidden call got %+v", o)
		}
		if o := r.get(throttle.WithCost(bg, "requests", 2), "/"); o.status != http.StatusBadRequest {
			r.Errorf("a call that costs too much got %+v", o)
		}

		// The end of a context stays an error, and so does a refusal of Do.
		ctx, cancel := context.WithCancel(bg)
		cancel()
		if o := r.get(ctx, "/"); !errors.Is(o.err, context.Canceled) {
			r.Errorf("a cancelled call got %+v", o)
		}
		r.wantRefusal(outcome{err: r.Do(bg, sendOp, succeed)}, throttle.ErrWaitTooLong)

		cfg.RefuseAs429 = false
		r.must(r.Reload(cfg))
		r.wantRefusal(r.get(bg, "/"), throttle.ErrWaitTooLong)
		r.wantTimes(0)
	})
}
