package sdks

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/bwmarrin/discordgo"
	"github.com/google/go-github/v93/github"
	"github.com/openai/openai-go/v3"
	"github.com/slack-go/slack"
	"github.com/stripe/stripe-go/v85"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/provider"
	"github.com/throttle/throttle/throttletest"
)

// Secret is in every credential that the cases use.
const Secret = "hunter2"

// A Case is one SDK spending one of its provider's quotas.
type Case struct {
	SDK, Quota string

	profile func() throttle.Destination
	limits  []throttletest.Limit
	shape   shape
	calls   int // that the quota allows in each window
	window  time.Duration
	open    opener
	isTyped func(error) bool // whether it is the SDK's own error for a throttle
}

// An opener makes a Transport and one client above it, as a program would.
type opener func(throttle.Config) (*throttle.Transport, sender, error)

// via is the opener for an SDK that is handed a finished Transport.
func via(transport func(throttle.Config) (*throttle.Transport, error), connect func(*throttle.Transport) (sender, error)) opener {
	return func(config throttle.Config) (*throttle.Transport, sender, error) {
		tr, err := transport(config)
		if err != nil {
			return nil, nil, err
		}
		send, err := connect(tr)
		return tr, send, err
	}
}

// A sender makes the nth call through an SDK.
type sender func(ctx context.Context, nth int) error

func (c Case) String() string { return c.SDK + ", " + c.Quota }

func init() { stripe.DefaultLeveledLogger = &stripe.LeveledLogger{Level: stripe.LevelNull} }

// Cases returns the cases that the bench command runs. Those for push, SMS and email
// are in the tests, because their SDKs would weigh on every other suite.
func Cases() []Case {
	fixed, sliding := throttletest.FixedWindowFromFirstCall, throttletest.SlidingLog
	byPath := func(r *http.Request) string { return r.Method + r.URL.Path }
	discordLimits := []throttletest.Limit{
		{Name: "user", Algorithm: fixed(5, 5*time.Second), Key: byPath},
		{Name: "global", Algorithm: sliding(50, time.Second)},
	}
	stripeLimits := func(global int) []throttletest.Limit {
		return []throttletest.Limit{
			{Name: "endpoint-rate", Algorithm: sliding(25, time.Second), Key: byPath},
			{Name: "global-rate", Algorithm: sliding(global, time.Second)},
		}
	}
	openAILimits := func(requests, tokens int) []throttletest.Limit {
		return []throttletest.Limit{
			{Name: "requests", Algorithm: throttletest.TokenBucket(requests, time.Minute, requests)},
			{Name: "tokens", Algorithm: throttletest.TokenBucket(tokens, time.Minute, tokens), Cost: func(*http.Request) int { return maxTokens }},
		}
	}
	const events = "data: {\"choices\":[],\"usage\":null}\n\ndata: {\"choices\":[],\"usage\":{\"total_tokens\":500}}\n\ndata: [DONE]\n\n"

	return []Case{
		{"go-github", "search, 30/min", provider.GitHub, one(fixed(30, time.Minute)), gitHubShape("search"), 30, time.Minute, via(throttle.New, searchIssues), is[*github.RateLimitError]},
		{"go-github and oauth2", "core, 1,000/h from headers", provider.GitHub, one(fixed(1000, time.Hour)), gitHubShape("core"), 1000, time.Hour, via(withClientCredentials, getUser), is[*github.RateLimitError]},
		{"slack-go", "tier 4, 100/min", provider.Slack, one(sliding(100, time.Minute)), slackShape, 100, time.Minute, via(throttle.New, getSlackUser), is[*slack.RateLimitedError]},
		{"slack-go", "one channel, 1/s", provider.Slack, one(sliding(1, time.Second)), slackShape, 1, time.Second, via(throttle.New, postMessage), is[*slack.RateLimitedError]},
		{"slack-go", "webhook, 1/s", provider.SlackWebhooks, one(sliding(1, time.Second)), slackShape, 1, time.Second, via(throttle.New, postWebhook), is[*slack.RateLimitedError]},
		{"discordgo", "one channel, 5 in 5 s from headers", provider.Discord, discordLimits, discordShape, 5, 5 * time.Second, via(throttle.New, toChannels(1)), is[*discordgo.RateLimitError]},
		{"discordgo", "global, 50/s", provider.Discord, discordLimits, discordShape, 50, time.Second, via(throttle.New, toChannels(200)), is[*discordgo.RateLimitError]},
		{"stripe-go", "one endpoint, 25/s", provider.Stripe, stripeLimits(100), stripeShape, 25, time.Second, via(throttle.New, createObjects("sk_live_", 1)), isStripeThrottle},
		{"stripe-go", "live, 100/s", provider.Stripe, stripeLimits(100), stripeShape, 100, time.Second, via(throttle.New, createObjects("sk_live_", 5)), isStripeThrottle},
		{"stripe-go", "sandbox, 25/s", provider.Stripe, stripeLimits(25), stripeShape, 25, time.Second, via(throttle.New, createObjects("sk_test_", 5)), isStripeThrottle},
		{"openai-go", "1M tokens/min", provider.OpenAI, openAILimits(5000, 1_000_000), openAIShape, 1_000_000 / maxTokens, time.Minute, via(throttle.New, complete), isOpenAIThrottle},
		{"openai-go", "streams, 2M tokens/min from headers", provider.OpenAI, openAILimits(5000, 2_000_000), openAIShape.accepting(events), 2_000_000 / maxTokens, time.Minute, via(throttle.New, stream), isOpenAIThrottle},
	}
}

func one(a throttletest.Algorithm) []throttletest.Limit { return []throttletest.Limit{{Algorithm: a}} }

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

func isStripeThrottle(err error) bool {
	e, ok := errors.AsType[*stripe.Error](err)
	return ok && e.Code == stripe.ErrorCodeRateLimit
}

func isOpenAIThrottle(err error) bool {
	e, ok := errors.AsType[*openai.Error](err)
	return ok && e.Code == "rate_limit_exceeded"
}

func searchIssues(tr *throttle.Transport) (sender, error) {
	client, err := newGitHub(tr, Secret)
	return func(ctx context.Context, _ int) error {
		_, _, err := client.Search.Issues(ctx, "is:open", nil)
		return err
	}, err
}

func expiringTokens() oauth2.TokenSource {
	ctx := context.WithValue(context.Background(), oauth2.HTTPClient, &http.Client{Transport: tokenServer()})
	app := clientcredentials.Config{ClientID: "app", ClientSecret: Secret, TokenURL: "https://auth.example/token"}
	return app.TokenSource(ctx)
}

func withClientCredentials(config throttle.Config) (*throttle.Transport, error) {
	return withOAuth2(config, expiringTokens())
}

func getUser(tr *throttle.Transport) (sender, error) {
	client, err := github.NewClient(github.WithTransport(tr), github.WithDisableRateLimitCheck())
	return func(ctx context.Context, _ int) error {
		_, _, err := client.Users.Get(ctx, "octocat")
		return err
	}, err
}

func getSlackUser(tr *throttle.Transport) (sender, error) {
	client := newSlack(tr, Secret)
	return func(ctx context.Context, _ int) error {
		_, err := client.GetUserInfoContext(ctx, "U1")
		return err
	}, nil
}

func postMessage(tr *throttle.Transport) (sender, error) {
	client := newSlack(tr, Secret)
	return func(ctx context.Context, _ int) error {
		_, _, err := client.PostMessageContext(ctx, "C1", slack.MsgOptionText("hi", false))
		return err
	}, nil
}

func postWebhook(tr *throttle.Transport) (sender, error) {
	return func(ctx context.Context, _ int) error {
		return postToSlackWebhook(ctx, tr, "https://hooks.slack.com/services/T1/B1/"+Secret, &slack.WebhookMessage{Text: "hi"})
	}, nil
}

func toChannels(n int) func(*throttle.Transport) (sender, error) {
	return func(tr *throttle.Transport) (sender, error) {
		return func(ctx context.Context, nth int) error {
			return sendToDiscord(ctx, tr, Secret, fmt.Sprint(nth%n), "hi")
		}, nil
	}
}

// createObjects takes turns among up to five endpoints.
func createObjects(prefix string, endpoints int) func(*throttle.Transport) (sender, error) {
	return func(tr *throttle.Transport) (sender, error) {
		client := newStripe(tr, prefix+Secret)
		return func(ctx context.Context, nth int) (err error) {
			switch nth % endpoints {
			case 0:
				_, err = client.V1Customers.Create(ctx, &stripe.CustomerCreateParams{Name: stripe.String("A")})
			case 1:
				_, err = client.V1Products.Create(ctx, &stripe.ProductCreateParams{})
			case 2:
				_, err = client.V1Prices.Create(ctx, &stripe.PriceCreateParams{})
			case 3:
				_, err = client.V1Coupons.Create(ctx, &stripe.CouponCreateParams{})
			default:
				_, err = client.V1Invoices.Create(ctx, &stripe.InvoiceCreateParams{})
			}
			return err
		}, nil
	}
}

// maxTokens is what the stand-in charges, as OpenAI says it does, although each
// answer reports that it used less.
const maxTokens = 4000

func completion() openai.ChatCompletionNewParams {
	return openai.ChatCompletionNewParams{
		Model: "a-model-of-next-year", MaxCompletionTokens: openai.Int(maxTokens),
		Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("hi")},
	}
}

func complete(tr *throttle.Transport) (sender, error) {
	client := newOpenAI(tr, Secret)
	return func(ctx context.Context, _ int) error {
		_, err := client.Chat.Completions.New(ctx, completion())
		return err
	}, nil
}

func stream(tr *throttle.Transport) (sender, error) {
	client := newOpenAI(tr, Secret)
	return func(ctx context.Context, _ int) error {
		chunks := client.Chat.Completions.NewStreaming(ctx, completion())
		defer chunks.Close()
		var used int64
		for chunks.Next() {
			used += chunks.Current().Usage.TotalTokens
		}
		if chunks.Err() == nil && used == 0 {
			return errors.New("the stream lost its last chunk")
		}
		return chunks.Err()
	}, nil
}
