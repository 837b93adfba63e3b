package retryafter_test

import (
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/throttle/throttle/retryafter"
)

const (
	forever time.Duration = math.MaxInt64
	// date is epoch second 1800000000.
	date = "Date: Fri, 15 Jan 2027 08:00:00 GMT\n"
)

var now = time.Unix(1800000000, 0)

// header builds a header from "Name: value" lines.
func header(lines string) http.Header {
	h := http.Header{}
	for line := range strings.Lines(lines) {
		name, value, _ := strings.Cut(line, ":")
		h.Add(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	return h
}

var waitTests = []struct {
	lines string
	want  time.Duration
}{
	{"Retry-After: 120", 2 * time.Minute},
	{"Retry-After: 0.503", 503 * time.Millisecond},
	{"Retry-After: 2.0", 2 * time.Second},
	{"Retry-After: .5", 500 * time.Millisecond},
	{"Retry-After: 0.0000000001", 1},
	{"Retry-After: 1m0s", time.Minute},
	{"Retry-After: 30S", 30 * time.Second},
	{`Retry-After: "30"`, 30 * time.Second},
	{"Retry-After: 31536000", 365 * 24 * time.Hour},

	{"Retry-After: 1800000007", 7 * time.Second},
	{"Retry-After: 1800000007.25", 7250 * time.Millisecond},
	{"Retry-After: 1800000007250", 7250 * time.Millisecond},
	{"Retry-After: Fri, 15 Jan 2027 08:00:07 GMT", 7 * time.Second},
	{"Retry-After: fri, 15 jan 2027 08:00:07 gmt", 7 * time.Second},
	{"Retry-After: Fri, 15 Jan 2027 08:00:07 UTC", 7 * time.Second},
	{"Retry-After: Fri, 15 Jan 2027 09:00:07 +0100", 7 * time.Second},
	{"Retry-After: Friday, 15-Jan-27 08:00:07 GMT", 7 * time.Second},
	{"Retry-After: Friday, 15-Jan-27 08:00:07 UTC", 7 * time.Second},
	{"Retry-After: Friday, 15-Jan-27 09:00:07 +0100", 7 * time.Second},
	{"Retry-After: Fri, 15-Jan-2027 08:00:07 GMT", 7 * time.Second},
	{"Retry-After: Fri, 15 Jan 2027 08:00:07.5 GMT", 7500 * time.Millisecond},
	{"Retry-After: 2027-01-15 08:00:07 UTC", 7 * time.Second},
	{"Retry-After: Fri Jan 15 08:00:07 2027", 7 * time.Second},
	{"Retry-After: 2027-01-15T08:00:07Z", 7 * time.Second},
	{"Retry-After: 2027-01-15t03:00:07.5-05:00", 7500 * time.Millisecond},
	{"Retry-After: Fri, 15 Jan 2027 08:59:60 GMT", time.Hour},
	{"Retry-After: Wednesday, 15-Jan-70 08:00:00 GMT", time.Date(2070, 1, 15, 8, 0, 0, 0, time.UTC).Sub(now)},

	{"Retry-After: 0,120", 2 * time.Minute},
	{"Retry-After: 120\nRetry-After: 3", 2 * time.Minute},
	{"Retry-After: 3, Fri, 15 Jan 2027 08:00:07 GMT, Fri, 15 Jan 2027 08:00:05 GMT", 7 * time.Second},

	{"Retry-After: 9223372037", forever},
	{"Retry-After: 9223372036.9", forever},
	{"Retry-After: " + strings.Repeat("9", 400), forever},
	{"Retry-After: 9999999999h", forever},
	{"Retry-After: Fri, 31 Dec 9999 23:59:59 GMT", forever},
	{"Retry-After-Ms: 99999999999999999", forever},

	{"", 0},
	{"Retry-After:", 0},
	{"Retry-After: 0", 0},
	{"Retry-After: -1484742195", 0},
	{"Retry-After: -9999999999h", 0},
	{"Retry-After: 1484742195", 0},
	{"Retry-After: Friday, 15-Jan-99 08:00:07 GMT", 0},
	{"Retry-After: Fri, 15 Jan 2027 07:59:59 GMT", 0},
	{"Retry-After: Fri, 15 Jan 2027 08:00:07 PST", 0},
	{"Retry-After: Mon, 29 Feb 2027 08:00:07 GMT", 0},
	{"Retry-After: Fri, 15 Jan 2027 24:00:07 GMT", 0},
	{"Retry-After: Fri, 15 Foo 2028 08:00:07 GMT", 0},
	{"Retry-After: 12abc", 0},
	{"Retry-After: NaN, Inf, 0x10, 1_0, .", 0},
	{"Retry-After: " + strings.Repeat("1,", 4000), 0},

	{"Retry-After-Ms: 250.5\nRetry-After: 1", 250500 * time.Microsecond},
	{"X-Ms-Retry-After-Ms: 250", 250 * time.Millisecond},
	{"Retry-After-Ms: soon\nRetry-After: 1", time.Second},

	{"X-Amz-Retry-After: 1500", 1500 * time.Millisecond},
	{"X-Acme-Retry-After-Millis: 1800000007250", 7250 * time.Millisecond},
	{"X-Retry-After-Ms: 172800000", 48 * time.Hour},
	{"X-Retry-After: 9", 9 * time.Second},
	{"X-RateLimit-Retry-After: 9", 9 * time.Second},
	{"X-Rate-Limit-Retry-After-Seconds: 9", 9 * time.Second},
	{"Retry_After: 9", 9 * time.Second},
	{"X-Retry-In: 9.5s", 9500 * time.Millisecond},
	{"X-Retry-After-Minutes: 1.5", 90 * time.Second},
	{"Retry-After-Items: 9", 9 * time.Second},
	{"X-Retry-After: 9\nRetry-After: 2", 2 * time.Second},
	{"X-Retry-Count: 9\nX-Retry-Interval: 9\nX-Password-Reset: 9", 0},

	{"X-RateLimit-Reset: 30", 30 * time.Second},
	{"RateLimit-Limit: 5\nRateLimit-Reset: 1800000030", 30 * time.Second},
	{"X-RateLimit-Reset-After: 1.5\nX-RateLimit-Reset: 1800000002", 1500 * time.Millisecond},
	{"X-RateLimit-Remaining: -1\nX-RateLimit-Reset: 30", 30 * time.Second},
	{"X-RateLimit-Reset-Requests: 2s\nX-RateLimit-Reset-Tokens: 6m0s", 2 * time.Second},
	{"X-RateLimit-Reset-Minute: 30", 30 * time.Second},
	{"X-RateLimit-Remaining: 0\nX-RateLimit-Reset-Ms: 1500", 1500 * time.Millisecond},
	{"X-Rate-Limit-Requests-Left: 0\nX-Rate-Limit-Time-Reset-Ms: 1500", 1500 * time.Millisecond},
	{"X-Acme-RateLimit-Remaining: 0\nX-Acme-RateLimit-Reset: 30", 30 * time.Second},
	{"X-Acme-RateLimit-Remaining: 4\nX-Acme-RateLimit-Reset: 30", 0},
	{"X-RateLimit-Reset: 30\nAge: 5", 0},

	{"X-RateLimit-Remaining: 0\nX-RateLimit-Reset: 1800000030", 30 * time.Second},
	{"X-RateLimit-Remaining: 0\nX-RateLimit-Reset: 1800000000", time.Second},
	{"X-RateLimit-Remaining: 1\nX-RateLimit-Reset: 30", 0},
	{"X-RateLimit-Remaining: 0\nX-RateLimit-Reset: 30\nRetry-After: 2", 2 * time.Second},
	{"X-RateLimit-Remaining: 0\nX-RateLimit-Reset: 30\nRetry-After: 0", 30 * time.Second},
	{"X-RateLimit-Remaining: 0\nX-RateLimit-Reset: 30\nAge: 5", 0},
	{`RateLimit: "a";r=0;t=5, "b";r=0;t=9, "c";r=1;t=60`, 9 * time.Second},
	{"X-RateLimit-Limit-Requests: 60\nX-RateLimit-Remaining-Requests: 0\nX-RateLimit-Reset-Requests: 1m0s", time.Second},
	{"X-RateLimit-Remaining-Requests: 0\nX-RateLimit-Reset-Requests: 1m0s", time.Minute},
}

func TestParse(t *testing.T) {
	for _, tt := range waitTests {
		for name, call := range map[string]struct {
			lines string
			now   time.Time
		}{
			"our clock":              {tt.lines, now},
			"Date, our clock behind": {date + tt.lines, now.Add(-time.Hour)},
			"Date, our clock ahead":  {date + tt.lines, now.Add(time.Hour)},
			"unreadable Date":        {"Date: today\n" + tt.lines, now},
		} {
			if got, ok := retryafter.Parse(header(call.lines), call.now); got != tt.want || ok != (tt.want > 0) {
				t.Errorf("%.80q by %s: got %v, %t; want %v", tt.lines, name, got, ok, tt.want)
			}
		}
	}
}

func TestStatedLeavesQuotasOut(t *testing.T) {
	for lines, want := range map[string]struct {
		wait  time.Duration
		asked bool
	}{
		"X-RateLimit-Remaining: 0\nX-RateLimit-Reset: 30": {},
		`RateLimit: "a";r=0;t=5`:                          {},
		"X-RateLimit-Reset: 30":                           {wait: 30 * time.Second},
		"Retry-After: soon":                               {asked: true},
		"X-Amz-Retry-After: 2000":                         {2 * time.Second, true},
	} {
		if wait, asked := retryafter.Stated(header(lines), now); wait != want.wait || asked != want.asked {
			t.Errorf("%q: got %v, %t; want %+v", lines, wait, asked, want)
		}
	}
}

// A date in UTC means to us what it means to net/http.
func FuzzDate(f *testing.F) {
	for _, text := range []string{
		"Tue, 09 Mar 2027 12:00:20 GMT", "Tuesday, 09-Mar-27 12:00:20 UTC", "Tue Mar  9 12:00:20 2027",
		"Tue, 29 Feb 2028 23:59:59 GMT", "Mon, 29 Feb 2027 00:00:00 GMT", "Tue, 09 Mar 2027 24:00:20 GMT",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, _ := retryafter.Parse(http.Header{"Retry-After": {text}}, now)
		date, err := http.ParseTime(text)
		zone, _ := date.Zone()
		if err != nil || zone != "UTC" && zone != "GMT" || date.Year() < 2000 || len(text) > 64 || strings.Count(text, ",") > 1 {
			return
		}
		if want := max(date.Sub(now), 0); got != want && strings.IndexByte(text, ',') < 10 {
			t.Errorf("%q: got %v, want %v", text, got, want)
		}
	})
}

func TestParseEpochOnFakeClock(t *testing.T) {
	start := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC) // where testing/synctest begins
	if got, _ := retryafter.Parse(header(fmt.Sprint("Retry-After: ", start.Unix()+7)), start); got != 7*time.Second {
		t.Errorf("got %v, want 7s", got)
	}
}

func FuzzParse(f *testing.F) {
	for _, tt := range waitTests {
		f.Add(date + tt.lines)
	}
	f.Fuzz(func(t *testing.T, lines string) {
		if wait, ok := retryafter.Parse(header(lines), now); wait < 0 || ok != (wait > 0) {
			t.Errorf("got %v, %t", wait, ok)
		}
	})
}

func ExampleParse() {
	h := http.Header{}
	h.Set("Date", "Fri, 15 Jan 2027 08:00:00 GMT")
	h.Set("Retry-After", "Fri, 15 Jan 2027 08:00:30 GMT")
	fmt.Println(retryafter.Parse(h, time.Now()))
	// Output: 30s true
}
