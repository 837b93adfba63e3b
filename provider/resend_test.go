package provider_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/throttle/throttle/provider"
	"github.com/throttle/throttle/throttletest"
)

func TestResend(t *testing.T) {
	mail := post("api.resend.com/emails", "{}").bearing("k")
	named := func(name string) answer {
		return answer{status: 429, body: `{"name":"` + name + `"}`}.with("Retry-After", "3")
	}

	checkProfile(t, "resend",
		limitCase{"team", mail, 2, []call{get("api.resend.com/domains").bearing("k")}, []call{mail.bearing("other")}},

		replyCase{"rate", mail, named("rate_limit_exceeded"), throttled, 3 * time.Second, nil, []call{mail.bearing("other")}},
		replyCase{"day", mail, named("daily_quota_exceeded"), final, 0, nil, nil},
		replyCase{"month", mail, named("monthly_quota_exceeded"), final, 0, nil, nil},
	)
}

func TestResendTakesItsRateFromTheHeaders(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := throttletest.New(throttletest.Config{
			Limits: []throttletest.Limit{{Algorithm: throttletest.FixedWindow(10, time.Second)}}, Headers: throttletest.XRateLimit,
		})
		took := drain(t, newTransport(t, provider.Resend(), api), 200, func(int) call { return post("api.resend.com/emails", "{}") })
		if refused := api.Counts().Refused; refused > 0 || took > 21*time.Second {
			t.Errorf("took %v, with %d throttles", took, refused)
		}
	})
}
