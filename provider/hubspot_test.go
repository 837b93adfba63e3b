package provider_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/throttle/throttle/throttletest"
)

func TestHubSpot(t *testing.T) {
	contact, search := get("api.hubapi.com/crm/v3/objects/contacts/1"), post("api.hubapi.com/crm/v3/objects/deals/search", "{}")
	policy := func(name string) answer {
		return answer{status: 429, body: `{"errorType":"RATE_LIMIT","policyName":"` + name + `"}`}
	}
	report := func(h http.Header, v throttletest.Verdict) {
		h.Set("X-HubSpot-RateLimit-Max", fmt.Sprint(v.Quotas[0].Size))
		h.Set("X-HubSpot-RateLimit-Remaining", fmt.Sprint(v.Quotas[0].Remaining))
		h.Set("X-HubSpot-RateLimit-Interval-Milliseconds", "10000")
	}
	checkProfile(t, "hubspot",
		limitCase{"app", contact, 100, nil, []call{search, contact.as("other"), post("api.hubapi.com/oauth/v1/token", "")}},
		onPlan("professional", limitCase{"app", contact, 190, nil, nil}),
		onPlan("marketplace", limitCase{"app", contact, 110, nil, nil}),
		limitCase{"search", search, 5, []call{post("api.hubapi.com/crm/objects/2026-03/contacts/search", "{}")}, []call{contact}},

		replyCase{"ten seconds", contact, policy("TEN_SECONDLY_ROLLING"), throttled, backoff, nil, []call{search, contact.bearing("other")}},
		replyCase{"search", search, policy("SECONDLY").with("Retry-After", "3"), throttled, 3 * time.Second, nil, []call{contact}},
		replyCase{"the day", contact, policy("DAILY"), final, 0, nil, nil},
		replyCase{"locked", contact, answer{status: 423}, busy, 0, nil, []call{search}},
		replyCase{"moving", contact, answer{status: 477}.with("Retry-After", "600"), unavailable, 10 * time.Minute, []call{search}, []call{contact.as("other")}},

		queueCase{name: "a higher plan, untold", call: contact, calls: 1330, ideal: time.Minute, limits: enforcing(throttletest.SlidingLog(190, 10*time.Second)), headers: report},
		queueCase{name: "slow calls", call: contact, calls: 1300, ideal: 2 * time.Minute, limits: enforcing(throttletest.SlidingLog(100, 10*time.Second)), headers: report, service: 2 * time.Second},
		queueCase{name: "searches", call: search, calls: 305, ideal: time.Minute, limits: enforcing(throttletest.SlidingLog(5, time.Second))},
		recipientCase{"accounts", contact.bearing("#"), policy("TEN_SECONDLY_ROLLING")},
	)
}
