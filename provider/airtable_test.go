package provider_test

import (
	"testing"
	"time"

	"github.com/throttle/throttle/throttletest"
)

func TestAirtable(t *testing.T) {
	const api = "api.airtable.com/v0/"
	records := get(api + "app1/Tasks")
	checkProfile(t, "airtable",
		limitCase{"base", records.bearing("#"), 5,
			[]call{post(api+"app1/Other/listRecords", "{}"), get(api + "meta/bases/app1/tables"), get(api + "bases/app1/webhooks")},
			[]call{get(api + "app2/Tasks"), get(api + "meta/bases/app2/tables")}},
		limitCase{"user", get(api + "app#/Tasks"), 50, []call{get(api + "meta/whoami")}, []call{records.bearing("other")}},
		limitCase{"user", get(api + "meta/bases"), 50, nil, nil},

		replyCase{"lock-out", records, answer{status: 429, body: `{"errors":[{"error":"RATE_LIMIT_REACHED"}]}`}, throttled, 30 * time.Second,
			[]call{get(api + "app1/Other").bearing("other")}, []call{get(api + "app2/Tasks"), get(api + "meta/whoami")}},
		replyCase{"the month", records, answer{status: 429, body: `{"errors":[{"error":"PUBLIC_API_BILLING_LIMIT_EXCEEDED"}]}`}, final, 0, nil, nil},

		queueCase{name: "one base", call: records, calls: 305, ideal: time.Minute,
			limits: []throttletest.Limit{{Algorithm: throttletest.SlidingLog(5, time.Second), Lockout: 30 * time.Second}}},
		recipientCase{"bases", get(api + "app#/Tasks").bearing("#"), answer{status: 429}},
	)
}
