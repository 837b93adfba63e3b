package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/provider"
)

// A profileCall is a usual POST to a provider. In its body @ stands for the
// content, and what the profile looks for comes after it: the worst place.
type profileCall struct {
	name      string
	profile   func() throttle.Destination
	url, body string
}

var profileCalls = []profileCall{
	{"Anthropic", provider.Anthropic, "api.anthropic.com/v1/messages", `{"messages":[{"role":"user","content":"@"}],"max_tokens":256,"model":"large"}`},
	{"Discord", provider.Discord, "discord.com/api/v10/channels/42/messages", `{"content":"@"}`},
	{"GitHub REST", provider.GitHub, "api.github.com/repos/acme/app/issues", `{"body":"@","title":"Bug"}`},
	{"GitHub GraphQL", provider.GitHub, "api.github.com/graphql", `{"variables":{"body":"@"},"query":"mutation { addComment { clientMutationId } }"}`},
	{"Instagram", provider.Instagram, "graph.instagram.com/v27.0/42/messages", `{"message":{"text":"@"},"recipient":{"id":"7"}}`},
	{"Meta", provider.Meta, "graph.facebook.com/v27.0/42/messages", `{"message":{"text":"@"},"recipient":{"id":"7"}}`},
	{"OpenAI", provider.OpenAI, "api.openai.com/v1/chat/completions", `{"messages":[{"role":"user","content":"@"}],"model":"large"}`},
	{"Shopify", provider.Shopify, "acme.myshopify.com/admin/api/2026-10/graphql.json", `{"variables":{"note":"@"},"query":"{ orders(first: 10) { nodes { id } } }"}`},
	{"Slack", provider.Slack, "slack.com/api/chat.postMessage", `{"text":"@","channel":"C42"}`},
	{"Slack webhooks", provider.SlackWebhooks, "hooks.slack.com/services/T1/B1/x", `{"text":"@"}`},
	{"Stripe", provider.Stripe, "api.stripe.com/v1/customers/cus_42", `description=@`},
	{"Telegram", provider.Telegram, "api.telegram.org/bot42:x/sendMessage", `{"text":"@","chat_id":7}`},
}

func BenchmarkProfiles(b *testing.B) {
	const sentence = "The parcel left our depot today and is due at ten. "
	for _, size := range []int{50, 1e6} {
		content := strings.Repeat(sentence, size/len(sentence)+1)[:size]
		for _, call := range profileCalls {
			b.Run(fmt.Sprintf("bytes=%d/profile=%s", size, call.name), func(b *testing.B) { call.benchmark(b, content) })
		}
	}
}

// madeAmple keeps the kind of each rate limit, but lets no call wait for it.
func madeAmple(d throttle.Destination) throttle.Destination {
	for _, rule := range d.Rules {
		if rule.Limit.Period() > 0 {
			d = d.WithLimit(rule.Name, rule.Limit.Resized(1e12, time.Second))
		}
	}
	return d
}

func (p profileCall) benchmark(b *testing.B, content string) {
	config := throttle.Config{Destinations: []throttle.Destination{madeAmple(p.profile())}}
	transport := transportOver(b, &instantBase{headers: []http.Header{ordinaryHeaders()}}, config)
	body := strings.Replace(p.body, "@", content, 1)
	reader := strings.NewReader(body)
	req, err := http.NewRequestWithContext(context.Background(), http.MethodPost, "https://"+p.url, reader)
	must(b, err)
	req.Body = io.NopCloser(struct{ io.Reader }{reader}) // without WriteTo, so that the base has to read it
	req.Header.Set("Authorization", "Bearer token")
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if body[0] == '{' {
		req.Header.Set("Content-Type", "application/json")
	}
	b.ReportAllocs()
	for b.Loop() {
		reader.Reset(body)
		if err := consume(transport.RoundTrip(req)); err != nil {
			b.Fatal(err)
		}
	}
}
