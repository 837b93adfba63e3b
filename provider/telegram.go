package provider

import (
	"strings"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/profile"
)

// Telegram is the Bot API at api.telegram.org, with budgets for each bot and chat.
// The token is in the path, which [throttle.Redact] takes out of errors.
func Telegram() throttle.Destination { return builtIn("telegram")[0] }

func addTelegram(f profile.Funcs) {
	f.Keys["telegram.bot"] = func(c *throttle.Call) string {
		id, _, _ := strings.Cut(c.PathValue("token"), ":")
		return id
	}
	f.Keys["telegram.chat"] = func(c *throttle.Call) string { return "chat " + chatOf(c) }
	f.Keys["telegram.method"] = telegramMethod
	f.Conditions["telegram.is-message"] = isTelegramMessage
	f.Conditions["telegram.to-group"] = func(c *throttle.Call) bool {
		chat := chatOf(c)
		return chat != "" && !isNumber(chat) // a negative ID, or a channel's @name
	}
	f.Costs["telegram.messages"] = telegramMessages
}

func telegramMethod(c *throttle.Call) string { return strings.ToLower(c.PathValue("method")) }

func isTelegramMessage(c *throttle.Call) bool {
	method := telegramMethod(c)
	if method == "sendchataction" || method == "sendmessagedraft" {
		return false
	}
	return strings.HasPrefix(method, "send") || strings.HasPrefix(method, "forward") || strings.HasPrefix(method, "copy")
}

func chatOf(c *throttle.Call) string { return strings.ToLower(strings.TrimSpace(param(c, "chat_id"))) }

// telegramMessages counts each item of an album, which has ten at most, as a message.
func telegramMessages(c *throttle.Call) int64 {
	if !strings.EqualFold(c.PathValue("method"), "sendMediaGroup") {
		return 1
	}
	return min(max(looseJSON(param(c, "media")).Get("#").Int(), 1), 10)
}
