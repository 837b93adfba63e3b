package provider_test

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/provider"
	"github.com/throttle/throttle/throttletest"
)

func TestWaitingQueriesTakeTheCostThatShopifyNames(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := throttletest.New(throttletest.Config{
			Limits: []throttletest.Limit{costing(throttletest.TokenBucket(100, time.Second, 2000), 25)}, Network: throttletest.Network{Service: 500 * time.Millisecond},
			Accept: func(w http.ResponseWriter, _ *http.Request, v throttletest.Verdict) {
				fmt.Fprintf(w, `{"data":{},%s}`, shopifyCost(25, "25", v.Quotas[0].Remaining))
			},
		})
		variants := post(shop+"graphql.json", `{"query":"{ product(id: \"#\") { variants(first: 250) { nodes { inventoryItem { id } } } } }"}`)
		if took := drain(t, newTransport(t, provider.Shopify(), api), 60, variants.numbered); took > 1500*time.Millisecond || api.Counts().Refused > 0 {
			t.Errorf("took %v, and %d were throttled", took, api.Counts().Refused)
		}
	})
}

func TestCachedPromptsAreNotHeldForTheirTokens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := throttletest.New(throttletest.Config{Network: throttletest.Network{Service: 10 * time.Second}})
		cached := post("api.anthropic.com/v1/messages", `{"model":"m","max_tokens":500,"messages":[{"content":"hi"}],`+
			`"system":[{"text":"`+strings.Repeat("word", 100_000)+`","cache_control":{"type":"ephemeral"}}]}`)
		if took := drain(t, newTransport(t, provider.Anthropic(), api), 100, always(cached)); took > 17*time.Second {
			t.Errorf("took %v", took)
		}
	})
}

// A languageModel takes 20 s over an answer of 1,000 to 3,000 tokens, and counts
// them when it ends. It throttles while its bucket is empty.
type languageModel struct {
	mu        sync.Mutex
	random    *rand.Rand
	left      float64
	at        time.Time
	throttled int
}

const tokensPerMinute = 100_000

func (m *languageModel) spend(tokens int) (left float64) {
	m.left = min(tokensPerMinute, m.left+time.Since(m.at).Minutes()*tokensPerMinute) - float64(tokens)
	m.at = time.Now()
	return m.left
}

func (m *languageModel) RoundTrip(req *http.Request) (*http.Response, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.spend(0) <= 0 {
		m.throttled++
		return answer{status: http.StatusTooManyRequests}.with("Retry-After", "5").RoundTrip(req)
	}
	tokens := 1000 + m.random.IntN(2000)
	m.mu.Unlock()
	time.Sleep(20 * time.Second)
	m.mu.Lock()
	m.spend(tokens)
	return answer{body: fmt.Sprintf(`{"usage":{"output_tokens":%d,"total_tokens":%[1]d}}`, tokens)}.RoundTrip(req)
}

var noMaximum = post("api.openai.com/v1/chat/completions", `{"model":"m"}`)

func TestLongAnswersLeaveTheReserveToUrgentCalls(t *testing.T) {
	limit := budget.TokenBucket(tokensPerMinute, time.Minute, tokensPerMinute)
	for _, tt := range []struct {
		profile throttle.Destination
		rule    string
		call    call
	}{
		{provider.Anthropic(), "output-tokens", claude("m")},
		{provider.OpenAI(), "tokens", noMaximum},
	} {
		t.Run(tt.rule, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				model := &languageModel{random: rand.New(rand.NewPCG(1, 2))}
				tr := newTransport(t, tt.profile.WithLimit(tt.rule, limit).WithReserve(tt.rule, 0.2), model)
				var waits []time.Duration
				var mu sync.Mutex
				var wg sync.WaitGroup
				send := func(priority throttle.Priority) {
					ctx, receipt := throttle.WithReceipt(throttle.WithPriority(throttle.WithMaxWait(t.Context(), time.Hour), priority))
					if _, err := tt.call.send(ctx, tr); err != nil {
						t.Error(err)
					}
					mu.Lock()
					defer mu.Unlock()
					if priority == throttle.Urgent {
						waits = append(waits, receipt.Waited())
					}
				}
				began := time.Now()
				for range 500 {
					wg.Go(func() { send(throttle.Normal) })
				}
				for range 50 {
					time.Sleep(10 * time.Second)
					wg.Go(func() { send(throttle.Urgent) })
				}
				wg.Wait()
				if longest := slices.Max(waits); longest > 2*time.Second || model.throttled > 0 {
					t.Errorf("an urgent call waited %v, and %d calls were throttled", longest, model.throttled)
				}
				if took := time.Since(began); took > 12*time.Minute {
					t.Errorf("11 minutes' worth of tokens took %v", took)
				}
			})
		})
	}
}

func TestGuessAboveTheLimitRefusesNoCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		small := provider.Anthropic().WithLimit("output-tokens", budget.SlidingWindow(1000, time.Minute)).WithReserve("output-tokens", 0.2)
		tr := newTransport(t, small, answer{body: `{"usage":{"output_tokens":10}}`})
		if took := drain(t, tr, 10, always(claude("m"))); took > time.Second {
			t.Errorf("took %v", took)
		}
		if _, err := claude("m").send(throttle.WithCost(t.Context(), "output-tokens", 2000), tr); !errors.Is(err, throttle.ErrCostTooHigh) {
			t.Errorf("a cost that the caller gave was lowered: %v", err)
		}
	})
}

func TestOpenAIGuessRefusesNoCallAndIsGivenBack(t *testing.T) {
	small := func() throttle.Destination {
		return provider.OpenAI().WithLimit("tokens", budget.SlidingWindow(1000, time.Minute))
	}
	for name, reply := range map[string]answer{
		"usage": {body: `{"usage":{"completion_tokens":10,"total_tokens":15}}`}, "no usage": {body: `{}`}, "failure": {status: 400, body: `{}`},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				tr, began := newTransport(t, small(), reply), time.Now()
				for range 8 {
					if _, err := noMaximum.send(t.Context(), tr); err != nil || time.Since(began) > time.Second {
						t.Fatalf("%v after %v", err, time.Since(began))
					}
				}
				long := post("api.openai.com/v1/responses", `{"model":"m","input":"`+strings.Repeat("word", 1000)+`"}`)
				if _, err := long.send(t.Context(), tr); !errors.Is(err, throttle.ErrCostTooHigh) {
					t.Errorf("a prompt above the limit got %v", err)
				}
			})
		})
	}
}

// The first answer shows a limit below the guess, while calls wait with that guess.
func TestOpenAILowLimitRefusesNoWaitingCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		low := answer{body: `{"usage":{"completion_tokens":10,"total_tokens":15}}`, headers: headers{
			"X-Ratelimit-Limit-Tokens": "3000", "X-Ratelimit-Remaining-Tokens": "2900", "X-Ratelimit-Reset-Tokens": "2s",
		}}
		tr := newTransport(t, provider.OpenAI(), baseFunc(func(r *http.Request) (*http.Response, error) {
			time.Sleep(2 * time.Second)
			return low.RoundTrip(r)
		}))
		if took := drain(t, tr, 100, always(noMaximum)); took > 20*time.Second {
			t.Errorf("took %v", took)
		}
	})
}

// Streams are answered at once, and give their usage only much later.
func TestStreamsOnALowTierRefuseNoCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := newTransport(t, provider.Anthropic(), baseFunc(func(*http.Request) (*http.Response, error) {
			time.Sleep(time.Second)
			events, w := io.Pipe()
			go func() {
				fmt.Fprint(w, "event: message_start\ndata: {}\n\n")
				time.Sleep(30 * time.Second)
				fmt.Fprint(w, "data: {\"usage\":{\"output_tokens\":100}}\n\n")
				w.Close()
			}()
			return &http.Response{StatusCode: http.StatusOK, Body: events, Header: headers{
				"Content-Type": "text/event-stream", "Anthropic-Ratelimit-Output-Tokens-Limit": "8000", "Anthropic-Ratelimit-Output-Tokens-Remaining": "8000",
			}.header()}, nil
		}))
		began := time.Now()
		var wg sync.WaitGroup
		for range 3 {
			wg.Go(func() {
				if took := drain(t, tr, 40, always(claude("m"))); took > 3*time.Minute {
					t.Errorf("12,000 tokens took %v", time.Since(began))
				}
			})
			time.Sleep(13 * time.Second)
		}
		wg.Wait()
	})
}
