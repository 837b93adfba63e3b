package throttletest

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"
)

// everySecond makes a call each second, and joins what show says of the responses.
func everySecond(t *testing.T, p *Provider, calls int, show func(*http.Response) string) string {
	t.Helper()
	var shown []string
	for range calls {
		shown = append(shown, show(post(t, p, "")))
		time.Sleep(time.Second)
	}
	return strings.Join(shown, " ")
}

func answer(resp *http.Response) string {
	return strings.TrimSuffix(fmt.Sprint(resp.StatusCode, "/", resp.Header.Get("Retry-After")), "/")
}

func TestFaultsAndLimitsThatChange(t *testing.T) {
	const s = time.Second
	for name, c := range map[string]struct {
		Config
		want string
	}{
		"bare outage":       {Config{Faults: []Fault{Outage(s, 3*s)}}, "200 429 429 200 200"},
		"endless outage":    {Config{Faults: []Fault{Outage(3*s, 0).Status(503).RetryAfter(9 * s)}}, "200 200 200 503/9 503/9"},
		"first fault":       {Config{Faults: []Fault{Outage(0, 2*s).RetryAfter(7 * s), Strays(1)}}, "429/7 429/7 429 429 429"},
		"no strays":         {Config{Faults: []Fault{Strays(0)}}, "200 200 200 200 200"},
		"own wait":          {Config{NoRetryAfter: true, Faults: []Fault{Outage(4*s, 0).RetryAfter(s)}}, "200 200 200 200 429/1"},
		"nothing is spent":  {Config{Limits: []Limit{{Algorithm: SlidingLog(2, time.Minute)}}, Faults: []Fault{Outage(0, 2*s)}}, "429 429 200 200 429/58"},
		"limit for a while": {Config{Limits: []Limit{{Algorithm: SlidingLog(1, time.Minute), From: s, Until: 4 * s}}}, "200 200 429/59 429/58 200"},
	} {
		p := New(c.Config) // outside the bubble, on another clock
		simulate(t, name, func(t *testing.T) { equal(t, "answers", everySecond(t, p, 5, answer), c.want) })
	}
}

func TestStraysComeAtTheirShare(t *testing.T) {
	p := New(Config{Faults: []Fault{Strays(0.1)}})
	for range 5000 {
		post(t, p, "")
	}
	near(t, "strays", float64(p.Counts().Refused), 500, 70)
}

func TestPoisonMayReadTheBody(t *testing.T) {
	p := New(Config{
		Faults: []Fault{Poisoned(func(r *http.Request) bool { return text(r.Body) == "bad" })},
		Accept: func(w http.ResponseWriter, r *http.Request, _ Verdict) { fmt.Fprint(w, text(r.Body)) },
	})
	equal(t, "status", post(t, p, "bad").StatusCode, http.StatusTooManyRequests)
	equal(t, "body", text(post(t, p, "good").Body), "good")
}

func TestDialects(t *testing.T) {
	// What is left, and the reset in seconds from the bubble's start.
	trio := func(resp *http.Response) string {
		shown := resp.Header.Get("X-RateLimit-Remaining")
		var reset int64
		if _, err := fmt.Sscan(resp.Header.Get("X-RateLimit-Reset"), &reset); err == nil {
			shown += fmt.Sprint("@", reset-time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC).Unix())
		}
		return shown
	}
	dated := func(resp *http.Response) string {
		date, _ := http.ParseTime(resp.Header.Get("Date"))
		return fmt.Sprint(trio(resp), "-", time.Since(date))
	}
	ietf := func(resp *http.Response) string {
		return strings.TrimPrefix(resp.Header.Get("RateLimit"), `"default";`)
	}
	bucket, log := TokenBucket(1, 10*time.Second, 3), SlidingLog(3, 10*time.Second)
	for name, c := range map[string]struct {
		algorithm Algorithm
		dialect   Dialect
		show      func(*http.Response) string
		want      string
	}{
		"honest bucket":     {bucket, XRateLimit, trio, "2@10 1@10 0@10 0@10"},
		"honest log":        {log, XRateLimit, trio, "2@10 1@10 0@10 0@10"},
		"full again bucket": {bucket, FullAgain, trio, "2@10 1@20 0@30 0@30"},
		"full again log":    {log, FullAgain, trio, "2@10 1@11 0@12 0@12"},
		"no reset":          {log, NoReset, trio, "2 1 0 0"},
		"IETF":              {log, IETF, ietf, "r=2;t=10 r=1;t=9 r=0;t=8 r=0;t=7"},
		"lagging":           {log, Lagging(NoReset, 2*time.Second), dated, "2-0s 2-0s 2-0s 1-0s"},
		"cached":            {SlidingLog(9, time.Hour), Cached(NoReset, 2, 2*time.Second), dated, "8-0s 8-1s 6-0s 7-2s"},
	} {
		simulate(t, name, func(t *testing.T) {
			p := New(Config{Limits: []Limit{{Algorithm: c.algorithm}}, Headers: c.dialect})
			equal(t, "reports", everySecond(t, p, 4, c.show), c.want)
		})
	}
}

func TestIETFNamesEveryPolicy(t *testing.T) {
	p := New(Config{Headers: IETF, Limits: []Limit{
		{Name: "burst", Algorithm: TokenBucket(5, time.Second, 20)},
		{Name: "daily", Algorithm: FixedWindow(1000, 24*time.Hour)},
	}})
	equal(t, "policies", strings.Join(post(t, p, "").Header.Values("RateLimit-Policy"), ", "), `"burst";q=20;w=4, "daily";q=1000;w=86400`)
}

func TestWrongMannersNameTheirCause(t *testing.T) {
	hourly := SlidingLog(1, time.Hour)
	for want, config := range map[string]Config{
		"fault 0: the share of Strays is 2": {Faults: []Fault{Strays(2)}},
		"from 1m0s until 1s":                {Faults: []Fault{Outage(time.Minute, time.Second)}},
		"negative RetryAfter":               {Faults: []Fault{Strays(1).RetryAfter(-1)}},
		"42 is not the status":              {Faults: []Fault{Strays(1).Status(42)}},
		"from -1s":                          {Limits: []Limit{{Algorithm: hourly, From: -time.Second}}},
		"does not start with a slash":       {Limits: []Limit{{Algorithm: hourly, Path: "users"}}},
		"both Headers and QuotaHeaders":     {Headers: IETF, QuotaHeaders: true},
	} {
		if err := config.check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want one with %q", err, want)
		}
	}
}
