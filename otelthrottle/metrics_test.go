package otelthrottle_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/attribute"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/throttletest"
)

func TestMetricsFollowTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMeters()
		rt := m.wrap(throttle.Config{Destinations: []throttle.Destination{{Host: "api.example.com", Rules: []throttle.Rule{
			{Name: "calls", Limit: budget.SlidingWindow(2, time.Minute)},
			{Name: "text", Unit: "tokens", Cost: throttle.Flat(30), Limit: budget.SlidingWindow(1000, time.Hour)},
		}}}})
		var calls sync.WaitGroup
		for range 3 {
			calls.Go(func() { mustGet(t.Context(), t, rt, api) })
		}
		synctest.Wait()
		if get(throttle.WithMaxWait(t.Context(), 0), rt, api) == nil {
			t.Error("a call over the limit went without waiting")
		}
		m.expect(t, map[string]float64{
			"throttle.attempts api.example.com":                          2,
			"throttle.queue.size api.example.com":                        1,
			"throttle.refusals api.example.com":                          1,
			"throttle.rule.attempts api.example.com text":                2,
			"throttle.rule.refusals api.example.com calls":               1,
			"throttle.rule.refusals api.example.com text":                0,
			"throttle.budget.limit tokens api.example.com text":          1000,
			"throttle.budget.usage spent tokens api.example.com text":    60,
			"throttle.budget.usage left tokens api.example.com text":     940,
			"throttle.budget.usage left requests api.example.com calls":  0,
			"throttle.wait.duration:count wait_too_long api.example.com": 1,
		})

		start := time.Now()
		calls.Wait()
		waited := time.Since(start).Seconds()
		m.expect(t, map[string]float64{
			"throttle.attempts api.example.com":              3,
			"throttle.queue.size api.example.com":            0,
			"throttle.queue.time api.example.com":            waited,
			"throttle.rule.queue.time api.example.com calls": waited,
			"throttle.wait.duration:count api.example.com":   3,
			"throttle.wait.duration:zero api.example.com":    2,
			"throttle.wait.duration:sum api.example.com":     waited,
		})
	})
}

func TestThrottlesAndPausesAreCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMeters()
		cfg := throttle.ForHost("api.example.com", budget.Unlimited())
		cfg.Base = throttletest.Enforcing(throttletest.SlidingLog(1, time.Minute))
		rt := m.wrap(cfg)
		mustGet(t.Context(), t, rt, api)
		mustGet(t.Context(), t, rt, api)
		m.expect(t, map[string]float64{
			"throttle.attempts api.example.com":            3,
			"throttle.throttles api.example.com":           1,
			"throttle.pauses api.example.com":              1,
			"throttle.wait.duration:count api.example.com": 2,
		})
		for name := range m.series() {
			if strings.HasPrefix(name, "throttle.budget.limit") {
				t.Errorf("an unlimited rule has %s", name)
			}
		}
	})
}

func TestPausesInForceAreAGauge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMeters()
		cfg := throttle.Config{Destinations: []throttle.Destination{{Host: "api.example.com", Rules: []throttle.Rule{{Name: "calls", Limit: budget.Unlimited()}}}}}
		cfg.Base, cfg.MaxAttempts = throttletest.Enforcing(throttletest.SlidingLog(1, time.Minute)), 1
		rt := m.wrap(cfg)
		mustGet(t.Context(), t, rt, api)
		_ = get(t.Context(), rt, api)
		for _, want := range []float64{1, 0} {
			m.expect(t, map[string]float64{
				"throttle.paused api.example.com stated":            want,
				"throttle.paused api.example.com configured":        0,
				"throttle.rule.paused api.example.com stated calls": want,
			})
			time.Sleep(2 * time.Minute)
		}
	})
}

func TestSeriesDoNotGrowWithKeysOrHosts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMeters()
		rt := m.wrap(throttle.Config{Destinations: []throttle.Destination{{Host: "*.example.com", Rules: []throttle.Rule{
			{Name: "shop", Per: []throttle.Key{throttle.Host(), throttle.Tenant()}, Limit: budget.SlidingWindow(5, time.Hour)},
		}}}})
		var few int
		for i := range 300 {
			ctx := throttle.WithTenant(t.Context(), fmt.Sprint("secret", i))
			mustGet(ctx, t, rt, fmt.Sprintf("https://secret%d.example.com/secret?secret", i))
			mustGet(ctx, t, rt, fmt.Sprintf("https://secret%d.example.org/", i))
			if i == 0 {
				few = len(m.series())
			}
		}
		if all := m.series(); len(all) != few || strings.Contains(fmt.Sprint(all), "secret") {
			t.Errorf("%d series became %d: %v", few, len(all), all)
		}
		m.expect(t, map[string]float64{
			"throttle.budget.count *.example.com shop":   300,
			"throttle.unmatched.requests":                300,
			"throttle.wait.duration:count *.example.com": 300,
			"throttle.wait.duration:count *":             300,
		})
	})
}

func TestTransportsShareAProviderUntilClosed(t *testing.T) {
	m := newMeters()
	cfg := throttle.ForHost("api.example.com", budget.Concurrent(1))
	a, b := m.wrap(cfg, attribute.String("app", "a")), m.wrap(cfg, attribute.String("app", "b"))
	mustGet(context.Background(), t, a, api)
	m.expect(t, map[string]float64{
		"throttle.attempts a api.example.com":            1,
		"throttle.attempts b api.example.com":            0,
		"throttle.wait.duration:count a api.example.com": 1,
	})
	must(0, b.Close())
	mustGet(context.Background(), t, b, api)
	if _, ok := m.series()["throttle.attempts b api.example.com"]; ok {
		t.Error("a closed Transport still reports its statistics")
	}
	m.expect(t, map[string]float64{"throttle.attempts a api.example.com": 1})
}

func TestEveryMetricIsDocumented(t *testing.T) {
	m := newMeters()
	mustGet(t.Context(), t, m.wrap(throttle.ForHost("api.example.com", budget.Concurrent(1))), api)
	page, all := string(must(os.ReadFile("../docs/observability.md"))), m.metrics()
	if len(all) == 0 {
		t.Fatal("there are no metrics")
	}
	for _, metric := range all {
		if !strings.Contains(page, "`"+metric.Name+"`") {
			t.Errorf("docs/observability.md lacks %s", metric.Name)
		}
	}
}
