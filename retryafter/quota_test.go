package retryafter_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/throttle/throttle/retryafter"
)

type quotas = []retryafter.Quota

const (
	s = time.Second

	ordinary = date + `Content-Type: application/json
		Content-Length: 2
		Cache-Control: no-store
		Server: nginx
		Vary: Accept
		Etag: "1"
		X-Request-Id: 1
		X-Frame-Options: DENY
		Access-Control-Allow-Origin: *
`
	trio   = "X-RateLimit-Limit: 40\nX-RateLimit-Remaining: 7\nX-RateLimit-Reset: 1800000012\n"
	draft8 = `RateLimit: "api";r=7;t=12` + "\n" + `RateLimit-Policy: "api";q=40;w=20`
)

var (
	unnamed = quotas{{Limit: 40, Remaining: 7, Reset: 12 * s, Window: 20 * s, Coarse: true}}
	named   = quotas{{Name: "api", Limit: 40, Remaining: 7, Reset: 12 * s, Window: 20 * s, Coarse: true}}
)

var quotaTests = map[string]struct {
	lines string
	want  quotas
}{
	"draft 03": {"RateLimit-Limit: 40, 900;w=3600, 40;w=20\nRateLimit-Remaining: 7\nRateLimit-Reset: 12", unnamed},
	"draft 06": {"RateLimit-Limit: 40\nRateLimit-Remaining: 7\nRateLimit-Reset: 12\nRateLimit-Policy: 40;w=20", unnamed},
	"draft 07": {"RateLimit: limit=40, remaining=7, reset=12\nRateLimit-Policy: 40;w=20", unnamed},
	"draft 08": {draft8, named},
	"draft 12": {"RateLimit: API;a=7;w=12;c=1\nRateLimit-Policy: 3.5, Api;q=40;w=20", named},
	"spaces, unpadded key": {`RateLimit: "api"; r=7; t=12
		RateLimit-Policy: "api"; q=40; w=20; pk=:YWJjZA:`, named},
	"units, several lines": {`RateLimit: "up";r=5, "slots";r=1
		RateLimit: "calls";r=2;t=0, "bad";r=-1
		RateLimit-Policy: "up";q=9;qu="bytes", "slots";q=2;qu="concurrent-requests", "calls";q=3;qu="requests"`,
		quotas{{Name: "calls", Limit: 3, Remaining: 2, Reset: s, Coarse: true}, {Name: "up", Unit: "content-bytes", Limit: 9, Remaining: 5}}},
	"huge window": {`RateLimit: "a";r=0;t=99999999999`, quotas{{Name: "a", Reset: forever, Coarse: true}}},
	"window on the count": {"RateLimit-Limit: 100;w=21600\nRateLimit-Remaining: 76;w=21600",
		quotas{{Limit: 100, Remaining: 76, Window: 6 * time.Hour}}},

	"GitHub": {trio + "X-RateLimit-Used: 33\nX-RateLimit-Resource: Core",
		quotas{{Name: "core", Limit: 40, Remaining: 7, Reset: 12 * s, Coarse: true}}},
	"Discord": {trio + "X-RateLimit-Reset-After: 11.57\nX-RateLimit-Bucket: abcd",
		quotas{{Name: "abcd", Limit: 40, Remaining: 7, Reset: 11570 * time.Millisecond}}},
	"Jira":    {"X-RateLimit-Remaining: 7\nX-RateLimit-Reset: 2027-01-15T08:01Z", quotas{{Remaining: 7, Reset: 60 * s, Coarse: true}}},
	"Zendesk": {"X-Rate-Limit: 700\nX-Rate-Limit-Remaining: 699", quotas{{Limit: 700, Remaining: 699}}},
	"OpenAI": {`x-ratelimit-limit-requests: 10000
		x-ratelimit-remaining-requests: 9999
		x-ratelimit-reset-requests: 8.64s
		x-ratelimit-remaining-project-tokens: 9481
		x-ratelimit-reset-project-tokens: 0s`, quotas{
		{Name: "project-tokens", Unit: "tokens", Remaining: 9481, Refills: true},
		{Name: "requests", Limit: 10000, Remaining: 9999, Reset: 8640 * time.Millisecond, Refills: true},
	}},
	"Anthropic": {`anthropic-ratelimit-input-tokens-limit: 8000
		anthropic-ratelimit-input-tokens-remaining: 7000
		anthropic-ratelimit-input-tokens-reset: 2027-01-15T08:00:08Z`,
		quotas{{Name: "input-tokens", Unit: "input-tokens", Limit: 8000, Remaining: 7000, Reset: 8 * s, Refills: true, Coarse: true}}},
	"window in the name": {"X-RateLimit-Remaining-Minute: 4\nX-RateLimit-Remaining-Tokens-Day: 9\nX-RateLimit-Reset-Tokens-Day: 1.5",
		quotas{{Name: "minute", Remaining: 4, Window: 60 * s}, {Name: "tokens-day", Unit: "tokens", Remaining: 9, Reset: 1500 * time.Millisecond, Window: 24 * time.Hour}}},
	"parallel lists": {"X-RateLimit-Limit: 50, 40\nX-RateLimit-Remaining: 49, 7\nX-RateLimit-Reset: 1, 12\nX-RateLimit-Policy: 50;w=1, 40;w=20", unnamed},
	"tighter dialect": {"X-Rate-Limit-Remaining: 699\nRateLimit-Remaining: 99\nRateLimit-Reset: 41",
		quotas{{Remaining: 99, Reset: 41 * s, Coarse: true}}},

	"epoch ms":         {"X-Rate-Limit-Remaining: 598.0\nX-Rate-Limit-Reset: 1800000001500", quotas{{Remaining: 598, Reset: 1500 * time.Millisecond, Coarse: true}}},
	"unnamed duration": {"X-RateLimit-Remaining: 1\nX-RateLimit-Reset: 1m", quotas{{Remaining: 1, Reset: 60 * s}}},
	"reset this second": {"X-RateLimit-Remaining: 0\nX-RateLimit-Reset: Fri, 15 Jan 2027 08:00:00 GMT",
		quotas{{Reset: s, Coarse: true}}},
	"reset past":   {"X-RateLimit-Remaining: 0\nX-RateLimit-Reset: 1799999999", quotas{{}}},
	"placeholders": {"X-RateLimit-Limit: -1\nX-RateLimit-Remaining: 3\nX-RateLimit-Reset: -1", quotas{{Remaining: 3}}},
	"fresh":        {"X-RateLimit-Remaining: 3\nAge: 0", quotas{{Remaining: 3}}},

	"none":                  {ordinary, nil},
	"placeholder remaining": {"X-RateLimit-Limit: 9\nX-RateLimit-Remaining: -1", nil},
	"no limit in force":     {"X-RateLimit-Limit: 0\nX-RateLimit-Remaining: 0", nil},
	"no remaining":          {"RateLimit: limit=40, reset=12\nX-RateLimit-Limit: 40", nil},
	"malformed":             {`RateLimit: "api";r=7;t=12, @`, nil},
	"look-alike":            {"X-RateLimiter-Remaining: 0\nX-RateLimit-Remainings: 0", nil},
	"aged":                  {trio + "Age: 1", nil},
	"cached":                {trio + "X-From-Cache: 1", nil},
	"long name":             {`RateLimit: "` + strings.Repeat("n", 65) + `";r=1`, nil},
	"long field":            {"RateLimit: " + strings.Repeat("a;r=1, ", 1000) + "a;r=1", nil},
}

func TestQuotas(t *testing.T) {
	for name, tt := range quotaTests {
		if got := retryafter.Quotas(header(date+tt.lines), now.Add(time.Hour)); !slices.Equal(got, tt.want) {
			t.Errorf("%s:\n got %+v\nwant %+v", name, got, tt.want)
		}
	}
}

func TestAppendQuotasLeavesEarlierOnesAlone(t *testing.T) {
	earlier := append(make(quotas, 0, 2), retryafter.Quota{Name: "z"})
	if got := retryafter.AppendQuotas(earlier, header(draft8), now); !slices.Equal(got, slices.Concat(earlier, named)) {
		t.Errorf("got %+v", got)
	}
}

func TestQuotasWithoutDate(t *testing.T) {
	h := http.Header{"x-ratelimit-remaining": {"0"}, "X-RateLimit-Reset": {"1800000001.5"}}
	want := quotas{{Reset: 1250 * time.Millisecond}}
	if got := retryafter.Quotas(h, now.Add(250*time.Millisecond)); !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestQuotasKeepsTheSameFewOfMany(t *testing.T) {
	h := http.Header{}
	for i := range 1000 {
		h.Set(fmt.Sprintf("X-RateLimit-Limit-M%03d", i), "9")
		h.Set(fmt.Sprintf("X-RateLimit-Remaining-M%03d", i), "1")
	}
	got := retryafter.Quotas(h, now)
	if len(got) != 16 {
		t.Fatalf("got %d quotas, want 16", len(got))
	}
	for i, q := range got {
		if q.Name != fmt.Sprintf("m%03d", i) || q.Limit != 9 {
			t.Errorf("quota %d is %+v", i, q)
		}
	}
}

func TestQuotasChoosesTheSameOfTwoSpellings(t *testing.T) {
	h := header("X-RateLimit-Remaining-Tokens: 2\nX-RateLimit-Tokens-Remaining: 1")
	for range 100 {
		if got := retryafter.Quotas(h, now); len(got) != 1 || got[0].Remaining != 1 {
			t.Fatalf("got %+v", got)
		}
	}
}

func TestOrdinaryResponseAllocatesNothing(t *testing.T) {
	h := header(ordinary)
	if n := testing.AllocsPerRun(100, func() { retryafter.Parse(h, now) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func FuzzQuotas(f *testing.F) {
	for _, tt := range quotaTests {
		f.Add(date + tt.lines)
	}
	f.Fuzz(func(t *testing.T, lines string) {
		got := retryafter.Quotas(header(lines), now)
		if again := retryafter.Quotas(header(lines), now); !slices.Equal(got, again) {
			t.Errorf("got %+v, then %+v", got, again)
		}
		for i, q := range got {
			if q.Limit < 0 || q.Remaining < 0 || q.Reset < 0 || q.Window < 0 ||
				q.Name != strings.ToLower(q.Name) || i > 0 && got[i-1].Name >= q.Name {
				t.Errorf("quota %d of %+v", i, got)
			}
		}
	})
}

func ExampleQuotas() {
	h := http.Header{}
	h.Set("RateLimit", `"api";r=7;t=12`)
	h.Set("RateLimit-Policy", `"api";q=40;w=20`)
	for _, q := range retryafter.Quotas(h, time.Now()) {
		fmt.Printf("%s: %d of %d left for %v\n", q.Name, q.Remaining, q.Limit, q.Reset)
	}
	// Output: api: 7 of 40 left for 12s
}
