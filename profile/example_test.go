package profile_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/profile"
)

func ExampleParse() {
	const mailer = `
version: 1
upstream: api.mailer.example
rules:
  - {name: mail, match: POST /send, cost: "func:recipients", limit: 100/s}
signs:
  - {status: 403, if: {"body:code": too_fast}, kind: throttled, pause: mail}
`
	funcs := profile.Funcs{Costs: map[string]func(*throttle.Call) int64{
		"recipients": func(c *throttle.Call) int64 { return int64(1 + strings.Count(c.Field("to"), ",")) },
	}}
	destinations, err := profile.Parse([]byte(mailer), funcs)
	if err != nil {
		log.Fatal(err)
	}
	tr, err := throttle.New(throttle.Config{Destinations: destinations})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tr.Stats().Destinations[0].Host)
	// Output: api.mailer.example
}
