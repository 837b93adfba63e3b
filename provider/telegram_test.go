package provider_test

import (
	"strings"
	"testing"
	"time"
)

func TestTelegram(t *testing.T) {
	checkProfile(t, "telegram",
		limitCase{"chat", telegram("7"), 1,
			[]call{get(bot + "SENDPHOTO?chat_id=7"), post(bot+"copyMessage", `{"chat_id":7}`)},
			[]call{telegram("8"), post("api.telegram.org/bot2:x/sendMessage", "chat_id=7"), post(bot+"sendChatAction", "chat_id=7"),
				post(bot+"sendMessageDraft", "chat_id=7"), post(bot+"sendRichMessageDraft", "chat_id=7"), post(bot+"sendGift", "chat_id=7")}},
		limitCase{"broadcast", post(bot+"forwardMessages", `{"chat_id":#,"message_ids":[1,2,3,4,5]}`), 6, nil, nil},
		limitCase{"broadcast", post(bot+"copyMessages", "chat_id=-#&message_ids=["+strings.Repeat("1,", 99)+"1]"), 1, nil, nil},
		limitCase{"broadcast", telegram("#"), 30, nil, []call{get(bot + "getUpdates"), telegram("99&allow_paid_broadcast=true")}},
		limitCase{"broadcast", post(bot+"sendMediaGroup", `{"chat_id":#,"media":[{},{},{}]}`), 10, nil, nil},

		replyCase{"429", telegram("7"), answer{status: 429, body: `{"ok":false,"parameters":{"retry_after":35}}`}, throttled, 35 * time.Second, nil,
			[]call{telegram("8"), get(bot + "getUpdates")}},
		replyCase{"some may be forwarded by a GET", get(bot + "forwardMessages?chat_id=7"), answer{status: 429}, final, time.Second, nil, []call{telegram("8")}},
		replyCase{"some may be copied", post(bot+"copyMessages", "chat_id=7"), answer{status: 429, body: `{"parameters":{"retry_after":35}}`}, unavailable, 35 * time.Second, nil, []call{telegram("8")}},
		replyCase{"some may be forwarded", post(bot+"FORWARDMESSAGES", "chat_id=7"), answer{status: 429}.with("Retry-After", "9"), unavailable, 9 * time.Second, nil, nil},
		replyCase{"gift", post(bot+"sendGift", "user_id=7"), answer{status: 429}.with("Retry-After", "9"), throttled, 9 * time.Second, nil, []call{post(bot+"sendGift", "user_id=8")}},
	)
}
