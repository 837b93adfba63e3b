package provider_test

import (
	"io"
	"maps"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
)

func TestLargeSuccessIsNotBuffered(t *testing.T) {
	for name, c := range usualCalls() {
		t.Run(name, func(t *testing.T) {
			sent := `{"data":"` + strings.Repeat("x", 1<<20) + `"}`
			var read atomic.Int64
			counter := writerFunc(func(p []byte) { read.Add(int64(len(p))) })
			tr := newTransport(t, c.profile, baseFunc(func(*http.Request) (*http.Response, error) {
				body := io.TeeReader(iotest.HalfReader(strings.NewReader(sent)), counter)
				return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(body)}, nil
			}))
			resp, err := tr.RoundTrip(c.call.request(t.Context()))
			if err != nil {
				t.Fatal(err)
			}
			defer resp.Body.Close()
			if n := read.Load(); n > 4096 {
				t.Errorf("%d bytes were read ahead", n)
			}
			if got, err := io.ReadAll(resp.Body); err != nil || string(got) != sent {
				t.Errorf("got %d bytes of %d, %v", len(got), len(sent), err)
			}
		})
	}
}

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) { f(p); return len(p), nil }

// FuzzJunk puts the same text in the request, the response and every header that
// a profile reads. The caller must get the response.
func FuzzJunk(f *testing.F) {
	for _, junk := range []string{
		"", "<html>", "{", "null", "[[]]", "-1/0", "9/99999999999999999999", `{"error":[]}`, `{"errors":"x","extensions":1}`,
		`{"1":[{"call_count":1e999,"estimated_time_to_regain_access":NaN}]}`, `{"query":"}}}{a(first:","max_tokens":-5}`,
		`{"usage":{"total_tokens":-1}}`, `{"retry_after":1e99,"parameters":{"retry_after":1e99}}`, strings.Repeat(`{"a":`, 20_000),
	} {
		f.Add(junk)
	}
	f.Fuzz(func(t *testing.T, junk string) {
		h := headers{}
		for _, name := range []string{"X-App-Usage", "X-Business-Use-Case-Usage", "X-Shopify-Shop-Api-Call-Limit", "X-RateLimit-Bucket"} {
			h[name] = junk
		}
		for c := range maps.Values(usualCalls()) {
			for _, status := range []int{200, 400, 403, 429, 503} {
				c.call.body = junk
				got, err := c.call.send(impatient(t), newTransport(t, c.profile, answer{status, junk, h}))
				if err != nil || got != junk {
					t.Errorf("%s, %d: got %.40q, %v", c.profile.Host, status, got, err)
				}
			}
		}
	})
}
