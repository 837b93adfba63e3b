package riverthrottle_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivertype"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/riverthrottle"
)

type Ping struct{ URL string }

func (Ping) Kind() string { return "ping" }

func Example() {
	ctx := context.Background()
	transport, err := throttle.New(throttle.ForHost("api.example.com", budget.OnClock(10_000, 24*time.Hour, time.UTC)))
	if err != nil {
		log.Fatal(err)
	}
	api := &http.Client{Transport: transport}

	// An ordinary worker, which knows nothing of quotas.
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[Ping]) error {
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, job.Args.URL, nil)
		if err != nil {
			return err
		}
		resp, err := api.Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			return fmt.Errorf("the API answered %s", resp.Status)
		}
		return nil
	}))

	pool, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	jobs, err := river.NewClient(riverpgxv5.New(pool), &river.Config{
		Middleware: []rivertype.Middleware{&riverthrottle.Middleware{}},
		Queues:     map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 100}},
		Workers:    workers,
	})
	if err != nil {
		log.Fatal(err)
	}
	if err := jobs.Start(ctx); err != nil {
		log.Fatal(err)
	}
	<-jobs.Stopped()
}
