package provider_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/provider"
	"github.com/throttle/throttle/throttletest"
)

func TestAzureOpenAI(t *testing.T) {
	const host = "a.openai.azure.com"
	chat := func(deployment string) call { // 1,000 tokens
		return post(host+"/openai/deployments/"+deployment+"/chat/completions", `{"max_tokens":995}`)
	}
	elsewhere, key := post("b.openai.azure.com/openai/deployments/main/chat/completions", "{}"), []string{host, "main"}
	stating := func(requests, tokens int) throttletest.Dialect {
		return func(h http.Header, v throttletest.Verdict) {
			h.Set("X-Ratelimit-Limit-Requests", fmt.Sprint(requests))
			h.Set("X-Ratelimit-Remaining-Requests", fmt.Sprint(v.Quotas[0].Remaining))
			h.Set("X-Ratelimit-Limit-Tokens", fmt.Sprint(tokens))
			h.Set("X-Ratelimit-Remaining-Tokens", fmt.Sprint(v.Quotas[1].Remaining))
		}
	}
	deployed := func(requests, tokens int, check time.Duration) []throttletest.Limit {
		return []throttletest.Limit{
			{Algorithm: throttletest.FixedWindow(requests, time.Minute)}, costing(throttletest.FixedWindowFromFirstCall(tokens, time.Minute), 1000),
			{Algorithm: throttletest.FixedWindow(requests/int(time.Minute/check), check)},
		}
	}
	sizes := answer{body: `{"usage":{"total_tokens":9}}`, headers: headers{
		"X-Ratelimit-Limit-Requests": "50", "X-Ratelimit-Remaining-Requests": "49", "X-Ratelimit-Renewalperiod-Requests": "10",
		"X-Ratelimit-Limit-Tokens": "50000", "X-Ratelimit-Remaining-Tokens": "49000",
	}}
	one := budget.SlidingWindow(1, time.Second)
	checkProfile(t, "azure-openai",
		withLimit("requests", one, limitCase{"requests", chat("main").with("Api-Key", "#"), 1,
			[]call{post(host+"/openai/v1/responses", `{"model":"Main"}`)}, []call{chat("main-2026-01-01"), elsewhere, get(host + "/openai/files")}}),
		withLimit("requests", one, limitCase{"requests", post("a.cognitiveservices.azure.com/openai/v1/embeddings", `{"model":"m"}`), 1, nil, nil}),
		sizeCase{chat("main"), sizes, "tokens", key, budget.SlidingWindow(50_000, time.Minute), 1000},
		sizeCase{post(host+"/openai/deployments/main/completions", `{"max_tokens":100,"best_of":3}`), sizes, "tokens", key, budget.SlidingWindow(50_000, time.Minute), 308},
		sizeCase{chat("main"), sizes, "requests", key, budget.SlidingWindow(5, time.Second), 1},

		replyCase{"429", chat("main"), answer{status: 429, body: `{"error":{"code":"429"}}`}.with("Retry-After", "20"), throttled, 20 * time.Second, nil, []call{chat("other"), elsewhere}},
		withLimit("requests", budget.Unlimited(), replyCase{"a day", chat("main"), answer{status: 429}.with("Retry-After", "86400"), final, 0, nil, nil}),

		queueCase{name: "tokens", call: chat("main"), calls: 201, ideal: 4 * time.Minute, limits: deployed(300, 50_000, 10*time.Second), headers: stating(300, 50_000)},
		queueCase{name: "requests", call: chat("main"), calls: 1200, ideal: 2 * time.Minute, limits: deployed(600, 2e6, time.Second), headers: stating(600, 2e6)},
		// Until it is answered, a call may have arrived 300 ms late, which is much of a window of 1 s.
		queueCase{name: "slow calls", shortfall: 0.2, call: chat("main"), calls: 1200, ideal: 2 * time.Minute, limits: deployed(600, 2e6, time.Second), headers: stating(600, 2e6), service: 2 * time.Second},
		queueCase{name: "many requests", call: chat("main"), calls: 3000, ideal: time.Minute, limits: deployed(3000, 9e6, 10*time.Second), headers: stating(3000, 9e6)},
		queueCase{name: "no headers", call: chat("main"), calls: 50, ideal: time.Second},
		recipientCase{"deployments", chat("d#"), answer{status: 429}.with("Retry-After", "20")},
	)
}

func TestOpenAIProfileOnAzureSaysThatItMatchesNothing(t *testing.T) {
	misplaced := provider.OpenAI()
	misplaced.Host = "a.openai.azure.com"
	tr := newTransport(t, misplaced, answer{})
	drain(t, tr, 200, always(post(misplaced.Host+"/openai/deployments/main/chat/completions", "{}")))
	if d := tr.Stats().Destinations[0]; !d.NeverMatched || d.Unruled != 200 {
		t.Errorf("got %+v", d)
	}
}
