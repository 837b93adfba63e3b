package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/sqlitestore"
)

// sqliteJobVariable holds a job, which makes this program a process of the sqlite suite.
const sqliteJobVariable = "THROTTLE_BENCH_SQLITE"

// A sqliteJob is to open a file, and call until a daily limit is spent.
type sqliteJob struct {
	Path           string
	Limit, Workers int
	From           time.Time // when to begin
	Once           bool      // stop after one call
	Endless        bool      // go on trying when the limit is spent
	Marks          bool      // write a byte at the start and for each call sent, which outlives a kill
}

type sqliteTally struct {
	Sent, Outages int
	Took, Slowest time.Duration // Took includes opening the file
}

func init() {
	if text := os.Getenv(sqliteJobVariable); text != "" {
		var j sqliteJob
		err := json.Unmarshal([]byte(text), &j)
		if err == nil {
			err = j.do()
		}
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		os.Exit(0)
	}
}

func (j sqliteJob) mark() {
	if j.Marks {
		_, _ = os.Stdout.Write([]byte{'.'})
	}
}

// RoundTrip is the provider.
func (j sqliteJob) RoundTrip(req *http.Request) (*http.Response, error) {
	j.mark()
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody, Request: req}, nil
}

func (j sqliteJob) do() error {
	time.Sleep(time.Until(j.From))
	j.mark()
	began := time.Now()
	store, err := sqlitestore.Open(j.Path)
	if err != nil {
		return err
	}
	var (
		mu    sync.Mutex
		tally sqliteTally
		lost  error
		wg    sync.WaitGroup
	)
	config := throttle.ForHost("api.example.com", budget.SlidingWindow(j.Limit, 24*time.Hour))
	config.Store, config.Base, config.OnEvent = store, j, func(e throttle.Event) {
		if e.Kind == throttle.EventStoreDown {
			mu.Lock()
			defer mu.Unlock()
			tally.Outages++
		}
	}
	transport, err := throttle.New(config)
	if err != nil {
		return err
	}
	for range j.Workers {
		wg.Go(func() {
			req, _ := http.NewRequest(http.MethodGet, "https://api.example.com/", nil)
			for more := true; more; {
				at := time.Now()
				_, err := transport.RoundTrip(req)
				mu.Lock()
				if tally.Slowest = max(tally.Slowest, time.Since(at)); err == nil {
					tally.Sent++
				} else if !errors.Is(err, throttle.ErrWaitTooLong) {
					lost = err
				}
				more = lost == nil && !j.Once && (err == nil || j.Endless)
				mu.Unlock()
			}
		})
	}
	wg.Wait()
	mu.Lock()
	defer mu.Unlock()
	tally.Took = time.Since(began)
	return errors.Join(lost, store.Close(), json.NewEncoder(os.Stdout).Encode(tally))
}
