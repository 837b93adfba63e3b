package retryafter_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/throttle/throttle/retryafter"
)

// TestReaderAgreesWithAFullSearch gives one Reader every known response in random order,
// each several times over with some of its values changed.
func TestReaderAgreesWithAFullSearch(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	names := slices.Sorted(maps.Keys(quotaTests))
	values := []string{"0", "7", "7.0", " 12 ", "3, 4", "", "junk", "1m0s", "946684830", `"hour";r=5;t=9`}
	var reader retryafter.Reader
	for round := range 3000 {
		name := names[random.IntN(len(names))]
		h := header(quotaTests[name].lines)
		if h["Date"] == nil && round%4 > 0 {
			h.Set("Date", now.Add(time.Duration(round)*time.Second).UTC().Format(http.TimeFormat))
		}
		reader.Reset()
		keys := slices.Sorted(maps.Keys(h))
		for step := 0; step < 8 && len(keys) > 0; step++ {
			at := now.Add(time.Duration(step) * 100 * time.Millisecond)
			got, want := reader.AppendQuotas(nil, h, at), retryafter.Quotas(h, at)
			if !slices.Equal(got, want) {
				t.Fatalf("%s, as %q:\n got %+v\nwant %+v", name, h, got, want)
			}
			h[keys[random.IntN(len(keys))]] = []string{values[random.IntN(len(values))]}
		}
	}
}

func TestReaderNoticesOtherHeaders(t *testing.T) {
	const (
		date    = "Date: Sat, 01 Jan 2000 00:00:00 GMT\n"
		later   = "Date: Sat, 01 Jan 2000 00:00:01 GMT\n"
		calls   = "X-RateLimit-Remaining: 5\n"
		tokens  = "X-RateLimit-Remaining-Tokens: 9\n"
		another = "Etag: 1\n"
	)
	for name, c := range map[string]struct {
		first, second string
		want          int
	}{
		"the first quota in place of another header": {date + another, date + calls, 1},
		"one quota in place of another":              {date + calls, date + tokens, 1},
		"a further quota":                            {date + calls, date + calls + tokens, 2},
		"in place of another header, a second later": {date + calls + another, later + calls + tokens, 2},
		"in place of another header, with no Date":   {calls + another, calls + tokens, 2},
		"a cache's Age in place of another header":   {date + calls + another, date + calls + "Age: 3\n", 0},
	} {
		var reader retryafter.Reader
		reader.AppendQuotas(nil, header(c.first), now)
		got, want := reader.AppendQuotas(nil, header(c.second), now), retryafter.Quotas(header(c.second), now)
		if len(got) != c.want || !slices.Equal(got, want) {
			t.Errorf("%s: got %+v, want the %d in %+v", name, got, c.want, want)
		}
	}
}

func ExampleReader() {
	var reader retryafter.Reader
	var quotas []retryafter.Quota
	for _, left := range []string{"59", "58"} {
		h := http.Header{}
		h.Set("Date", "Sat, 01 Jan 2000 00:00:00 GMT")
		h.Set("X-RateLimit-Limit", "60")
		h.Set("X-RateLimit-Remaining", left)
		quotas = reader.AppendQuotas(quotas[:0], h, time.Now())
		fmt.Println(quotas[0].Remaining, "of", quotas[0].Limit)
	}
	// Output:
	// 59 of 60
	// 58 of 60
}
