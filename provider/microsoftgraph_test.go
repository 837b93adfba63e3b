package provider_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/throttletest"
)

func TestMicrosoftGraph(t *testing.T) {
	const api = "graph.microsoft.com/v1.0/"
	by := func(org, user string, c call) call { return c.signedBy(`{}`, `{"tid":"`+org+`","oid":"`+user+`"}`) }
	mail, mine, users := get(api+"users/ann/messages"), get(api+"me/mailFolders('inbox')/messages"), get(api+"users")
	patch, drive := call{method: http.MethodPatch, url: api + "users/#"}, get(api+"me/drive/root")
	refusal := answer{status: 429, body: `{"error":{"code":"ApplicationThrottled"}}`}.with("Retry-After", "20")
	costs := func(c call, a answer, units int64) profileCase {
		return sizeCase{c.as("me"), a, "directory", []string{"me"}, budget.TokenBucket(3500, 10*time.Second, 3500), units}
	}
	checkProfile(t, "microsoft-graph",
		limitCase{"mailbox", mail.bearing("#"), 10_000,
			[]call{post(api+"Users/ANN/microsoft.graph.sendMail", "{}"), get("graph.microsoft.com/beta/users('ann')/events"), by("o", "ann", mine).as("org")},
			[]call{get(api + "users/bob/messages"), get(api + "users/ann"), get(api + "users/ann/drive"), by("o", "bob", mine), mine.as("bob")}},
		limitCase{"mailbox-uploads", post(api+"me/sendMail", strings.Repeat("x", 4e6)), 37, nil, []call{mine}},
		limitCase{"directory", by("o", "u", get(api+"groups/#/transitiveMembers")), 700, []call{by("o", "v", users)}, []call{by("p", "u", users), by("o", "u", mine), by("o", "u", drive)}},
		onPlan("large", limitCase{"directory", users, 4000, nil, nil}),
		limitCase{"directory-writes", patch, 3000, nil, []call{users, post(api+"directoryObjects/getByIds", "{}")}},
		costs(get(api+"users?$select=id&$top=5"), answer{}, 1),
		costs(get(api+"groups/1/members?$expand=manager"), answer{}, 4),
		costs(users, answer{}.with("X-Ms-Resource-Unit", "7"), 7),

		replyCase{"mailbox", mail, refusal, throttled, 20 * time.Second, []call{get(api + "users/ann/events")}, []call{get(api + "users/bob/messages"), users}},
		replyCase{"me", mine.as("ann"), refusal, throttled, 20 * time.Second, nil, []call{mine.as("bob"), drive.as("ann")}},
		replyCase{"directory", users, refusal.with("X-Ms-Throttle-Scope", "Tenant_Application/ReadWrite/a/t"), throttled, 20 * time.Second, []call{patch}, []call{mail, users.as("other")}},
		replyCase{"writes", patch, refusal.with("X-Ms-Throttle-Scope", "Tenant/Write/a/t"), throttled, 20 * time.Second, nil, []call{users}},
		replyCase{"a team", get(api + "teams/1/channels"), refusal, throttled, 20 * time.Second, nil, []call{get(api + "teams/2/channels"), users}},
		replyCase{"overload", drive, answer{status: 503}.with("Retry-After", "20"), unavailable, 20 * time.Second, nil, []call{drive.as("other"), mine}},
		replyCase{"inside a batch", post(api+"$batch", "{}"), answer{body: `{"responses":[{"id":"1","status":429}]}`}, passed, 0, nil, nil},

		queueCase{name: "one mailbox", call: mail, calls: 400, ideal: 100 * 44 * time.Millisecond, limits: enforcing(throttletest.Concurrent(4))},
		queueCase{name: "directory", call: get(api + "groups/1/transitiveMembers"), calls: 2100, ideal: 20 * time.Second,
			limits: []throttletest.Limit{costing(throttletest.TokenBucket(3500, 10*time.Second, 3500), 5)}},
		recipientCase{"mailboxes", get(api + "users/#/messages"), refusal},
	)
}
