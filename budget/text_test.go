package budget

import (
	"strings"
	"testing"
	"time"
)

var texts = map[string]Limit{
	"100/1s burst 200":          TokenBucket(100, time.Second, 200),
	" 30 / S,  BURST 10\r\n":    TokenBucket(30, time.Second, 10),
	"10/500ms leaky bucket":     LeakyBucket(10, 500*time.Millisecond),
	"60/m":                      SlidingWindow(60, time.Minute),
	"1,000 requests/min":        SlidingWindow(1000, time.Minute),
	"50r/s leaky":               LeakyBucket(50, time.Second),
	"60/ms":                     SlidingWindow(60, time.Millisecond),
	"5,000 per hour":            SlidingWindow(5000, time.Hour),
	"900 per 15 minutes fixed":  FixedWindow(900, 15*time.Minute),
	"7/1h30m sliding counter":   SlidingCounter(7, 90*time.Minute),
	"7/10h0m30s sliding window": SlidingWindow(7, 10*time.Hour+30*time.Second),
	"1_000/30d":                 SlidingWindow(1000, 30*day),
	"3/min clock utc":           OnClock(3, time.Minute, time.UTC),
	"9/month clock UTC":         Monthly(9, time.UTC),
	"Concurrent 4":              Concurrent(4),
	"Unlimited":                 Unlimited(),

	"5k/h":                          SlidingWindow(5000, time.Hour),
	"1M/day":                        SlidingWindow(1_000_000, day),
	"100/M":                         SlidingWindow(100, time.Minute),
	"1.5 million API calls a week":  SlidingWindow(1_500_000, 7*day),
	"10\u00a0000 queries daily":     SlidingWindow(10_000, day),
	"60 rpm":                        SlidingWindow(60, time.Minute),
	"10QPS, with bursts of 1k":      TokenBucket(10, time.Second, 1000),
	"14 TPS":                        SlidingWindow(14, time.Second),
	"30000 TPM":                     SlidingWindow(30_000, time.Minute),
	"200 RPD clock UTC":             OnClock(200, day, time.UTC),
	"3k emails monthly clock UTC":   Monthly(3000, time.UTC),
	"0.5/s":                         SlidingWindow(1, 2*time.Second),
	"0.3/s leaky":                   LeakyBucket(1, 3333333334),
	"2.5/s (burst 10)":              TokenBucket(2, 800*time.Millisecond, 10),
	"010/1.5 days":                  SlidingWindow(10, 36*time.Hour),
	"300 requests every 5 minutes":  SlidingWindow(300, 5*time.Minute),
	"Up to 50 per 10-second window": SlidingWindow(50, 10*time.Second),
	"4 concurrent requests":         Concurrent(4),
	"1 request per second.":         SlidingWindow(1, time.Second),
	"150 per rolling 10 seconds":    SlidingWindow(150, 10*time.Second),
	"max 4 calls at a time":         Concurrent(4),
}

func TestZonesInAnyCase(t *testing.T) {
	for _, zone := range []string{"america/new_york", "AMERICA/NEW_YORK"} {
		if l, err := Parse("1/day clock " + zone); err != nil || !strings.EqualFold(l.Zone().String(), zone) {
			t.Errorf("%s: %v, %v", zone, l, err)
		}
	}
}

func TestWhoseLimitItIsBelongsInTheRule(t *testing.T) {
	if _, err := Parse("5,000 requests per hour per user"); err == nil || !strings.Contains(err.Error(), `leave out "per user"`) {
		t.Error(err)
	}
}

func TestUnits(t *testing.T) {
	for text, want := range map[string]string{
		"30k TPM": "tokens", "5 OTPM": "output-tokens", "900 Points/min": "points", "1 message per second": "messages",
		"14 TPS": "", "60 requests/m": "", "4 concurrent": "",
	} {
		if _, got, err := ParseWithUnit(text); got != want || err != nil {
			t.Errorf("%q counts %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestDescribe(t *testing.T) {
	for text, want := range map[string]string{
		"100/M":             "100 requests in any 1 minute",
		"30k TPM":           "30000 tokens in any 1 minute",
		"0.5/s":             "1 request in any 2 seconds",
		"5/500ms leaky":     "5 requests every 0.5 seconds, evenly spaced",
		"5/90m burst 9":     "5 requests every 90 minutes, in bursts of up to 9",
		"5/48h fixed":       "5 requests in each window of 2 days",
		"5/h clock UTC":     "5 requests every 1 hour, by the clock in UTC",
		"5/month clock UTC": "5 requests every calendar month in UTC",
		"4 concurrent":      "4 requests at a time",
	} {
		if l, unit, _ := ParseWithUnit(text); l.Describe(unit) != want {
			t.Errorf("%q is described as %q, want %q", text, l.Describe(unit), want)
		}
	}
}

func TestParse(t *testing.T) {
	for text, want := range texts {
		if got, err := Parse(text); got != want || err != nil {
			t.Errorf("Parse(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
	for text, cause := range map[string]string{
		"":                        "want a form",
		"60":                      "want a form",
		"0/s":                     "count is 0",
		"1,5/s":                   "whole number",
		"1.500/h":                 "write 1500 or 1.5000",
		"0.5/s fixed":             "whole number",
		"2.5 concurrent":          "whole number",
		"0.0000000001/day":        "ten years",
		"5 bananas/s":             "want a form",
		"1M/month":                "where the month begins",
		"10/fortnight":            "want a period",
		"10/0s":                   "period is 0s",
		"10/999999999d":           "want a period",
		"10/s burst":              "whole number",
		"10/s brust 5":            `want "burst N"`,
		"10/month":                "where the month begins",
		"10/7m clock UTC":         "divide 24 hours",
		"10/day clock":            "needs a time zone",
		"10/day clock Mars/Dunes": "unknown time zone",
		strings.Repeat("1", 300):  "longer than",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("Parse(%q) = %v, want an error with %q", text, err, cause)
		}
	}
}

func FuzzParse(f *testing.F) {
	for text := range texts {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		limit, err := Parse(text)
		if err != nil {
			return
		}
		if again, err := Parse(limit.String()); err != nil || again.String() != limit.String() || again.per != limit.per {
			t.Fatalf("%q is written %q, which reads as %v, %v", text, limit, again, err)
		}
		const now = 1.8e18
		m := newMeter(limit)
		m.Charge(now, limit.Size())
		if at := m.Earliest(now, 3*limit.Size()); at < now || m.ReadyAt(now, 1) < now {
			t.Fatalf("%v overflows to %v", limit, at)
		}
	})
}
