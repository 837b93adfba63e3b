package provider_test

import (
	"testing"
)

func TestAPNs(t *testing.T) {
	push := func(device string) call { return post("api.push.apple.com/3/device/"+device, "{}") }
	tooMany := answer{status: 429, body: `{"reason":"TooManyRequests"}`}

	checkProfile(t, "apns",
		replyCase{"device", push("a"), tooMany, throttled, backoff, nil, []call{push("b")}},
		replyCase{"sandbox", post("api.sandbox.push.apple.com/3/device/a", "{}"), tooMany, throttled, backoff, nil, []call{push("b")}},
		replyCase{"signing token", push("a"), answer{status: 429, body: `{"reason":"TooManyProviderTokenUpdates"}`}, final, 0, nil, nil},
		replyCase{"shutdown", push("a"), answer{status: 503, body: `{"reason":"Shutdown"}`}, passed, 0, nil, nil},

		recipientCase{"devices", push("#"), tooMany},
	)
}
