package provider_test

import (
	"cmp"
	"context"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/throttle/throttle"
)

type headers map[string]string

func (h headers) header() http.Header {
	out := http.Header{}
	for name, value := range h {
		out.Set(name, value)
	}
	return out
}

// A call describes a request.
type call struct {
	method, url, body string
	tenant, account   string
	headers           headers
}

func get(url string) call        { return call{method: http.MethodGet, url: url} }
func post(url, body string) call { return call{method: http.MethodPost, url: url, body: body} }

func (c call) with(name, value string) call {
	all := headers{}
	maps.Copy(all, c.headers)
	all[name], c.headers = value, all
	return c
}

func (c call) bearing(token string) call { return c.with("Authorization", "Bearer "+token) }
func (c call) as(tenant string) call     { c.tenant = tenant; return c }

func (c call) of(account string) call { c.account = account; return c }

func (c call) request(ctx context.Context) *http.Request {
	if c.tenant != "" {
		ctx = throttle.WithTenant(ctx, c.tenant)
	}
	if c.account != "" {
		ctx = throttle.WithAccount(ctx, c.account)
	}
	req, err := http.NewRequestWithContext(ctx, c.method, "https://"+c.url, strings.NewReader(c.body))
	if err != nil {
		panic(err)
	}
	req.Header = c.headers.header()
	return req
}

// send returns the body of the response, read to its end.
func (c call) send(ctx context.Context, tr http.RoundTripper) (string, error) {
	resp, err := tr.RoundTrip(c.request(ctx))
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return string(body), err
}

// An answer is a base transport that always gives the same response.
type answer struct {
	status  int
	body    string
	headers headers
}

func (a answer) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		_, _ = io.Copy(io.Discard, req.Body)
		req.Body.Close()
	}
	return &http.Response{
		StatusCode: cmp.Or(a.status, http.StatusOK), Header: a.headers.header(),
		Body: io.NopCloser(strings.NewReader(a.body)),
	}, nil
}

type baseFunc func(*http.Request) (*http.Response, error)

func (f baseFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func newTransport(t testing.TB, d throttle.Destination, base http.RoundTripper) *throttle.Transport {
	t.Helper()
	return transportFor(t, []throttle.Destination{d}, base)
}

func transportFor(t testing.TB, destinations []throttle.Destination, base http.RoundTripper) *throttle.Transport {
	t.Helper()
	tr, err := throttle.New(throttle.Config{Base: base, Destinations: destinations})
	if err != nil {
		t.Fatal(err)
	}
	return tr
}

func impatient(t *testing.T) context.Context { return throttle.WithMaxWait(t.Context(), 0) }

// waitOf returns how long c would wait if it were sent now.
func waitOf(t *testing.T, tr *throttle.Transport, c call) time.Duration {
	t.Helper()
	at, err := tr.ReadyAt(c.request(t.Context()))
	if err != nil {
		t.Fatal(err)
	}
	return max(0, time.Until(at))
}

// drain sends n calls, all at once, and returns how long they took.
func drain(t *testing.T, tr http.RoundTripper, n int, nth func(int) call) time.Duration {
	began := time.Now()
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() {
			ctx, receipt := throttle.WithReceipt(t.Context())
			if _, err := nth(i).send(ctx, tr); err != nil || receipt.Kind() != throttle.Passed {
				t.Errorf("call %d: %v, %v", i, receipt.Kind(), err)
			}
		})
	}
	wg.Wait()
	return time.Since(began)
}

// The calls that several tests make.
const (
	graph    = "graph.facebook.com/v27.0/"
	gitHub   = "api.github.com/"
	slackAPI = "slack.com/api/"
	discord  = "discord.com/api/v10/"
	stripe   = "api.stripe.com/v1/"
	shop     = "a.myshopify.com/admin/api/2026-10/"
	bot      = "api.telegram.org/bot1:SECRET/"
)

func text(page string) call {
	return post(graph+page+"/messages", `{"recipient":{"id":"9"},"message":{"text":"hi"}}`)
}

func whatsApp(number, to string) call {
	return post(graph+number+"/messages", `{"messaging_product":"whatsapp","to":"`+to+`"}`)
}

func slackPost(channel string) call {
	return post(slackAPI+"chat.postMessage", "token=a&channel="+channel)
}

func chat(model string) call {
	return post("api.openai.com/v1/chat/completions", `{"model":"`+model+`","max_tokens":1000}`)
}

func claude(model string) call {
	return post("api.anthropic.com/v1/messages", `{"model":"`+model+`","max_tokens":64000}`)
}

func telegram(chat string) call { return post(bot+"sendMessage", "chat_id="+chat) }

var (
	gitHubQuery  = post(gitHub+"graphql", `{"query":"query { viewer { login } }"}`)
	shopifyQuery = post(shop+"graphql.json", `{"query":"{ products(first: 98) { edges { node { id } } } }"}`)
)

// timeOf sends c, and returns how long that took. Unlike waitOf, it includes the
// waits that a later response could have cut short.
func timeOf(t *testing.T, tr *throttle.Transport, c call) time.Duration {
	t.Helper()
	began := time.Now()
	if _, err := c.send(throttle.WithMaxWait(t.Context(), time.Hour), tr); err != nil {
		t.Fatal(err)
	}
	return time.Since(began)
}
