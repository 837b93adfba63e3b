package statuspage_test

import (
	"log"
	"net/http"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/statuspage"
)

func ExampleHandler() {
	tr, err := throttle.New(throttle.ForHost("api.example.com", budget.SlidingWindow(100, time.Minute)))
	if err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.Handle("/debug/throttle", statuspage.Handler(tr))
	log.Fatal(http.ListenAndServe("localhost:6060", mux))
}
