package provider_test

import (
	"testing"
	"time"

	"github.com/throttle/throttle/budget"
)

func TestSlack(t *testing.T) {
	checkProfile(t, "slack",
		limitCase{"tier-1", post(slackAPI+"rtm.connect", ""), 1, nil, nil},
		limitCase{"tier-1", post(slackAPI+"apps.icon.set", ""), 1, nil, nil},
		limitCase{"tier-3", post(slackAPI+"apps.connections.open", ""), 50, nil, nil},
		limitCase{"tier-3", get(slackAPI + "users.conversations"), 50, nil, nil},
		limitCase{"tier-3", post(slackAPI+"calls.participants.add", ""), 50, nil, nil},
		limitCase{"tier-4", get(slackAPI + "admin.users.list"), 100, nil, nil},
		limitCase{"tier-3", post(slackAPI+"conversations.approveSharedInvite", ""), 50, nil, nil},
		limitCase{"tier-4", post(slackAPI+"assistant.threads.setTitle", ""), 100, nil, nil},
		limitCase{"tier-1", post(slackAPI+"admin.usergroups.create", ""), 1, nil, nil},
		limitCase{"tier-2", post(slackAPI+"conversations.acceptSharedInvite", ""), 20, nil, nil},
		limitCase{"tier-3", get(slackAPI + "auth.teams.list"), 50, nil, nil},
		limitCase{"tier-3", post(slackAPI+"workflows.triggers.permissions.add", ""), 50, nil, nil},
		limitCase{"tier-4", post(slackAPI+"apps.datastore.put", ""), 100, nil, nil},
		limitCase{"message-analytics", get(slackAPI + "admin.analytics.messages.metadata"), 2000, nil, nil},
		withLimit("unpublished", budget.SlidingWindow(500, time.Minute),
			limitCase{"unpublished", post(slackAPI+"tooling.tokens.rotate", ""), 500, nil, []call{post(slackAPI+"oauth.v2.access", "")}}),
		limitCase{"tier-2", post(slackAPI+"not.known", ""), 20, nil, []call{get(slackAPI + "users.list")}},
		limitCase{"tier-3", post(slackAPI+"chat.update", "token=a"), 50,
			[]call{post(slackAPI+"chat.update", "{}").bearing("a"), get(slackAPI + "chat.update?token=a")},
			[]call{post(slackAPI+"chat.update", "token=b"), post(slackAPI+"chat.delete", "token=a")}},
		limitCase{"tier-4", get(slackAPI + "users.info").bearing("t#").as("T1"), 100, nil, nil},
		limitCase{"post-channel", slackPost("C1"), 1, []call{post(slackAPI+"chat.postMessage", `{"channel":"C1"}`).bearing("a")}, []call{slackPost("C2")}},
		limitCase{"post-workspace", slackPost("C#"), 300, nil, nil},
		limitCase{"history", get(slackAPI + "conversations.history"), 50, nil, nil},
		onPlan("unlisted", limitCase{"history", get(slackAPI + "conversations.history"), 1, nil, []call{get(slackAPI + "conversations.replies")}}),
		limitCase{"webhook", post("hooks.slack.com/services/T/B/x", "{}"), 1, nil, []call{post("hooks.slack.com/services/T/B/y", "{}")}},

		replyCase{"429", get(slackAPI + "users.list"), answer{status: 429}.with("Retry-After", "30"), throttled, 30 * time.Second, nil,
			[]call{get(slackAPI + "pins.add"), get(slackAPI + "users.list").bearing("b")}},
		replyCase{"in a 200", slackPost("C1"), answer{body: `{"ok":false,"error":"ratelimited"}`}.with("Retry-After", "9"), throttled, 9 * time.Second, nil, []call{slackPost("C2")}},
		replyCase{"usage cap", get(slackAPI + "chat.update"), answer{body: `{"ok":false,"error":"message_limit_exceeded"}`}, final, 0, nil, nil},
		replyCase{"quoted", get(slackAPI + "chat.update"), answer{body: `{"ok":true,"message":{"error":"ratelimited"}}`}, passed, 0, nil, nil},
	)
}
