package provider_test

import (
	"fmt"
	"testing"
	"time"
)

func TestShopify(t *testing.T) {
	checkProfile(t, "shopify",
		limitCase{"rest", get(shop + "orders.json"), 40, []call{get("a.myshopify.com/admin/orders.json")},
			[]call{get("b.myshopify.com/admin/api/2026-10/orders.json"), shopifyQuery, post("a.myshopify.com/admin/oauth/access_token", "")}},
		onPlan("plus", limitCase{"rest", get(shop + "orders.json"), 400, nil, nil}),
		limitCase{"graphql", shopifyQuery, 20, nil, []call{get(shop + "orders.json")}},
		limitCase{"graphql", post(shop+"graphql.json", `{"query":"query($first: Int) { orders(first: $first) { nodes { id } } }","variables":{"first":198}}`), 10, nil, nil},
		limitCase{"graphql", post(shop+"graphql.json", `{"query":"{ a(first:250) { nodes { b(last:250) { nodes { id } } } } }"}`), 2, nil, nil},
		limitCase{"graphql", post(shop+"graphql.json", `mutation { x { id } }`).with("Content-Type", "application/graphql"), 200, nil, nil},
		limitCase{"graphql", post(shop+"graphql.json", `{"query":"mutation { a: x(input: {b: {c: 1}}) { e { id } } d: x { id } }"}`), 100, nil, nil},
		limitCase{"graphql", post(shop+"graphql.json", `{"query":"query($n: Int = 198) { orders(first: $n) { nodes { id } } }"}`), 10, nil, nil},
		limitCase{"graphql", post(shop+"graphql.json", `{"query":"fragment F on O { a { id } b { id } } { orders(first: 66) { nodes { ...F } } }"}`), 10, nil, nil},

		replyCase{"full bucket", get(shop + "a.json"), answer{}.with("X-Shopify-Shop-Api-Call-Limit", "40/40"), passed, 500 * time.Millisecond, nil, []call{shopifyQuery}},
		replyCase{"429", get(shop + "a.json"), answer{status: 429}.with("Retry-After", "2.0"), throttled, 2 * time.Second, nil, []call{get("b.myshopify.com/admin/api/x/a.json")}},
		replyCase{"variants", get(shop + "a.json"), answer{status: 429, body: `{"errors":"Daily variant creation limit reached."}`}, final, 0, nil, nil},
		replyCase{"variants, by field", post(shop+"products.json", "{}"), answer{status: 429, body: `{"errors":{"product":["Daily variant creation limit reached."]}}`}, final, 0, nil, nil},
		replyCase{"page too deep", get(shop + "a.json?page=402&limit=250"), answer{status: 429}, final, 0, nil, nil},
		replyCase{"shallow page", get(shop + "a.json?page=402"), answer{status: 429}, throttled, backoff, nil, nil},
		replyCase{"THROTTLED", shopifyQuery, answer{body: `{"errors":[{"extensions":{"code":"THROTTLED"}}],` + shopifyCost(700, "null", 100) + `}`},
			throttled, 6 * time.Second, nil, []call{get(shop + "a.json")}},
		replyCase{"too costly", shopifyQuery, answer{body: `{"errors":[{"extensions":{"code":"MAX_COST_EXCEEDED"}}]}`}, final, 0, nil, nil},
		replyCase{"cost at the end", shopifyQuery, answer{body: `{"data":{"a":"THROTTLED"},` + shopifyCost(700, "3", 300) + `}`}, passed, 4 * time.Second, nil, nil},
		replyCase{"cost in the data", shopifyQuery, answer{body: `{"data":{` + shopifyCost(700, "3", 0) + `}}`}, passed, 0, nil, nil},
		replyCase{"430", get(shop + "a.json"), answer{status: 430}, throttled, backoff, nil, []call{get("b.myshopify.com/admin/api/x/a.json")}},
	)
}

func shopifyCost(requested int, actual string, available int) string {
	return fmt.Sprintf(`"extensions":{"cost":{"requestedQueryCost":%d,"actualQueryCost":%s,`+
		`"throttleStatus":{"maximumAvailable":2000.0,"currentlyAvailable":%d,"restoreRate":100.0}}}`, requested, actual, available)
}
