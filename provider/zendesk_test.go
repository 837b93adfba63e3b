package provider_test

import (
	"fmt"
	"math"
	"net/http"
	"testing"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/throttletest"
)

func TestZendesk(t *testing.T) {
	const api = "a.zendesk.com/api/v2/"
	users, articles, export := get(api+"users.json"), get(api+"help_center/articles"), get(api+"incremental/tickets/cursor")
	elsewhere := get("b.zendesk.com/api/v2/users.json")
	update := func(ticket string) call { return call{method: http.MethodPut, url: api + "tickets/" + ticket} }
	refusal := answer{status: 429}.with("Retry-After", "40")
	plain := func(h http.Header, v throttletest.Verdict) {
		h.Set("X-Rate-Limit", fmt.Sprint(v.Quotas[0].Size))
		h.Set("X-Rate-Limit-Remaining", fmt.Sprint(v.Quotas[0].Remaining))
	}
	withReset := func(h http.Header, v throttletest.Verdict) {
		plain(h, v)
		h.Set("RateLimit-Limit", fmt.Sprint(v.Quotas[0].Size))
		h.Set("RateLimit-Remaining", fmt.Sprint(v.Quotas[0].Remaining))
		h.Set("RateLimit-Reset", fmt.Sprint(math.Ceil(v.Quotas[0].Reset.Sub(v.Arrived).Seconds())))
	}
	enterprise := enforcing(throttletest.FixedWindowFromFirstCall(700, time.Minute))
	checkProfile(t, "zendesk",
		limitCase{"account", users.bearing("#"), 200, []call{export, update("1")}, []call{articles, elsewhere}},
		onPlan("enterprise", limitCase{"help-center", articles, 700, nil, []call{users}}),
		limitCase{"ticket", update("1.json"), 30, []call{update("1")}, []call{update("2"), update("1").bearing("other"), get(api + "tickets/1")}},
		limitCase{"ticket-updates", update("#"), 100, nil, []call{users, update("update_many.json")}},
		limitCase{"exports", export, 10, nil, []call{users}},
		onPlan("high-volume", limitCase{"exports", export, 30, nil, nil}),

		replyCase{"account", users, refusal.with("X-Rate-Limit-Remaining", "0"), throttled, 40 * time.Second, []call{update("1")}, []call{articles, elsewhere}},
		replyCase{"no headers", users, refusal, throttled, 40 * time.Second, []call{update("1")}, []call{elsewhere}},
		replyCase{"help center", articles, refusal, throttled, 40 * time.Second, nil, []call{users}},
		replyCase{"endpoint", users, refusal.with("X-Rate-Limit-Remaining", "150"), throttled, 40 * time.Second, []call{get(api + "users/5")}, []call{get(api + "tickets")}},
		replyCase{"ticket", update("1"), refusal, throttled, 40 * time.Second, nil, []call{update("2"), users}},
		replyCase{"export", export, refusal, throttled, 40 * time.Second, nil, []call{users}},
		replyCase{"jobs", post(api+"users/create_many", "{}"), answer{status: 429, body: `{"error":"TooManyJobs"}`}, busy, 0, nil, []call{users}},

		queueCase{name: "a higher plan, untold", call: users, calls: 2100, ideal: 2 * time.Minute, limits: enterprise, headers: plain},
		queueCase{name: "slow calls", call: users, calls: 2800, ideal: 3 * time.Minute, limits: enterprise, headers: plain, service: 2 * time.Second},
		queueCase{name: "with resets", call: users, calls: 2100, ideal: 2 * time.Minute, limits: enterprise, headers: withReset},
		recipientCase{"accounts", get("shop#.zendesk.com/api/v2/users"), refusal},
		onPlan("high-volume", withLimit("ticket-updates", budget.Unlimited(), recipientCase{"tickets", update("#"), refusal})),
	)
}
