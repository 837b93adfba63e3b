package otelthrottle_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/client"
	"github.com/throttle/throttle/otelthrottle"
	"github.com/throttle/throttle/throttletest"
)

func Example() {
	cfg := throttle.ForHost("api.example.com", budget.TokenBucket(10, time.Second, 20))
	cfg.Base = throttletest.Enforcing() // stands in for the network
	tr, err := throttle.New(cfg)
	if err != nil {
		log.Fatal(err)
	}

	observed, err := otelthrottle.New(tr, otelthrottle.Options{})
	if err != nil {
		log.Fatal(err)
	}
	hc := &http.Client{Transport: otelhttp.NewTransport(observed)}

	resp, err := hc.Get("https://api.example.com/")
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status)
	// Output: 200 OK
}

// Above the retries of package client, a call and its retries are one wait.
func ExampleNew_client() {
	c, err := client.New(client.Config{})
	if err != nil {
		log.Fatal(err)
	}
	c.Transport, err = otelthrottle.New(c.Throttle, otelthrottle.Options{Next: c.Transport})
	if err != nil {
		log.Fatal(err)
	}
}

// Events go to a log, with or without OpenTelemetry.
func Example_log() {
	cfg := throttle.ForHost("api.example.com", budget.TokenBucket(10, time.Second, 20))
	cfg.OnEvent = throttle.LogTo(slog.Default())
	if _, err := throttle.New(cfg); err != nil {
		log.Fatal(err)
	}
}

// Alerts, statistics and usage need no OpenTelemetry either.
func Example_alertsAndStatistics() {
	daily := throttle.Rule{
		Name:  "daily",
		Per:   []throttle.Key{throttle.Tenant()},
		Limit: budget.SlidingWindow(1000, 24*time.Hour),
		Alert: throttle.Alert{Spent: 0.8, CallsPerMinute: 200},
	}
	alerts := make(chan throttle.Event, 1)
	tr, err := throttle.New(throttle.Config{
		Base:         throttletest.Enforcing(), // stands in for the network
		Destinations: []throttle.Destination{{Host: "api.example.com", Rules: []throttle.Rule{daily}}},
		OnEvent:      func(e throttle.Event) { alerts <- e },
	})
	if err != nil {
		log.Fatal(err)
	}
	ctx := throttle.WithTenant(context.Background(), "acme")
	req, err := http.NewRequestWithContext(throttle.WithCost(ctx, "requests", 850), http.MethodGet, "https://api.example.com/", nil)
	if err != nil {
		log.Fatal(err)
	}
	resp, err := (&http.Client{Transport: tr}).Do(req)
	if err != nil {
		log.Fatal(err)
	}
	resp.Body.Close()
	alert := <-alerts
	fmt.Println(alert.Kind, alert.Rule, alert.Detail)

	for _, d := range tr.Stats().Destinations {
		fmt.Println(d.Host, "sent", d.Sent, "waiting", d.Waiting, "throttled", d.Throttled)
	}

	usage, err := tr.Usage(ctx, throttle.Budget{Host: "api.example.com", Rule: "daily", Key: []string{"acme"}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("spent", usage.Spent, "left", usage.Left)
	// Output:
	// alert daily 850 of 1000 spent
	// api.example.com sent 1 waiting 0 throttled 0
	// spent 850 left 150
}
