package provider_test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/provider"
	"github.com/throttle/throttle/store"
)

var update = flag.Bool("update", false, "rewrite the files that the tests compare with")

// pinnedCalls reach every rule of the profiles that have been released, by each
// way of giving its keys.
func pinnedCalls() map[string][]call {
	return map[string][]call{
		"anthropic": {
			claude("claude-opus-4-5-20251101").with("X-Api-Key", "k"), claude("Claude-Fable-5-1").bearing("k"), claude("m").as("t"), claude(""),
			get("api.anthropic.com/v1/messages/batches/1"),
		},
		"discord": {
			post(discord+"channels/1/messages", "{}").with("Authorization", "Bot k"), get(discord + "guilds/2/members/3").as("t"),
			post(discord+"webhooks/1/a", ""), post(discord+"webhooks/1/aW50ZXJhY3Rpb246MQ", ""),
		},
		"github": {
			get(gitHub + "user").bearing("k"), get(gitHub + "search/issues").as("t"), get(gitHub + "api/v3/search/code"), gitHubQuery,
			get(gitHub + "orgs/o/audit-log"), post(gitHub+"repos/o/r/issues", "{}"), post(gitHub+"graphql", `{"query":"mutation { a }"}`),
		},
		"meta": {
			text("1"), text("me").bearing("k"), text("me").as("t"), post(graph+"me/messages?access_token=k", ""), post(graph+"me/messages", "access_token=k"),
			post(graph+"1/messages", `{"recipient":{"comment_id":"5"},"message":{"attachment":{"type":"video"}}}`),
			post(graph, `{"batch":[{"method":"POST","relative_url":"7/messages"}]}`), get(graph + "1/conversations"), get(graph + "1/messenger_profile"),
			get(graph + "1/custom_user_settings?psid=5"), whatsApp("1", "+1 555"), get(graph + "act_1/insights"), get(graph + "act_1/ads"), get(graph + "1/feed").bearing("k"),
			post("graph.instagram.com/v27.0/1/messages?recipient={'comment_id':'5'}", `{"message":{"attachment":{"type":"audio"}}}`),
			get("graph.instagram.com/me/conversations"),
		},
		"openai": {
			chat("GPT-5-2026-08-06").bearing("k"), chat("m").bearing("k").with("OpenAI-Organization", "o"), chat("m").as("t"), chat(""),
			post("api.openai.com/v1/images/generations", `{"model":"m"}`), post("api.openai.com/v1/vector_stores/s/files", "{}"),
		},
		"shopify": {get(shop + "orders.json"), shopifyQuery},
		"slack": {
			post(slackAPI+"rtm.connect", "token=k"), get(slackAPI + "users.list?token=k"), post(slackAPI+"chat.update", "{}").bearing("k"),
			get(slackAPI + "users.info").as("t"), get(slackAPI + "auth.test"), slackPost("C1"), get(slackAPI + "chat.postMessage?channel=C1"),
			get(slackAPI + "conversations.history"), post(slackAPI+"users.profile.set", "user=U1"), post(slackAPI+"users.profile.set", ""),
			post("hooks.slack.com/services/T/B/x", "{}"),
		},
		"stripe": {
			get(stripe + "customers/cus_1").bearing("sk_live_k"), get(stripe + "charges/search").bearing("rk_test_k"), get("files.stripe.com/v1/files").as("t"),
			post(stripe+"payouts", "").with("Stripe-Account", "acct_1"), post(stripe+"accounts", "").with("Stripe-Context", "acct_2"),
			post(stripe+"payment_intents/pi_1/confirm", "").with("Authorization", "Basic c2tfbGl2ZV9rOg=="), post(stripe+"billing/meter_events", ""),
			post("meter-events.stripe.com/v2/billing/meter_event_stream", "{}").bearing("k"),
		},
		"telegram": {
			telegram("7"), telegram("@News"), telegram("7&allow_paid_broadcast=true"), get(bot + "test/SENDPHOTO?chat_id=-5"),
			post(bot+"sendChatAction", "chat_id=7"), get(bot + "getMe"),
		},
	}
}

// Processes of different releases share a budget only if they give it the same
// key in the store, and users' files and dashboards go by the rules' names.
func TestRuleNamesAndStoreKeysArePinned(t *testing.T) {
	calls := pinnedCalls()
	for _, name := range slices.Sorted(maps.Keys(calls)) {
		var got strings.Builder
		for _, d := range destinationsOf(t, name) {
			names, plans := map[string]bool{}, map[string]bool{d.Plan: true}
			for _, r := range d.Rules {
				names[r.Name] = !r.Exempt
				plans[r.Plan] = plans[r.Plan] || r.Plan != ""
			}
			fmt.Fprintf(&got, "%s has %s\n", d.Host, strings.Join(slices.Sorted(maps.Keys(names)), " "))

			// The store is told no names, so each rule gets a size to be known by.
			recorder := &keyRecorder{ruleOfSize: map[int64]string{}}
			for rule, limits := range names {
				if size := 1_000_000 + len(recorder.ruleOfSize); limits {
					recorder.ruleOfSize[int64(size)] = rule
					d = d.WithLimit(rule, budget.SlidingWindow(size, time.Minute))
				}
			}
			for _, plan := range slices.Sorted(maps.Keys(plans)) {
				for _, c := range calls[name] {
					if host, _, _ := strings.Cut(c.url, "/"); plans[plan] && (host == d.Host || d.Host[0] == '*') {
						fmt.Fprintf(&got, "%s %s %s\n%s", c.method, c.url, plan, recorder.keysOf(t, d, plan, c))
					}
				}
			}
		}
		compareWithFile(t, "testdata/store-keys/"+name+".txt", got.String())
	}
}

func destinationsOf(t testing.TB, name string) []throttle.Destination {
	t.Helper()
	destinations, err := provider.ByName(name)
	if err != nil {
		t.Fatal(err)
	}
	return destinations
}

func compareWithFile(t *testing.T, path, got string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil || strings.ReplaceAll(string(want), "\r\n", "\n") != got {
		t.Errorf("%s differs (%v); run go test -update, and read the difference", path, err)
	}
}

// A keyRecorder is a store that grants everything, and notes the keys.
type keyRecorder struct {
	ruleOfSize map[int64]string

	mu   sync.Mutex
	keys map[string]string
}

func (r *keyRecorder) Exchange(_ context.Context, b *store.Batch) (store.Answer, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	answer := store.Answer{Stamp: store.Stamp(time.Now().UnixMicro()), Epoch: 1, Replicas: 1}
	for _, claim := range b.Claims {
		for _, draw := range claim.Draws {
			if draw.Limit != nil {
				r.keys[r.ruleOfSize[draw.Limit.Size()]] = fmt.Sprintf("%016x/%016x", b.Scope, draw.Key)
			}
		}
		answer.Results = append(answer.Results, store.Result{Left: slices.Repeat([]int64{1000}, len(claim.Draws))})
	}
	return answer, nil
}

func (r *keyRecorder) keysOf(t *testing.T, d throttle.Destination, plan string, c call) (lines string) {
	r.keys = map[string]string{}
	synctest.Test(t, func(t *testing.T) {
		tr, err := throttle.New(throttle.Config{Base: answer{}, Store: r, Destinations: []throttle.Destination{d}})
		if err != nil {
			t.Fatal(err)
		}
		if _, err := c.send(throttle.WithPlan(t.Context(), plan), tr); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Hour) // until the Transport has no more to tell the store
	})
	for _, rule := range slices.Sorted(maps.Keys(r.keys)) {
		lines += fmt.Sprintf("\t%s %s\n", r.keys[rule], rule)
	}
	return lines
}
