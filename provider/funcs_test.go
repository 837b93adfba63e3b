package provider_test

import (
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/provider"
)

// FuzzFuncs gives the same text to every function of the profiles, as a path, a
// token, a body and the headers that report quota. No amount may be negative.
func FuzzFuncs(f *testing.F) {
	for _, text := range []string{
		"/v1.0/users('a')/messages(", "/inApps/v1/transactions/1/finish", "/v1/models/:", "eyJraWQiOiJLIn0.eyJvaWQiOjF9.", "..",
		"api-usage=9/1,user-hour-lim:1;user-hour-rem:9", "-1", "9999999999999",
		`[{"error":{"details":[{"violations":[{"quotaId":"RequestsPerMinute","quotaValue":1e99}]}]}}]`, `{"n":1e99,"max_tokens":1e99}`,
	} {
		f.Add(text)
	}
	funcs := provider.Funcs()
	f.Fuzz(func(t *testing.T, text string) {
		body := func() io.ReadCloser { return io.NopCloser(strings.NewReader(text)) }
		h := headers{"Authorization": "Bearer " + text}
		for _, name := range strings.Fields(`Sforce-Limit-Info X-Rate-Limit X-Ms-Resource-Unit
			X-Ratelimit-Limit-Requests X-Ratelimit-Remaining-Requests X-Ratelimit-Renewalperiod-Requests`) {
			h[name] = text
		}
		c := &throttle.Call{Request: &http.Request{Method: http.MethodPost, URL: &url.URL{Path: text, RawQuery: text}, Header: h.header(), Body: body()}}
		for _, key := range funcs.Keys {
			key(c)
		}
		for name, cost := range funcs.Costs {
			if n := cost(c); n < 0 {
				t.Errorf("%s: %d", name, n)
			}
		}
		for name, amend := range funcs.Classifiers {
			reply := throttle.NewReply(&http.Response{StatusCode: http.StatusTooManyRequests, Header: h.header(), Body: body(), Request: c.Request})
			for _, q := range amend(reply, throttle.Classify(reply)).Quotas {
				if q.Limit < 0 || q.Remaining < 0 || q.Window < 0 || q.Reset < 0 {
					t.Errorf("%s: %+v", name, q)
				}
			}
		}
	})
}
