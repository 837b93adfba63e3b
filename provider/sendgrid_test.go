package provider_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/throttle/throttle/provider"
	"github.com/throttle/throttle/throttletest"
)

const sendGrid = "api.sendgrid.com/v3/"

func TestSendGrid(t *testing.T) {
	mail := post(sendGrid+"mail/send", "{}")
	spent := answer{status: 429, headers: headers{"X-RateLimit-Limit": "600", "X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "946684830"}} // 30 s on

	checkProfile(t, "sendgrid",
		limitCase{"mail", mail, 10000, nil, []call{mail.bearing("other"), get(sendGrid + "stats")}},

		replyCase{"endpoint", get(sendGrid + "templates/d-1"), spent, throttled, 30 * time.Second,
			[]call{get(sendGrid + "templates/d-2")}, []call{mail, get(sendGrid + "templates"), get(sendGrid + "stats")}},
		replyCase{"address in the path", get("api.eu.sendgrid.com/v3/suppression/bounces/a@example.com"), spent, throttled, 30 * time.Second,
			[]call{get("api.eu.sendgrid.com/v3/suppression/bounces/b@example.com")}, []call{mail}},
		replyCase{"credit", mail, answer{status: 401, body: `{"errors":[{"message":"Maximum credits exceeded"}]}`}, final, 0, nil, nil},
	)
}

func TestSendGridKeepsAnEndpointToItsHeaders(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := throttletest.New(throttletest.Config{
			Limits: []throttletest.Limit{{Algorithm: throttletest.FixedWindow(50, time.Minute)}}, Headers: throttletest.XRateLimit, NoRetryAfter: true,
		})
		took := drain(t, newTransport(t, provider.SendGrid(), api), 200, get(sendGrid+"templates/d-#").numbered)
		if refused := api.Counts().Refused; refused > 0 || took > 3*time.Minute+5*time.Second {
			t.Errorf("took %v, with %d throttles", took, refused)
		}
	})
}
