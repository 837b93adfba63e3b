package provider_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/provider"
)

func Example() {
	tr, err := throttle.New(throttle.Config{
		Destinations: []throttle.Destination{provider.GitHub(), provider.Slack()},
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, d := range tr.Stats().Destinations {
		fmt.Println(d.Host)
	}
	// Output:
	// api.github.com
	// slack.com
}

func Example_changingAProfile() {
	meta := provider.Meta().WithLimit("messenger-send", budget.SlidingWindow(25, time.Second))
	meta.Plan = "high"

	tr, err := throttle.New(throttle.Config{Destinations: []throttle.Destination{meta}})
	if err != nil {
		log.Fatal(err)
	}
	for _, rule := range []string{"messenger-send", "whatsapp-send"} {
		usage, err := tr.Usage(context.Background(), throttle.Budget{Host: meta.Host, Rule: rule, Key: []string{"123"}})
		fmt.Println(rule, usage.Left, err)
	}
	// Output:
	// messenger-send 25 <nil>
	// whatsapp-send 1000 <nil>
}

func ExampleByName() {
	destinations, err := provider.ByName("Slack")
	if err != nil {
		log.Fatal(err)
	}
	for _, d := range destinations {
		fmt.Println(d.Host)
	}
	// Output:
	// slack.com
	// hooks.slack.com
}
