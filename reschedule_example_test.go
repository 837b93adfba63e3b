package throttle_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
)

func ExampleWithRescheduling() {
	transport, err := throttle.New(throttle.ForHost("mail.example.com", budget.SlidingWindow(2, time.Hour)))
	if err != nil {
		log.Fatal(err)
	}
	work := func(ctx context.Context) error {
		return transport.Do(ctx, throttle.Op{Host: "mail.example.com"}, func(context.Context) (throttle.Verdict, error) {
			fmt.Println("sent")
			return throttle.Verdict{}, nil
		})
	}
	snoozeUntil := func(at time.Time) error { // your job queue's way to put a job back
		fmt.Println("back in", time.Until(at).Round(time.Hour))
		return nil
	}

	runJob := func(ctx context.Context) error {
		ctx = throttle.WithFirstWait(throttle.WithRescheduling(ctx), 10*time.Second)
		ctx, receipt := throttle.WithReceipt(ctx)
		err := work(ctx)
		if at := receipt.RescheduleAt(); err != nil && !at.IsZero() {
			return snoozeUntil(at)
		}
		return err
	}
	for range 6 {
		if err := runJob(context.Background()); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// sent
	// sent
	// back in 1h0m0s
	// back in 1h0m0s
	// back in 2h0m0s
	// back in 2h0m0s
}
