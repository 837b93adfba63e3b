package main

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivertype"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/riverthrottle"
	"github.com/throttle/throttle/sqlitestore"
)

const (
	host = "push.example.com"

	campaignQueue, urgentQueue = "campaign", "urgent"

	// reserve is the part of each day that is kept for urgent messages. Without it,
	// a campaign would spend the whole day's quota in its first minutes.
	reserve = 0.05
)

// A push is one message for one device, and a River job.
type push struct {
	Token  string `json:"token"`
	Text   string `json:"text"`
	Urgent bool   `json:"urgent,omitempty"`
}

func (push) Kind() string { return "push" }

// InsertOpts gives urgent messages workers of their own, which a campaign cannot fill.
func (p push) InsertOpts() river.InsertOpts {
	if p.Urgent {
		return river.InsertOpts{Queue: urgentQueue}
	}
	return river.InsertOpts{Queue: campaignQueue}
}

// A sender is a River client whose jobs keep within the push service's quota.
type sender struct {
	river.WorkerDefaults[push]
	client    *river.Client[*sql.Tx]
	api       *http.Client
	db        *sql.DB
	transport *throttle.Transport
	onSent    func(*river.Job[push])
}

func newSender(db *sql.DB, store *sqlitestore.Store, network http.RoundTripper, q quota) (*sender, error) {
	transport, err := throttle.New(throttle.Config{
		Base:  network,
		Store: store, // so that what was spent outlasts the process
		Destinations: []throttle.Destination{{Host: host, Rules: []throttle.Rule{
			{Name: "second", Limit: budget.SlidingWindow(q.perSecond, time.Second)},
			{Name: "day", Limit: budget.OnClock(q.perDay, q.day, time.UTC), Reserve: reserve},
		}}},
	})
	if err != nil {
		return nil, err
	}
	s := &sender{api: &http.Client{Transport: transport}, db: db, transport: transport}
	workers := river.NewWorkers()
	river.AddWorker(workers, s)
	s.client, err = river.NewClient(riversqlite.New(db), &river.Config{
		Middleware: []rivertype.Middleware{&riverthrottle.Middleware{}},
		Queues:     map[string]river.QueueConfig{campaignQueue: {MaxWorkers: 100}, urgentQueue: {MaxWorkers: 10}},
		Workers:    workers,
		Logger:     slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})),
	})
	return s, err
}

// Work sends one message. If there is no quota for it, the middleware turns the
// error into a snooze until the message's turn.
func (s *sender) Work(ctx context.Context, job *river.Job[push]) error {
	priority := throttle.Bulk
	if job.Args.Urgent {
		priority = throttle.Urgent
	}
	body, err := json.Marshal(job.Args)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(throttle.WithPriority(ctx, priority), http.MethodPost, "https://"+host+"/send", bytes.NewReader(body))
	if err != nil {
		return err
	}
	resp, err := s.api.Do(req)
	if err != nil {
		return err
	}
	if resp.Body.Close(); resp.StatusCode != http.StatusOK {
		return fmt.Errorf("the push service answered %s", resp.Status)
	}
	s.onSent(job)
	return s.complete(context.WithoutCancel(ctx), job)
}

// complete records the job at once. River would do so a little later, with others,
// and a kill in between would send all of those again.
func (s *sender) complete(ctx context.Context, job *river.Job[push]) error {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it does nothing after Commit
	if _, err := river.JobCompleteTx[*riversqlite.Driver](ctx, tx, job); err != nil {
		return err
	}
	return tx.Commit()
}
