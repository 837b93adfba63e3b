package throttle_test

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/throttle/throttle"
)

// tryAtOnce sends a GET that will not wait, and reports whether it went.
func tryAtOnce(ctx context.Context, tr *throttle.Transport, target string, headers ...string) bool {
	resp, err := tr.RoundTrip(request(throttle.WithMaxWait(ctx, -1), target, nil, headers...))
	if err == nil {
		resp.Body.Close()
	}
	return err == nil
}

func alwaysAnswering(t *testing.T, status int, headers ...string) (tr *throttle.Transport, sent *atomic.Int32) {
	sent = new(atomic.Int32)
	tr, err := throttle.New(throttle.Config{Base: roundTripFunc(func(*http.Request) (*http.Response, error) {
		sent.Add(1)
		return respond(status, "", headers...), nil
	})})
	if err != nil {
		t.Fatal(err)
	}
	return tr, sent
}

func TestOneCallGoesIntoABan(t *testing.T) {
	for status, header := range map[int]string{418: "Retry-After", 403: "X-Retry-After", 429: "X-RateLimit-Reset"} {
		synctest.Test(t, func(t *testing.T) {
			tr, sent := alwaysAnswering(t, status, header, "120")
			for range 119 {
				tryAtOnce(t.Context(), tr, "/")
				time.Sleep(sec)
			}
			if sent.Load() != 1 {
				t.Errorf("%d with %s: %d calls were sent", status, header, sent.Load())
			}
		})
	}
}

func TestASpentCredentialHoldsUpOnlyItself(t *testing.T) {
	for name, with := range map[string]func(key, nonce string) (target string, headers []string){
		"header": func(key, nonce string) (string, []string) {
			return "/", []string{"X-Goog-Api-Key", key, "Idempotency-Key", nonce}
		},
		"query": func(key, nonce string) (string, []string) { return "/?api_key=" + key + "&nonce=" + nonce, nil },
		"signed": func(key, nonce string) (string, []string) {
			return "/", []string{"Authorization", "AWS4-HMAC-SHA256 Credential=" + key + "/20270115, Signature=" + nonce}
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			tr, _ := alwaysAnswering(t, http.StatusTooManyRequests, "Retry-After", "3600")
			goes := func(key, nonce string) bool {
				target, headers := with(key, nonce)
				return tryAtOnce(t.Context(), tr, target, headers...)
			}
			first := goes("a", "1")
			for nonce := range 3 { // with a nonce in the URL, a few calls must show that the wait is not one URL's
				goes("a", fmt.Sprint("test", nonce))
			}
			if spent, fresh := goes("a", "2"), goes("b", "3"); !first || spent || !fresh {
				t.Errorf("%s: the first call went: %t; the next with its key: %t; with another key: %t", name, first, spent, fresh)
			}
		})
	}
}
