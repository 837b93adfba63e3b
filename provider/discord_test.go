package provider_test

import (
	"fmt"
	"testing"
	"time"
)

func TestDiscord(t *testing.T) {
	message, other := post(discord+"channels/1/messages", "{}"), post(discord+"channels/2/messages", "{}")
	checkProfile(t, "discord",
		limitCase{"global", get(discord + "channels/#"), 50, nil,
			[]call{get(discord + "channels/1").bearing("b"), post(discord+"interactions/1/tok/callback", "{}"), post(discord+"webhooks/1/aW50ZXJhY3Rpb246MQ", "{}")}},
		limitCase{"global", post(discord+"webhooks/#/tok", "{}"), 50, nil, nil},

		replyCase{"spent bucket", message, answer{200, `{}`, discordQuota("b", 0)}, passed, 4500 * time.Millisecond, nil, []call{other, get(discord + "channels/1/messages")}},
		replyCase{"reactions", get(discord + "channels/1/messages/2/reactions/x"), answer{200, `{}`, discordQuota("b", 0)}, passed, 4500 * time.Millisecond,
			[]call{get(discord + "channels/1/messages/3/reactions/y")}, nil},
		replyCase{"webhook", post(discord+"webhooks/1/a", ""), answer{200, `{}`, discordQuota("b", 0)}, passed, 4500 * time.Millisecond, nil, []call{post(discord+"webhooks/2/b", "")}},
		replyCase{"shared", message, answer{429, `{"retry_after":1336.57}`, discordQuota("b", 4)}.with("X-RateLimit-Scope", "shared"), throttled, 1336 * time.Second, nil, []call{other}},
		replyCase{"global", message, answer{status: 429, body: `{"retry_after":64.5,"global":true}`}, throttled, 64500 * time.Millisecond,
			[]call{other}, []call{other.bearing("b"), post(discord+"interactions/1/t/callback", "")}},
		replyCase{"ban", message, answer{status: 429, body: `error code: 1015`}, throttled, time.Minute, []call{other.bearing("b")}, nil},
		replyCase{"daily commands", message, answer{status: 429, body: `{"code":30034,"retry_after":9000}`}, final, 0, nil, nil},
	)
}

func discordQuota(bucket string, remaining int) headers {
	return headers{"X-RateLimit-Limit": "5", "X-RateLimit-Remaining": fmt.Sprint(remaining), "X-RateLimit-Reset-After": "4.5", "X-RateLimit-Bucket": bucket}
}
