package provider_test

import (
	"testing"

	"github.com/throttle/throttle"
)

func TestStripe(t *testing.T) {
	live, sandbox := get(stripe+"customers/cus_#").bearing("sk_live_a"), get(stripe+"customers").bearing("rk_test_a")
	charge := post(stripe+"charges", "")
	checkProfile(t, "stripe",
		limitCase{"endpoint", live, 25, nil,
			[]call{post(stripe+"customers/cus_1", "").bearing("sk_live_a"), live.with("Stripe-Account", "acct_1"), sandbox}},
		onPlan("live", limitCase{"endpoint", get(stripe + "coupons/summer"), 25, []call{get(stripe + "coupons/winter")}, []call{get(stripe + "coupons")}}),
		limitCase{"live", call{method: "M#", url: stripe + "charges"}.bearing("sk_live_a"), 100, nil,
			[]call{post(stripe+"billing/meter_events", "").bearing("sk_live_a")}},
		onPlan("live", limitCase{"live", call{method: "M#", url: stripe + "charges"}, 100, nil, nil}),
		limitCase{"sandbox", call{method: "M#", url: stripe + "charges"}, 25, []call{get("files.stripe.com/v1/files")}, nil},
		onPlan("live", limitCase{"sandbox", call{method: "M#", url: stripe + "charges"}.bearing("sk_test_a"), 25, nil, nil}),
		limitCase{"search", get(stripe + "charges/search"), 20, []call{get(stripe + "customers/search")}, nil},
		limitCase{"accounts-sandbox", post(stripe+"accounts", ""), 5, nil, nil},
		onPlan("live", limitCase{"accounts-live", post(stripe+"accounts", ""), 30, nil, nil}),
		onPlan("live", limitCase{"meter-events", post(stripe+"billing/meter_events", ""), 1000, nil, []call{get(stripe + "charges")}}),
		limitCase{"meter-stream", post("meter-events.stripe.com/v2/billing/meter_event_stream", "{}").bearing("session"), 10_000, nil, nil},

		replyCase{"account", charge, answer{status: 429}.with("Stripe-Rate-Limited-Reason", "global-rate"), throttled, backoff,
			[]call{get(stripe + "prices")}, []call{charge.with("Stripe-Account", "acct_1")}},
		replyCase{"endpoint", charge, answer{status: 429}.with("Stripe-Rate-Limited-Reason", "endpoint-concurrency"), throttled, backoff, nil, []call{get(stripe + "prices")}},
		replyCase{"lock", charge, answer{status: 429, body: `{"error":{"code":"lock_timeout"}}`}, throttle.Busy, 0, nil, nil},
		replyCase{"one object", post(stripe+"subscriptions/sub_1", ""), answer{status: 429}.with("Stripe-Rate-Limited-Reason", "resource-specific"), busy, 0, nil,
			[]call{post(stripe+"subscriptions/sub_2", "")}},
		replyCase{"told not to retry", charge, answer{status: 429}.with("Stripe-Should-Retry", "false").with("Stripe-Rate-Limited-Reason", "global-rate"), final, 0, nil, nil},
	)
}
