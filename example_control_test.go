package throttle_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
)

func ExampleTransport_Pause() {
	ctx := context.Background()
	tr, err := throttle.New(throttle.Config{Destinations: []throttle.Destination{{
		Host:  "api.example.com",
		Rules: []throttle.Rule{{Name: "daily", Per: []throttle.Key{throttle.Tenant()}, Limit: budget.SlidingWindow(1000, 24*time.Hour)}},
	}}})
	if err != nil {
		log.Fatal(err)
	}
	acme := throttle.Budget{Host: "api.example.com", Rule: "daily", Key: []string{"acme"}}
	err = tr.Pause(ctx, acme, time.Hour)
	if err != nil {
		log.Fatal(err)
	}
	usage, _ := tr.Usage(ctx, acme)
	fmt.Println(usage.Left, usage.Hold.Cause, usage.Hold.Source)

	if err := tr.Resume(ctx, acme); err != nil {
		log.Fatal(err)
	}
	usage, _ = tr.Usage(ctx, acme)
	fmt.Println(usage.Left)
	// Output:
	// 0 pause configured
	// 1000
}

func ExampleTransport_Waiters() {
	tr, err := throttle.New(throttle.ForHost("api.example.com", budget.SlidingWindow(100, time.Minute)))
	if err != nil {
		log.Fatal(err)
	}
	http.DefaultClient.Transport = tr

	// Later, while calls are slow:
	for _, w := range tr.Waiters("api.example.com", 10) {
		fmt.Println(time.Since(w.Since), w.Hold.Cause, w.Hold.Rule, w.Hold.Source, w.Hold.Until)
	}
}
