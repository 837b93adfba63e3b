package simulate

import (
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/throttletest"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func limits(texts string) (all []budget.Limit) {
	for text := range strings.SplitSeq(texts, ";") {
		all = append(all, must(budget.Parse(text)))
	}
	return all
}

// bubbleStart is the time at which a synctest bubble begins.
var bubbleStart = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

func setup(texts string, roundTrip time.Duration) Setup {
	s := Setup{RoundTrip: roundTrip, Start: bubbleStart}
	for _, limit := range limits(texts) {
		s.Rules = append(s.Rules, Rule{Limit: limit})
	}
	return s
}

func configOf(s *Scenario) throttle.Config {
	d := throttle.Destination{Host: "api.example.com"}
	for _, r := range s.Rules {
		d.Rules = append(d.Rules, throttle.Rule{Limit: r.Limit, Cost: throttle.Flat(r.cost()), Reserve: r.Reserve})
	}
	return throttle.Config{
		Base:         throttletest.New(throttletest.Config{Network: throttletest.Network{Delay: s.RoundTrip / 2}}),
		Destinations: []throttle.Destination{d}, MaxWait: s.MaxWait, MaxQueue: s.MaxQueue,
	}
}

func TestAgreesWithTheTransport(t *testing.T) {
	for _, texts := range []string{
		"10/s", "20/m fixed", "10/s burst 5", "5/s leaky", "20/10s counter", "30/m clock UTC", "50/s burst 10;60/m", "100/s;3 concurrent",
	} {
		for _, roundTrip := range []time.Duration{100 * time.Millisecond, 3 * time.Second} {
			s := must(New(setup(texts, roundTrip)))
			for _, traffic := range []Traffic{must(Backlog(150)), must(s.Edge()), must(Steady(limits("13/s")[0], 10*time.Second))} {
				got := must(s.Run(traffic)).SDK
				want := finishOnTransport(t, s, traffic)
				if off := (time.Duration(got.Finish) - want).Abs(); off > want/100 || got.Throttled != 0 {
					t.Errorf("%s, round trip %v, %s: finishes in %v with %d throttled; the Transport takes %v",
						texts, roundTrip, traffic.description, time.Duration(got.Finish), got.Throttled, want)
				}
			}
		}
	}
}

func finishOnTransport(t *testing.T, s *Scenario, traffic Traffic) (took time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		cfg := configOf(s)
		cfg.MaxWait = time.Hour
		client, start := &http.Client{Transport: must(throttle.New(cfg))}, time.Now()
		var wg sync.WaitGroup
		for _, at := range traffic.arrivals {
			wg.Go(func() {
				time.Sleep(at)
				if resp, err := client.Get("https://api.example.com/"); err != nil {
					t.Error(err)
				} else {
					resp.Body.Close()
				}
			})
		}
		wg.Wait()
		took = time.Since(start) - traffic.arrivals[0]
	})
	return took
}

func TestProviderCountsThrottles(t *testing.T) {
	s := must(New(setup("5/m;7/h", 0)))
	sends := append(make([]budget.Instant, 6), time.Minute, time.Minute, time.Minute)
	if got := must(s.throttled(schedule{times: sends}, sends)); got != 3 {
		t.Errorf("throttled = %d, want one over the minute and two over the hour", got)
	}
}

func TestWaits(t *testing.T) {
	r := must(must(New(setup("2/m", 0))).Run(must(Backlog(6)))).SDK
	if r.Delayed != 4 || r.MostWaiting != 4 || r.MostInWindow != 2 ||
		r.LongestWait.String() != "2m" || r.MeanWait.String() != "1m" || r.Finish.String() != "2m" {
		t.Errorf("%+v", r)
	}
}

func TestCalendars(t *testing.T) {
	for _, c := range []struct {
		limits, start string
		spent         int64
		calls         int
		finish, binds string
	}{
		{"100/s;1000/day clock America/Los_Angeles", "2027-03-01 15:00", 0, 1001, "2027-03-02 00:00 PST", "1000/24h"},
		{"100/s;1000/day clock America/Los_Angeles", "2027-03-13 15:00", 900, 1101, "2027-03-15 00:00 PDT", "1000/24h"},
		{"1/s;1000/day clock Asia/Kolkata", "2027-03-01 15:00", 0, 570, "2027-03-01 15:09 IST", "1/1s"},
		{"10/h clock Asia/Kolkata", "2027-03-01 15:45", 0, 21, "2027-03-01 17:00 IST", "10/1h"},
		{"10/6h clock Europe/Paris", "2027-03-28 01:00", 0, 21, "2027-03-28 12:00 CEST", "10/6h"},
		{"10/day clock America/Santiago", "2027-09-04 12:00", 0, 21, "2027-09-06 00:00 -03", "10/24h"},
		{"3000/month clock Asia/Tokyo;10/s", "2028-01-20", 2500, 3501, "2028-03-01 00:00 JST", "3000/month"},
	} {
		s := setup(c.limits, 10*time.Millisecond)
		s.Start = must(ParseTime(c.start, s.DateZone()))
		if err := s.SetSpent("", c.spent); err != nil {
			t.Fatal(err)
		}
		got := must(must(New(s)).Run(must(Backlog(c.calls)))).SDK
		if got.FinishesAt.Format("2006-01-02 15:04 MST") != c.finish || !strings.HasPrefix(got.Binding, c.binds) || got.Throttled != 0 {
			t.Errorf("%+v: finishes at %v, bound by %s, with %d throttled", c, got.FinishesAt, got.Binding, got.Throttled)
		}
	}
}

func TestArrivalsMeetTheLimitsOwnMidnight(t *testing.T) {
	for _, file := range []string{"2027-03-01T23:00:00Z\n", "1803942000\n", "15:00:00\n"} {
		s := setup("1/day clock America/Los_Angeles", 0)
		s.Start = time.Time{}
		got := must(must(New(s)).Run(must(ReadArrivals(strings.NewReader(file+file), time.UTC)))).SDK
		if wait := time.Duration(got.LongestWait).Round(time.Minute); wait != 9*time.Hour {
			t.Errorf("%q: waits %v", file, wait)
		}
	}
}

func TestDrawingFitsATerminal(t *testing.T) {
	for _, texts := range []string{"5/60s", "1/ms leaky", "3/7s", "80/s burst 80;1000/day", "1/day", "100000/h"} {
		s := must(New(setup(texts, time.Millisecond)))
		for _, traffic := range []Traffic{must(Backlog(1)), must(Backlog(20_000)), must(Steady(limits("7/m")[0], time.Hour))} {
			var out strings.Builder
			if err := must(s.Run(traffic)).Draw(&out); err != nil {
				t.Fatal(err)
			}
			for line := range strings.Lines(out.String()) {
				if utf8.RuneCountInString(line) > 81 || strings.Contains(line, "%!") {
					t.Errorf("%s: %s", texts, line)
				}
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	second := func(_ any, err error) error { return err }
	for cause, err := range map[string]error{
		"must be a rate":     second(New(setup("4 concurrent", 0))),
		"ever holds":         second(New(Setup{Rules: []Rule{{Limit: limits("5/m")[0], Cost: 6}}})),
		"dates of their own": second(must(New(setup("5/m", 0))).Run(must(ReadArrivals(strings.NewReader("2026-03-01"), time.UTC)))),
		"round trip":         second(New(setup("1/s", -1))),
		"has 0 calls":        second(Backlog(0)),
		"to 10,000,000":      second(Steady(limits("1000/s")[0], 24*time.Hour)),
		"needs a rate":       second(Steady(budget.Unlimited(), time.Hour)),
		"more than 90 years": second(must(New(setup("1/day", 0))).Run(must(Backlog(200_000)))),
	} {
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %s", err, cause)
		}
	}
}

func BenchmarkCampaign(b *testing.B) {
	s, traffic := must(New(setup("80/s burst 80;100000/day", 100*time.Millisecond))), must(Backlog(1_000_000))
	for b.Loop() {
		must(s.Run(traffic))
	}
}

func TestWhatIsSpentIsSpentNow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(20 * time.Hour)
		given := Setup{Rules: []Rule{{Limit: must(budget.Parse("1000/day clock UTC")), Spent: 200}}}
		r := must(must(New(given)).Run(must(Backlog(1000))))
		if left := time.Until(r.Advice.WorkersFinishAt).Round(time.Minute); left != 4*time.Hour {
			t.Errorf("it finishes in %v, and not at midnight", left)
		}
	})
}
