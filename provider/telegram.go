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
	if method == "sendchataction" || method == "sendgift" || strings.HasSuffix(method, "draft") {
		return false
	}
	return strings.HasPrefix(method, "send") || strings.HasPrefix(method, "forward") || strings.HasPrefix(method, "copy")
}

// chatOf returns the chat, which for a gift may be given as a user.
func chatOf(c *throttle.Call) string {
	chat := param(c, "chat_id")
	if chat == "" && telegramMethod(c) == "sendgift" {
		chat = param(c, "user_id")
	}
	return strings.ToLower(strings.TrimSpace(chat))
}

// telegramMessages counts the messages that a call sends.
func telegramMessages(c *throttle.Call) int64 {
	count := func(list string, most int64) int64 {
		return min(max(looseJSON(param(c, list)).Get("#").Int(), 1), most)
	}
	switch telegramMethod(c) {
	case "sendmediagroup":
		return count("media", 10)
	case "copymessages", "forwardmessages":
		return count("message_ids", 100)
	}
	return 1
}
