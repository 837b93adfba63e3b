package sqlitestore_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/sqlitestore"
	"github.com/throttle/throttle/throttletest"
)

// A program that may send two emails a day runs three times.
func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	program := func() {
		store, err := sqlitestore.Open(filepath.Join(dir, "throttle.db"))
		if err != nil {
			log.Fatal(err)
		}
		defer store.Close()
		cfg := throttle.ForHost("api.example.com", budget.SlidingWindow(2, 24*time.Hour))
		cfg.Store = store

		cfg.Base = throttletest.Enforcing() // in place of the network
		transport, err := throttle.New(cfg)
		if err != nil {
			log.Fatal(err)
		}
		defer transport.Close()
		resp, err := (&http.Client{Transport: transport}).Post("https://api.example.com/emails", "", nil)
		if err != nil {
			fmt.Println("the quota is spent:", errors.Is(err, throttle.ErrWaitTooLong))
			return
		}
		resp.Body.Close()
		fmt.Println(resp.Status)
	}
	program()
	program()
	program()
	// Output:
	// 200 OK
	// 200 OK
	// the quota is spent: true
}

// A program that starts in the middle of the day records what was sent before it.
func Example_charge() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	cfg := throttle.ForHost("api.example.com", budget.SlidingWindow(100, 24*time.Hour))
	store, err := sqlitestore.Open(filepath.Join(dir, "throttle.db"))
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()
	cfg.Store = store
	transport, err := throttle.New(cfg)
	if err != nil {
		log.Fatal(err)
	}
	defer transport.Close() // before the store

	ctx := context.Background()
	err = transport.Charge(ctx, throttle.Budget{Host: "api.example.com"}, 60)
	if err != nil {
		log.Fatal(err)
	}
	usage, err := transport.Usage(ctx, throttle.Budget{Host: "api.example.com"})
	fmt.Println(usage.Left, err)
	// Output: 40 <nil>
}
