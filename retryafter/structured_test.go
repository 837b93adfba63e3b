package retryafter_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/dunglas/httpsfv"

	"github.com/throttle/throttle/retryafter"
)

// FuzzStructured checks our reading of RateLimit against a full parser of RFC 9651.
func FuzzStructured(f *testing.F) {
	for _, text := range []string{
		`"api";r=7;t=12`, `a;r=1, "B";pk=:YWJjZA==:; r=2`, `"a,b;r=9";r=1`, `"a\"b\\";r=1;x="\\"`,
		`a;r=1;r=2;on;at=@5;x=?1`, `a;r=1.5, b;r=-1, 5;r=1`, `(a b);r=1, ?0, :YQ==:, c;r=3`, `a;x=%"\";r=1`,
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got := retryafter.Quotas(http.Header{"Ratelimit": {text}}, now)
		for name, remaining := range remainingByName(text) {
			if !slices.ContainsFunc(got, func(q retryafter.Quota) bool { return q.Name == name && q.Remaining <= remaining }) {
				t.Errorf("%s: got %+v, which lacks %q with %d left", text, got, name, remaining)
			}
		}
	})
}

// remainingByName returns what httpsfv finds in a list of usual size.
func remainingByName(text string) map[string]int64 {
	list, err := httpsfv.UnmarshalList([]string{text})
	if err != nil || len(list) > 16 || len(text) > 64 {
		return nil
	}
	found := map[string]int64{}
	for _, member := range list {
		item, ok := member.(httpsfv.Item)
		if !ok {
			continue
		}
		name, isName := item.Value.(string)
		if token, ok := item.Value.(httpsfv.Token); ok {
			name, isName = string(token), true
		}
		r, _ := item.Params.Get("r")
		if n, ok := r.(int64); ok && isName && n > 0 {
			found[strings.ToLower(name)] = n
		}
	}
	return found
}
