package throttle_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/throttletest"
)

func Example() {
	provider := throttletest.Enforcing(throttletest.TokenBucket(100, time.Second, 5))
	cfg := throttle.ForHost("api.example.com", budget.TokenBucket(100, time.Second, 5))
	cfg.Base = provider // leave it out to use the network
	tr, err := throttle.New(cfg)
	if err != nil {
		log.Fatal(err)
	}
	hc := &http.Client{Transport: tr}

	for range 20 {
		resp, err := hc.Get("https://api.example.com/items")
		if err != nil {
			log.Fatal(err)
		}
		resp.Body.Close()
	}
	fmt.Println(provider.Counts().Accepted, "accepted")
	// Output: 20 accepted
}

// One rule for each limit that the provider publishes.
func ExampleConfig() {
	tr, err := throttle.New(throttle.Config{Destinations: []throttle.Destination{{
		Host: "api.example.com",
		Plan: "free",
		Rules: []throttle.Rule{
			{Name: "account", Plan: "free", Limit: budget.SlidingWindow(60, time.Minute)},
			{Name: "account", Plan: "pro", Limit: budget.TokenBucket(100, time.Second, 200)},
			{Name: "deletes", Plan: "free", Match: []string{"DELETE /"}, Forbid: true},
			{
				Name:  "posts",
				Match: []string{"POST /v1/channels/{channel}/messages"},
				Per:   []throttle.Key{throttle.Tenant(), throttle.PathValue("channel")},
				Limit: budget.LeakyBucket(1, time.Second),
			},
		},
	}}})
	if err != nil {
		log.Fatal(err)
	}

	if err := tr.SetPlan("api.example.com", "pro"); err != nil {
		log.Fatal(err)
	}
	usage, err := tr.Usage(context.Background(), throttle.Budget{Host: "api.example.com", Rule: "account"})
	fmt.Println(usage.Left, err)
	// Output: 200 <nil>
}

func ExampleRule() {
	pacific := time.FixedZone("PST", -8*60*60) // or time.LoadLocation, for daylight saving
	rules := []throttle.Rule{
		// A daily quota, of which a tenth is kept for urgent calls.
		{Name: "day", Limit: budget.OnClock(10_000, 24*time.Hour, pacific), Reserve: 0.1},
		// A lower limit for one region at night.
		{
			Name:   "night",
			When:   func(c *throttle.Call) bool { return c.Field("region") == "west" },
			During: throttle.Between(1*time.Hour, 6*time.Hour, pacific),
			Limit:  budget.SlidingWindow(10, time.Minute),
		},
		// Tokens for each model, estimated from the size of the body.
		{
			Name:  "tokens",
			Per:   []throttle.Key{throttle.BodyField("model")},
			Unit:  "tokens",
			Cost:  func(c *throttle.Call) int64 { return int64(len(c.Body()) / 4) },
			Limit: budget.TokenBucket(90_000, time.Minute, 90_000),
		},
		{Name: "search", Match: []string{"/search"}, Cost: throttle.Flat(5), Limit: budget.SlidingWindow(100, time.Minute)},
		{Name: "in-flight", Limit: budget.Concurrent(8)},
		{Name: "long-polls", Match: []string{"GET /updates"}, Exempt: true},
	}
	_, err := throttle.New(throttle.Config{Destinations: []throttle.Destination{{Host: "api.example.com", Rules: rules}}})
	fmt.Println(err)
	// Output: <nil>
}

// A budget that is keyed on who is calling outlasts any number of tokens.
func ExampleTenant() {
	ctx, auth := context.Background(), throttletest.Enforcing()
	tr, err := throttle.New(throttle.Config{
		Destinations: []throttle.Destination{{
			Host:  "api.example.com",
			Base:  auth, // adds the token of throttle.TenantFrom(req.Context())
			Rules: []throttle.Rule{{Name: "user", Per: []throttle.Key{throttle.Tenant()}, Limit: budget.SlidingWindow(100, time.Hour)}},
		}},
	})
	ctx = throttle.WithTenant(ctx, "user-42")
	if err != nil {
		log.Fatal(err)
	}

	for _, token := range []string{"first", "second", "third"} {
		req, _ := http.NewRequestWithContext(ctx, http.MethodGet, "https://api.example.com/me", nil)
		req.Header.Set("Authorization", "Bearer "+token)
		resp, err := tr.RoundTrip(req)
		if err != nil {
			log.Fatal(err)
		}
		resp.Body.Close()
	}
	usage, _ := tr.Usage(ctx, throttle.Budget{Host: "api.example.com", Key: []string{"user-42"}})
	fmt.Println(usage.Spent)
	// Output: 3
}

func ExampleError() {
	cfg := throttle.ForHost("api.example.com", budget.SlidingWindow(1, time.Hour))
	cfg.Base = throttletest.Enforcing()
	tr, _ := throttle.New(cfg)
	hc := &http.Client{Transport: tr}

	for range 2 {
		resp, err := hc.Get("https://api.example.com/items?token=secret")
		if refusal, ok := errors.AsType[*throttle.Error](err); ok {
			fmt.Println(refusal.Err, "- come back in", time.Until(refusal.RetryAt).Round(time.Minute))
		} else if err != nil {
			log.Print(throttle.Redact(err)) // without the path and query
		} else {
			resp.Body.Close()
		}
	}
	// Output: the wait is too long - come back in 1h0m0s
}

// A stream reports what it used only at its end.
func ExampleReceipt() {
	tr, _ := throttle.New(throttle.Config{Base: throttletest.Enforcing(), Destinations: []throttle.Destination{{
		Host:  "api.example.com",
		Rules: []throttle.Rule{{Unit: "tokens", Limit: budget.SlidingWindow(10_000, time.Minute)}},
	}}})
	stream := func(ctx context.Context) int64 {
		req, _ := http.NewRequestWithContext(ctx, http.MethodPost, "https://api.example.com/completions", nil)
		resp, err := tr.RoundTrip(req)
		if err != nil {
			log.Fatal(err)
		}
		resp.Body.Close()
		return 650
	}

	ctx := context.Background()
	ctx, receipt := throttle.WithReceipt(throttle.WithCost(ctx, "tokens", 1800))
	used := stream(ctx)
	receipt.Correct("tokens", used)

	usage, _ := tr.Usage(ctx, throttle.Budget{Host: "api.example.com"})
	fmt.Println(usage.Spent)
	// Output: 650
}

// A provider that throttles with a 403, and uses 429 for an unpaid bill.
func ExampleClassify() {
	classify := func(r *throttle.Reply) throttle.Verdict {
		v := throttle.Classify(r)
		switch r.Header.Get("X-Error-Code") {
		case "account_rate":
			v.Kind, v.Rules = throttle.Throttled, []string{"account"}
		case "unpaid":
			v.Kind = throttle.Final
		}
		return v
	}

	for code := range strings.FieldsSeq("account_rate unpaid") {
		fmt.Println(classify(&throttle.Reply{StatusCode: http.StatusForbidden, Header: http.Header{"X-Error-Code": {code}}}).Kind)
	}
	// Output:
	// throttled
	// final
}

func ExampleTransport_Do() {
	tr, _ := throttle.New(throttle.ForHost("db.example.com", budget.TokenBucket(100, time.Second, 10)))
	errSlowDown, queries := errors.New("slow down"), 0
	query := func(context.Context) error {
		if queries++; queries == 1 {
			return errSlowDown
		}
		return nil
	}

	ctx := context.Background()
	err := tr.Do(ctx, throttle.Op{Host: "db.example.com", Name: "query"}, func(ctx context.Context) (throttle.Verdict, error) {
		err := query(ctx)
		if errors.Is(err, errSlowDown) {
			return throttle.Verdict{Kind: throttle.Throttled, Wait: 10 * time.Millisecond}, err
		}
		return throttle.Verdict{}, err
	})
	fmt.Println(queries, err)
	// Output: 2 <nil>
}

func ExampleTransport_Acquire() {
	tr, _ := throttle.New(throttle.ForHost("feed.example.com", budget.Concurrent(2)))
	ctx := context.Background()

	permit, err := tr.Acquire(ctx, throttle.Op{Host: "feed.example.com", Name: "subscribe"})
	if err != nil {
		log.Fatal(err)
	}
	defer permit.Release()
	permit.Report(throttle.Verdict{}) // once the server has accepted the call

	usage, _ := tr.Usage(ctx, throttle.Budget{Host: "feed.example.com"})
	fmt.Println(usage.Left, "slot is left")
	// Output: 1 slot is left
}

func ExampleTransport_Bind() {
	tr, _ := throttle.New(throttle.Config{Base: throttletest.Enforcing(), Destinations: []throttle.Destination{{
		Host:  "api.example.com",
		Rules: []throttle.Rule{{Per: []throttle.Key{throttle.Tenant()}, Limit: budget.SlidingWindow(100, time.Hour)}},
	}}})
	ctx := context.Background()

	hc := &http.Client{Transport: tr.Bind(throttle.WithTenant(ctx, "acme"))}
	resp, err := hc.Get("https://api.example.com/items") // as an SDK would, with no context
	if err != nil {
		log.Fatal(err)
	}
	resp.Body.Close()

	usage, _ := tr.Usage(ctx, throttle.Budget{Host: "api.example.com", Key: []string{"acme"}})
	fmt.Println(usage.Spent)
	// Output: 1
}

func ExampleTransport_Pause() {
	ctx := context.Background()
	tr, err := throttle.New(throttle.Config{Destinations: []throttle.Destination{{
		Host:  "api.example.com",
		Rules: []throttle.Rule{{Name: "daily", Per: []throttle.Key{throttle.Tenant()}, Limit: budget.SlidingWindow(1000, 24*time.Hour)}},
	}}})
	if err != nil {
		log.Fatal(err)
	}
	acme := throttle.Budget{Host: "api.example.com", Rule: "daily", Key: []string{"acme"}}
	err = tr.Pause(ctx, acme, time.Hour)
	if err != nil {
		log.Fatal(err)
	}
	usage, _ := tr.Usage(ctx, acme)
	fmt.Println(usage.Left, usage.Hold.Cause, usage.Hold.Source)

	if err := tr.Resume(ctx, acme); err != nil {
		log.Fatal(err)
	}
	usage, _ = tr.Usage(ctx, acme)
	fmt.Println(usage.Left)
	// Output:
	// 0 pause configured
	// 1000
}

func ExampleTransport_Waiters() {
	tr, err := throttle.New(throttle.ForHost("api.example.com", budget.SlidingWindow(100, time.Minute)))
	if err != nil {
		log.Fatal(err)
	}
	http.DefaultClient.Transport = tr

	// Later, while calls are slow:
	for _, w := range tr.Waiters("api.example.com", 10) {
		fmt.Println(time.Since(w.Since), w.Hold.Cause, w.Hold.Rule, w.Hold.Source, w.Hold.Until)
	}
}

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

func ExampleNewReply() {
	classify := func(r *throttle.Reply) throttle.Verdict {
		v := throttle.Classify(r)
		if strings.Contains(string(r.Body(1024)), "too_fast") {
			v.Kind = throttle.Throttled
		}
		return v
	}

	reply := throttle.NewReply(&http.Response{
		StatusCode: http.StatusOK,
		Body:       io.NopCloser(strings.NewReader(`{"error":"too_fast"}`)),
	})
	fmt.Println(classify(reply).Kind)
	// Output: throttled
}

func ExampleTransport_Suggest() {
	cfg := throttle.ForHost("api.example.com", budget.SlidingWindow(90, time.Minute))
	cfg.Base = throttletest.New(throttletest.Config{ // in place of the network
		Limits:  []throttletest.Limit{{Algorithm: throttletest.FixedWindowFromFirstCall(30, time.Minute)}},
		Headers: throttletest.XRateLimit,
	})
	cfg.Observe = true
	tr, err := throttle.New(cfg)
	if err != nil {
		log.Fatal(err)
	}

	for range 100 {
		resp, err := (&http.Client{Transport: tr}).Get("https://api.example.com/")
		if err != nil {
			log.Fatal(err)
		}
		resp.Body.Close()
	}
	for _, rule := range tr.Suggest() {
		fmt.Println(rule)
	}
	// Output: {Limit: budget.FixedWindow(30, time.Minute)}, // api.example.com: stated, in place of the limit of "rule-1"
}

func ExampleWriteRefusal() {
	tr, err := throttle.New(throttle.Config{Base: throttletest.Enforcing(), Destinations: []throttle.Destination{{
		Host: "sms.example.com",
		Rules: []throttle.Rule{
			{Name: "codes", Cap: true, Per: []throttle.Key{throttle.BodyField("to")}, Limit: budget.SlidingWindow(3, 10*time.Minute)},
		},
	}}})
	if err != nil {
		log.Fatal(err)
	}
	hc := &http.Client{Transport: tr}
	sendCode := func(w http.ResponseWriter, phone string) {
		resp, err := hc.PostForm("https://sms.example.com/send", url.Values{"to": {phone}})
		if throttle.WriteRefusal(w, err) {
			return
		}
		if err != nil {
			http.Error(w, "the code could not be sent", http.StatusBadGateway)
			return
		}
		resp.Body.Close()
	}

	for range 4 {
		w := httptest.NewRecorder()
		sendCode(w, "+15550100")
		fmt.Printf("%d %q\n", w.Code, w.Header().Get("Retry-After"))
	}
	// Output:
	// 200 ""
	// 200 ""
	// 200 ""
	// 429 "600"
}

func ExampleWithJob() {
	transport, err := throttle.New(throttle.ForHost("mail.example.com", budget.SlidingWindow(5, time.Hour)))
	if err != nil {
		log.Fatal(err)
	}
	recipients := []string{"ann", "bob"}
	work := func(ctx context.Context) error {
		ctx = throttle.WithJobCalls(ctx, len(recipients))
		for _, name := range recipients {
			err := transport.Do(ctx, throttle.Op{Host: "mail.example.com"}, func(context.Context) (throttle.Verdict, error) {
				fmt.Println("sent to", name)
				return throttle.Verdict{}, nil
			})
			if err != nil {
				return err
			}
		}
		return nil
	}

	// These two are your job queue's.
	snoozeUntil := func(at time.Time, ticket string) error {
		fmt.Println("put off, with a ticket:", at.After(time.Now()) && ticket != "")
		return nil
	}
	runNow := func(string) {}

	runJob := func(ctx context.Context, kind, savedTicket string) error {
		ctx, run := throttle.WithJob(ctx, throttle.Job{Kind: kind, Ticket: savedTicket})
		defer run.End() // in case of a panic
		err := work(ctx)
		turn := run.End()
		if turn.Wake != "" {
			runNow(turn.Wake) // the sleeping jobs whose tickets begin with it
		}
		if err != nil && !turn.At.IsZero() {
			return snoozeUntil(turn.At, turn.Ticket)
		}
		return err
	}
	for range 3 {
		if err := runJob(context.Background(), "newsletter", ""); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// sent to ann
	// sent to bob
	// sent to ann
	// sent to bob
	// put off, with a ticket: true
}
