package statuspage_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/statuspage"
	"github.com/throttle/throttle/throttletest"
)

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func call(ctx context.Context, tr *throttle.Transport, tenant, target string) {
	req := must(http.NewRequestWithContext(throttle.WithTenant(ctx, tenant), http.MethodGet, "https://"+target, nil))
	if resp, err := tr.RoundTrip(req); err == nil {
		resp.Body.Close()
	}
}

func render(tr *throttle.Transport, target string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	statuspage.Handler(tr).ServeHTTP(w, httptest.NewRequest(http.MethodGet, target, nil))
	return w
}

// busyScene returns the page after five minutes of traffic, in virtual time.
func busyScene(t *testing.T) (page *httptest.ResponseRecorder) {
	synctest.Test(t, func(t *testing.T) {
		perTenant := []throttle.Key{throttle.Tenant()}
		mail := throttletest.Enforcing(throttletest.SlidingLog(40, 10*time.Second))
		start := time.Now()
		tr := must(throttle.New(throttle.Config{
			Destinations: []throttle.Destination{
				{Host: "api.example.com", Rules: []throttle.Rule{
					{Name: "daily", Limit: budget.OnClock(5000, 24*time.Hour, time.UTC)},
					{Name: "tenants", Per: perTenant, Limit: budget.SlidingWindow(60, time.Minute)},
					{Name: "exports", Match: []string{"/export"}, Limit: budget.SlidingWindow(20, time.Hour)},
				}},
				{Host: "mail.example.com", Rules: []throttle.Rule{{Name: "send", Limit: budget.TokenBucket(10, time.Second, 50)}}},
			},
			Base: roundTripFunc(func(r *http.Request) (*http.Response, error) {
				if r.URL.Host == "mail.example.com" {
					return mail.RoundTrip(r)
				}
				resp := &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: http.NoBody}
				switch at := time.Since(start); {
				case r.URL.Path == "/3" && at > 4*time.Minute:
					resp.StatusCode = http.StatusTooManyRequests
					resp.Header.Set("Retry-After", "200")
				case r.URL.Path == "/1":
					resp.Header.Set("RateLimit", fmt.Sprintf("limit=1000, remaining=%d, reset=%d", 400-at/time.Second, 1800-at/time.Second))
				}
				return resp, nil
			}),
		}))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		for second := range 297 {
			for tenant := range 40 {
				if second%(1+tenant/2+tenant%2) == 0 && (tenant < 6 || second/50%3 != 1) || tenant == 0 && second%3 == 0 {
					go call(ctx, tr, fmt.Sprint("tenant ", tenant), fmt.Sprint("api.example.com/", tenant))
				}
			}
			for range 1 + second/40 {
				go call(ctx, tr, "", "mail.example.com/")
			}
			if second == 270 {
				go call(ctx, tr, "tenant 0", "api.example.com/0")
				must(0, tr.Pause(ctx, throttle.Budget{Host: "api.example.com", Rule: "exports"}, 2*time.Hour))
			}
			if second%20 == 0 || second > 270 {
				go call(ctx, tr, "tenant 30", "api.example.com/export")
			}
			if second%3 == 0 {
				go call(ctx, tr, "tenant 0", "api.example.com/0")
			}
			time.Sleep(time.Second)
		}
		page = render(tr, "/")
	})
	return page
}

func TestPageShowsABusyScene(t *testing.T) {
	page := busyScene(t).Body.String()
	for _, want := range []string{
		"60 requests in any 1 minute, per tenant", throttle.KeyHash("tenant 0"), "more, none of them fuller", "refills in",
		"paused by an operator", "ends in 2 h", "paused for the provider&#39;s wait", "budget spent",
		"of 1000 requests left", "a pace of", `<path class="spent" d="M`,
	} {
		if !strings.Contains(page, want) {
			t.Errorf("the page lacks %q", want)
		}
	}
	if strings.Contains(page, "tenant 0") {
		t.Error("the page shows a key's value")
	}
}

func TestPageFindsAKeyAndChangesNothing(t *testing.T) {
	tr := withKeys(100)
	page := render(tr, "/?key="+throttle.KeyHash("7")).Body.String()
	if strings.Count(page, "<progress") != 1 || !strings.Contains(page, throttle.KeyHash("7")) {
		t.Error(page)
	}
	w := httptest.NewRecorder()
	if statuspage.Handler(tr).ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/", nil)); w.Code != http.StatusMethodNotAllowed {
		t.Errorf("a POST got %d", w.Code)
	}
}

const markup = `<img src=x onerror="document.title='ran'">`

// withKeys returns a Transport with a budget in use for each of n tenants.
func withKeys(n int) *throttle.Transport {
	tr := must(throttle.New(throttle.Config{
		Destinations: []throttle.Destination{{Host: "api.example.com", Rules: []throttle.Rule{
			{Name: markup, Unit: markup, Per: []throttle.Key{throttle.Tenant()}, Limit: budget.TokenBucket(1e9, time.Hour, 1e9)},
		}}},
		Base: roundTripFunc(func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
		}),
	}))
	for i := range n {
		must(0, tr.Charge(context.Background(), throttle.Budget{Host: "api.example.com", Key: []string{fmt.Sprint(i)}}, 1e9-int64(i)))
	}
	return tr
}

// BenchmarkPage also reports how long calls are held up while pages are drawn.
func BenchmarkPage(b *testing.B) {
	for _, keys := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(keys), func(b *testing.B) {
			tr := withKeys(keys)
			defer tr.Close()
			ctx, cancel := context.WithCancel(b.Context())
			timed := make(chan []time.Duration)
			go func() {
				var took []time.Duration
				for ctx.Err() == nil {
					start := time.Now()
					call(ctx, tr, "other", "api.example.com/")
					took = append(took, time.Since(start))
					time.Sleep(100 * time.Microsecond)
				}
				timed <- took
			}()
			b.ReportAllocs()
			for b.Loop() {
				render(tr, "/")
			}
			cancel()
			if took := slices.Sorted(slices.Values(<-timed)); len(took) > 0 {
				b.ReportMetric(float64(took[len(took)*99/100].Microseconds()), "p99-µs/call")
			}
		})
	}
}
