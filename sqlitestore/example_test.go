package sqlitestore_test

import (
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
