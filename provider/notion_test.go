package provider_test

import (
	"testing"
	"time"

	"github.com/throttle/throttle/throttletest"
)

func TestNotion(t *testing.T) {
	page, search := get("api.notion.com/v1/pages/1"), post("api.notion.com/v1/search", "{}")
	because := func(reason string) answer {
		return answer{status: 429, body: `{"code":"rate_limited","additional_data":{"rate_limit_reason":"public_api_` + reason + `"}}`}.with("Retry-After", "20")
	}
	checkProfile(t, "notion",
		limitCase{"connection", page, 180, []call{search}, []call{page.bearing("other")}},
		onPlan("business", limitCase{"connection", page, 600, nil, nil}),

		replyCase{"connection", page, because("request_rate_limit"), throttled, 20 * time.Second, []call{search}, []call{page.bearing("other")}},
		replyCase{"workspace", page, because("space_request_rate_limit"), throttled, 20 * time.Second, []call{search}, []call{page.bearing("other")}},
		replyCase{"endpoint", search, because("endpoint_rate_limit"), throttled, 20 * time.Second, nil, []call{page}},
		replyCase{"blocked", page, because("request_blocked"), final, 0, nil, nil},
		replyCase{"overload", search, answer{status: 529, body: `{"code":"service_overload"}`}.with("Retry-After", "5"), throttled, 5 * time.Second, nil, nil},
		replyCase{"conflict", page, answer{status: 409, body: `{"code":"conflict_error"}`}, busy, 0, nil, []call{search}},

		queueCase{name: "one connection", call: page, calls: 720, ideal: 3 * time.Minute, limits: enforcing(throttletest.FixedWindowFromFirstCall(180, time.Minute))},
		recipientCase{"connections", page.bearing("#"), because("request_rate_limit")},
	)
}
