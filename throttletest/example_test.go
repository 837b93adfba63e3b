package throttletest_test

import (
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/throttle/throttle/throttletest"
)

func Example() {
	api := throttletest.Enforcing(throttletest.SlidingLog(2, time.Hour))
	hc := &http.Client{Transport: api}
	for range 3 {
		resp, err := hc.Get("https://api.example.com/")
		if err != nil {
			log.Fatal(err)
		}
		resp.Body.Close()
		fmt.Println(resp.Status)
	}
	fmt.Println("refused:", api.Counts().Refused)
	// Output:
	// 200 OK
	// 200 OK
	// 429 Too Many Requests
	// refused: 1
}

// A burst on each side of a minute's boundary gets twice the quota through a fixed window.
func ExampleMeter() {
	boundary := time.Date(2030, 1, 1, 0, 1, 0, 0, time.UTC)
	for _, algorithm := range []throttletest.Algorithm{
		throttletest.FixedWindow(5, time.Minute),
		throttletest.SlidingLog(5, time.Minute),
	} {
		meter, err := throttletest.NewMeter(algorithm)
		if err != nil {
			log.Fatal(err)
		}
		accepted := 0
		for _, at := range []time.Time{boundary.Add(-time.Second), boundary.Add(time.Second)} {
			for range 5 {
				if meter.Allow(at, 1) {
					accepted++
				}
			}
		}
		fmt.Printf("%v: %d accepted, %d bytes kept\n", algorithm, accepted, meter.StateSize())
	}
	// Output:
	// fixed window 5/1m0s: 10 accepted, 16 bytes kept
	// sliding log 5/1m0s: 5 accepted, 40 bytes kept
}

// One object is always refused, however slowly it is called.
func ExamplePoisoned() {
	stuck := func(r *http.Request) bool { return r.URL.Path == "/jobs/7" }
	hc := &http.Client{Transport: throttletest.New(throttletest.Config{
		Faults: []throttletest.Fault{throttletest.Poisoned(stuck).RetryAfter(time.Minute)},
	})}
	for _, path := range []string{"/jobs/7", "/jobs/8"} {
		resp, err := hc.Get("https://api.example.com" + path)
		if err != nil {
			log.Fatal(err)
		}
		resp.Body.Close()
		fmt.Println(path, resp.StatusCode, resp.Header["Retry-After"])
	}
	// Output:
	// /jobs/7 429 [60]
	// /jobs/8 200 []
}

// A bad day: the provider is down for ten minutes, then allows a tenth of its
// quota for twenty, and refuses 2% of calls at random throughout.
func ExampleOutage() {
	hc := &http.Client{Transport: throttletest.New(throttletest.Config{
		Limits: []throttletest.Limit{
			{Algorithm: throttletest.SlidingLog(100, time.Second)},
			{Algorithm: throttletest.SlidingLog(10, time.Second), From: 10 * time.Minute, Until: 30 * time.Minute},
		},
		Faults: []throttletest.Fault{
			throttletest.Outage(0, 10*time.Minute).Status(http.StatusServiceUnavailable).RetryAfter(30 * time.Second),
			throttletest.Strays(0.02),
		},
	})}
	resp, err := hc.Get("https://api.example.com/")
	if err != nil {
		log.Fatal(err)
	}
	resp.Body.Close()
	fmt.Println(resp.Status)
	// Output: 503 Service Unavailable
}

// Each endpoint has a meter of its own, and reports it in the same headers.
func ExampleDialect() {
	hc := &http.Client{Transport: throttletest.New(throttletest.Config{
		Limits: []throttletest.Limit{
			{Path: "/users", Algorithm: throttletest.SlidingLog(300, time.Hour)},
			{Path: "/search", Algorithm: throttletest.SlidingLog(15, time.Hour)},
		},
		Headers: throttletest.XRateLimit,
	})}
	for _, path := range []string{"/users/1", "/search", "/users/2"} {
		resp, err := hc.Get("https://api.example.com" + path)
		if err != nil {
			log.Fatal(err)
		}
		resp.Body.Close()
		fmt.Println(path, resp.Header.Get("X-RateLimit-Remaining"), "of", resp.Header.Get("X-RateLimit-Limit"))
	}
	// Output:
	// /users/1 299 of 300
	// /search 14 of 15
	// /users/2 298 of 300
}
