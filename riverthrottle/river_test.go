package riverthrottle_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/ncruces/go-sqlite3/driver"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/riverqueue/river/rivertype"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/riverthrottle"
	"github.com/throttle/throttle/sqlitestore"
)

// The backlog is longer than the 5 s after which River takes a snoozed job out of its queue.
const backlog, perSecond = 400, 50

// An api notes the calls that it gets. It enforces nothing, since a test machine
// under load delays calls by any amount.
type api struct {
	*httptest.Server
	mu          sync.Mutex
	calls       map[string]int // by path
	first, last time.Time
}

func startAPI(t *testing.T) *api {
	a := &api{calls: map[string]int{}}
	a.Server = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.calls[r.URL.Path]++
		a.last = time.Now()
	}))
	t.Cleanup(a.Close)
	return a
}

// startWorkers starts a River client whose calls keep to perSecond, with any others on the store.
func startWorkers[Tx any](db riverdriver.Driver[Tx], store *sqlitestore.Store) (*river.Client[Tx], error) {
	cfg := throttle.ForHost("127.0.0.1", budget.SlidingWindow(perSecond, time.Second))
	if store != nil {
		cfg.Store = store
	}
	transport, err := throttle.New(cfg)
	if err != nil {
		return nil, err
	}
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[Ping]) error {
		return caller{&http.Client{Transport: transport}}.post(ctx, job.Args.URL)
	}))
	client, err := river.NewClient(db, &river.Config{
		Middleware: []rivertype.Middleware{&riverthrottle.Middleware{}},
		Queues:     map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 50}},
		Workers:    workers,
		Logger:     slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return nil, err
	}
	return client, client.Start(context.Background())
}

// drain has workers empty a backlog of jobs with one attempt each, and returns the jobs.
func drain[Tx any](t *testing.T, db riverdriver.Driver[Tx], startWorkers func()) []*rivertype.JobRow {
	ctx, a := t.Context(), startAPI(t)
	migrator, err := rivermigrate.New(db, &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	must(t, err)
	client, err := river.NewClient(db, &river.Config{})
	must(t, err)
	startWorkers()

	inserts := make([]river.InsertManyParams, backlog)
	for i := range inserts {
		inserts[i] = river.InsertManyParams{Args: Ping{fmt.Sprint(a.URL, "/", i)}, InsertOpts: &river.InsertOpts{MaxAttempts: 1}}
	}
	a.first = time.Now()
	_, err = client.InsertMany(ctx, inserts)
	must(t, err)

	var jobs []*rivertype.JobRow
	for len(jobs) < backlog {
		time.Sleep(300 * time.Millisecond)
		list, err := client.JobList(ctx, river.NewJobListParams().First(backlog).States(rivertype.JobStateCompleted, rivertype.JobStateDiscarded))
		must(t, err)
		if jobs = list.Jobs; time.Since(a.first) > 3*time.Minute {
			t.Fatalf("only %d jobs have ended", len(jobs))
		}
	}
	a.check(t, jobs)
	return jobs
}

func (a *api) check(t *testing.T, jobs []*rivertype.JobRow) {
	a.mu.Lock()
	defer a.mu.Unlock()
	runs := 0
	for i, job := range jobs {
		var metadata struct{ Snoozes int }
		must(t, json.Unmarshal(job.Metadata, &metadata))
		runs += 1 + metadata.Snoozes
		if job.State != rivertype.JobStateCompleted || job.Attempt != 1 {
			t.Errorf("a job is %s after %d attempts: %v", job.State, job.Attempt, job.Errors)
		}
		if calls := a.calls[fmt.Sprint("/", i)]; calls != 1 {
			t.Errorf("job %d made %d calls", i, calls)
		}
	}
	t.Logf("%.2f runs a job, in %v", float64(runs)/backlog, a.last.Sub(a.first))
	if runs > 3*backlog { // about two, and more on a machine under load
		t.Errorf("%d jobs ran %d times", backlog, runs)
	}
	if took := a.last.Sub(a.first); took < (backlog/perSecond-1)*time.Second {
		t.Errorf("the calls took %v, which is less than their limit allows", took)
	}
}

func TestOnSQLite(t *testing.T) {
	t.Parallel()
	pool, err := driver.Open("file:" + filepath.Join(t.TempDir(), "river.db") + "?_pragma=journal_mode(wal)&_pragma=synchronous(normal)")
	must(t, err)
	t.Cleanup(func() { pool.Close() })
	pool.SetMaxOpenConns(1)
	db := riversqlite.New(pool)
	drain[*sql.Tx](t, db, func() {
		client, err := startWorkers[*sql.Tx](db, nil)
		must(t, err)
		t.Cleanup(func() { _ = client.Stop(context.Background()) })
	})
}

// These make the test's program a worker process.
const databaseVariable, storeVariable = "RIVERTHROTTLE_TEST_DATABASE", "RIVERTHROTTLE_TEST_STORE"

func TestMain(m *testing.M) {
	if os.Getenv(databaseVariable) == "" {
		os.Exit(m.Run())
	}
	pool, err := pgxpool.New(context.Background(), os.Getenv(databaseVariable))
	if err != nil {
		log.Fatal(err)
	}
	store, err := sqlitestore.Open(os.Getenv(storeVariable))
	if err != nil {
		log.Fatal(err)
	}
	if _, err := startWorkers(riverpgxv5.New(pool), store); err != nil {
		log.Fatal(err)
	}
	fmt.Println()
	_, _ = io.Copy(io.Discard, os.Stdin) // until the test ends, however it does
}

func TestOnPostgresWithThreeProcesses(t *testing.T) {
	t.Parallel()
	url, storePath := startPostgres(t), filepath.Join(t.TempDir(), "quota.db")
	pool, err := pgxpool.New(t.Context(), url)
	must(t, err)
	t.Cleanup(pool.Close)
	jobs := drain(t, riverpgxv5.New(pool), func() {
		for range 3 {
			worker := exec.Command(os.Args[0])
			worker.Env, worker.Stderr = append(os.Environ(), databaseVariable+"="+url, storeVariable+"="+storePath), os.Stderr
			alive, err := worker.StdinPipe()
			must(t, err)
			started, err := worker.StdoutPipe()
			must(t, err)
			must(t, worker.Start())
			t.Cleanup(func() {
				alive.Close()
				_ = worker.Wait() // a failure shows in the jobs
			})
			_, err = started.Read(make([]byte, 1))
			must(t, err)
		}
	})
	processes := map[string]bool{}
	for _, job := range jobs {
		for _, id := range job.AttemptedBy {
			processes[id] = true
		}
	}
	if len(processes) < 2 {
		t.Errorf("only %v ran jobs", processes)
	}
}
