package provider_test

import (
	"testing"
	"time"
)

func TestTelegram(t *testing.T) {
	checkProfile(t, "telegram",
		limitCase{"chat", telegram("7"), 1,
			[]call{get(bot + "SENDPHOTO?chat_id=7"), post(bot+"copyMessage", `{"chat_id":7}`)},
			[]call{telegram("8"), post("api.telegram.org/bot2:x/sendMessage", "chat_id=7"), post(bot+"sendChatAction", "chat_id=7")}},
		limitCase{"broadcast", telegram("#"), 30, nil, []call{get(bot + "getUpdates"), telegram("99&allow_paid_broadcast=true")}},
		limitCase{"broadcast", post(bot+"sendMediaGroup", `{"chat_id":#,"media":[{},{},{}]}`), 10, nil, nil},

		replyCase{"429", telegram("7"), answer{status: 429, body: `{"ok":false,"parameters":{"retry_after":35}}`}, throttled, 35 * time.Second, nil,
			[]call{telegram("8"), get(bot + "getUpdates")}},
	)
}
