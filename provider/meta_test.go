package provider_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/provider"
)

func TestMeta(t *testing.T) {
	video := post(graph+"1/messages", `{"message":{"attachment":{"type":"VIDEO"}}}`)
	audio := "message=" + url.QueryEscape(`{'attachment':{'type':'audio'}}`)
	audioFile := post(graph+"1/messages", "--b\r\nContent-Disposition: form-data; name=message\r\n\r\n"+`{"attachment":{"type":"audio"}}`+"\r\n--b--\r\n")
	batch := func(n int) call {
		return post(graph, `{"batch":[`+strings.Repeat(`{"method":"POST","relative_url":"1/messages"},`, n)+`{"method":"GET","relative_url":"1"}]}`)
	}
	feed := get(graph + "1/feed").bearing("a")
	const useCase = "X-Business-Use-Case-Usage"
	checkProfile(t, "meta",
		limitCase{"messenger-send", text("1"), 40,
			[]call{video, post("graph.facebook.com/1/messages/", ""), text("1").as("x"), batch(1)},
			[]call{text("2"), whatsApp("1", "5"), get(graph + "1/feed"), batch(0)}},
		limitCase{"messenger-send", text("me").bearing("a"), 40,
			[]call{post(graph+"me/messages?access_token=a", ""), post(graph+"me/messages", "access_token=a")}, []call{text("me").bearing("b")}},
		limitCase{"messenger-send", text("me").bearing("t#").as("1"), 40, []call{text("1")}, []call{text("me").as("2")}},
		limitCase{"messenger-send", batch(10), 4, []call{text("1")}, nil},
		limitCase{"messenger-send", batch(49), 1, nil, nil},
		withLimit("messenger-send", budget.SlidingWindow(300, time.Second), limitCase{"messenger-send", text("1"), 300, nil, nil}),
		limitCase{"messenger-media", video, 10,
			[]call{
				post(graph+"1/messages", audio), post(graph+"1/messages?"+audio, ""), post(graph+"1/messages", "message[attachment][type]=audio"),
				post(graph+"1/messages", `{"message":{"attachments":[{"type":"video"}]}}`), audioFile.with("Content-Type", "multipart/form-data; boundary=b"),
			},
			[]call{post(graph+"1/messages", `{"message":{"text":"video"}}`), post(graph+"1/messages", `{"message":{"attachment":{"type":"image"}}}`)}},
		withLimit("messenger-send", budget.Unlimited(), limitCase{"messenger-private-reply",
			post(graph+"1/messages?recipient={'comment_id':'#'}", ""), 750, []call{post(graph+"1/messages", `{"recipient":{"comment_id":"5"}}`)}, []call{text("1")}}),
		limitCase{"messenger-conversations", get(graph + "1/conversations"), 2, nil, []call{text("1")}},
		limitCase{"messenger-profile", post(graph+"1/messenger_profile", ""), 10, []call{get(graph + "1/messenger_profile")}, nil},
		limitCase{"messenger-user-menu", post(graph+"1/custom_user_settings", `{"psid":"5"}`), 10,
			[]call{get(graph + "1/custom_user_settings?psid=5")}, []call{get(graph + "1/custom_user_settings?psid=6")}},
		limitCase{"whatsapp-send", whatsApp("1", "#"), 80, []call{post(graph+"1/marketing_messages", whatsApp("1", "99").body)}, []call{whatsApp("2", "5"), text("1")}},
		onPlan("coexistence", limitCase{"whatsapp-send", whatsApp("1", "#"), 20, nil, nil}),
		onPlan("high", limitCase{"whatsapp-send", whatsApp("1", "#"), 1000, nil, nil}),
		limitCase{"whatsapp-pair", whatsApp("1", "15550100"), 10, []call{whatsApp("1", "+1 (555) 0100")}, []call{whatsApp("1", "6"), whatsApp("2", "15550100")}},
		limitCase{"instagram-send", post("graph.instagram.com/v27.0/1/messages", "{}"), 100, nil, nil},

		replyCase{"613", text("1"), graphError(400, 613, 2534040), throttled, backoff, nil, []call{text("2")}},
		replyCase{"app", feed, graphError(403, 4, 0), throttled, time.Minute,
			[]call{get(graph + "2/feed").bearing("b")}, []call{text("2"), get(graph + "2/conversations"), get(graph + "act_1/ads"), batch(1)}},
		replyCase{"token", feed, graphError(400, 32, 0), throttled, time.Minute, []call{text("2").bearing("a")}, []call{feed.bearing("b")}},
		replyCase{"Retry-After", feed, graphError(429, 17, 0).with("Retry-After", "7"), throttled, 7 * time.Second, nil, nil},
		replyCase{"regain", text("1"),
			graphError(400, 80006, 0).with(useCase, `{"1":[{"call_count":107,"estimated_time_to_regain_access":19}],"1":[{"call_count":1}]}`),
			throttled, 19 * time.Minute, []call{get(graph + "1/conversations")}, []call{text("2"), feed}},
		replyCase{"ad account", get(graph + "act_1/ads"), graphError(400, 17, 2446079).with("X-Ad-Account-Usage", `{"acc_id_util_pct":100.5,"reset_time_duration":200}`),
			throttled, 200 * time.Second, nil, []call{get(graph + "act_2/ads"), get(graph + "act_1/insights")}},
		replyCase{"pair", whatsApp("1", "5"), graphError(400, 131056, 0), throttled, 6 * time.Second, nil, []call{whatsApp("1", "6")}},
		replyCase{"throughput", whatsApp("1", "5"), graphError(400, 130429, 0), throttled, time.Second, []call{whatsApp("1", "6")}, []call{whatsApp("2", "5")}},
		replyCase{"upgrade", whatsApp("1", "5"), graphError(500, 131057, 0), throttled, time.Minute, []call{whatsApp("1", "6")}, []call{whatsApp("2", "5")}},
		replyCase{"cadence", text("1"), graphError(429, 4, 2018354), final, 0, nil, nil},
		replyCase{"abuse warning", text("1"), graphError(400, 613, 2018338), final, 0, nil, nil},
		replyCase{"window closed", text("1"), graphError(400, 10, 2018278), final, 0, nil, nil},
		replyCase{"delivered anyway", text("1"), graphError(500, 1, 1357046), passed, 0, nil, nil},
		replyCase{"quoted in a message", text("1"), answer{status: 400, body: `{"error":{"message":"(#613) \"code\":613","code":100}}`}, passed, 0, nil, nil},
		replyCase{"quoted in a page", text("1"), answer{status: 400, body: `<p>{"error":{"code":4}}`}, passed, 0, nil, nil},
		replyCase{"batch item", post(graph, "batch=[]"), answer{body: `[{"code":400,"body":"{\"error\":{\"code\":4}}"}]`}, passed, 0, nil, nil},
		replyCase{"whole batch", post(graph, "batch=[]"), graphError(400, 4, 0), throttle.Unavailable, time.Minute, nil, nil},
		replyCase{"app, on a message", whatsApp("1", "5"), graphError(400, 4, 0), throttled, time.Minute, nil, []call{text("2")}},
		replyCase{"Instagram spam block", post(graph+"1/media_publish", ""), graphError(400, 4, 2207051), final, 0, nil, []call{feed}},
		replyCase{"spending limit", post(graph+"act_1", ""), graphError(400, 17, 1885172), final, 0, nil, []call{get(graph + "act_1/ads")}},
	)
}

func graphError(status, code, subcode int) answer {
	return answer{status: status, body: fmt.Sprintf(`{"error":{"message":"x","type":"OAuthException","code":%d,"error_subcode":%d}}`, code, subcode)}
}

func TestMetaBatchIsSentOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, receipt := throttle.WithReceipt(t.Context())
		_, err := post(graph+"me", "batch=[]").send(ctx, newTransport(t, provider.Meta(), graphError(400, 613, 0)))
		if err != nil || receipt.Attempts() != 1 {
			t.Errorf("%d attempts, %v", receipt.Attempts(), err)
		}
	})
}
