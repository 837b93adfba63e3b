package throttle_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/fleettest"
)

func TestConfigErrorSaysWhere(t *testing.T) {
	limit := budget.SlidingWindow(1, sec)
	good := rule{Name: "good", Limit: limit}
	second := func(d throttle.Destination) throttle.Config {
		return throttle.Config{Destinations: []throttle.Destination{{Host: "first.example.com", Rules: []rule{good}}, d}}
	}
	secondRule := func(r rule) throttle.Config { return second(throttle.Destination{Host: host, Rules: []rule{good, r}}) }
	for _, c := range []struct {
		cfg               throttle.Config
		destination, rule int
		field             string
	}{
		{throttle.Config{MaxQueue: -1}, -1, -1, "MaxQueue"},
		{throttle.Config{MaxAttempts: -1}, -1, -1, "MaxAttempts"},
		{throttle.Config{MaxBody: -1}, -1, -1, "MaxBody"},
		{second(throttle.Destination{Host: "two words"}), 1, -1, "Host"},
		{second(throttle.Destination{Host: "FIRST.example.com"}), 1, -1, "Host"},
		{secondRule(rule{Plan: "pro", Limit: limit}), 1, -1, "Plan"},
		{secondRule(good), 1, 1, "Name"},
		{secondRule(rule{}), 1, 1, "Limit"},
		{secondRule(rule{Exempt: true}), 1, 1, "Exempt"},
		{secondRule(rule{Limit: limit, Reserve: 1}), 1, 1, "Reserve"},
		{secondRule(rule{Limit: limit, Alert: throttle.Alert{Spent: 2}}), 1, 1, "Alert"},
		{secondRule(rule{Limit: limit, Match: []string{"/{"}}), 1, 1, "Match"},
		{secondRule(rule{Limit: limit, Per: keys{throttle.PathValue("id")}}), 1, 1, "Per"},
	} {
		_, err := throttle.New(c.cfg)
		for _, err := range []error{err, c.cfg.Check()} {
			if e, ok := errors.AsType[*throttle.ConfigError](err); !ok || e.Destination != c.destination || e.Rule != c.rule || e.Field != c.field {
				t.Errorf("got %#v, want %s at %d, %d", err, c.field, c.destination, c.rule)
			}
		}
	}
	if err := secondRule(rule{Limit: limit}).Check(); err != nil {
		t.Error(err)
	}
}

func TestReloadRefusesWhatItWouldIgnore(t *testing.T) {
	cfg := withLimit(budget.SlidingWindow(1, time.Hour))
	cfg.Base = &http.Transport{}
	tr, err := throttle.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	for field, change := range map[string]func(*throttle.Config){
		"Base":    func(c *throttle.Config) { c.Base = &http.Transport{} },
		"Store":   func(c *throttle.Config) { c.Store = fleettest.InMemory(t, time.Now) },
		"Outage":  func(c *throttle.Config) { c.Outage.Timeout = time.Minute },
		"OnEvent": func(c *throttle.Config) { c.OnEvent = func(e throttle.Event) { t.Log(e) } },
	} {
		changed := withLimit(budget.SlidingWindow(2, time.Hour))
		change(&changed)
		if err := tr.Reload(changed); err == nil || !strings.Contains(err.Error(), field) {
			t.Errorf("changing %s: got %v", field, err)
		}
		if u, _ := tr.Usage(bg, throttle.Budget{Host: host}); u.Left != 1 {
			t.Errorf("a refused change of %s left %d", field, u.Left)
		}
	}
	if err := errors.Join(tr.Reload(cfg), tr.Reload(withLimit(budget.Concurrent(1)))); err != nil {
		t.Errorf("with the same fields, and with none: %v", err)
	}
}
