package provider_test

import (
	"strings"
	"testing"
	"time"

	"github.com/throttle/throttle/budget"
)

func TestAnthropic(t *testing.T) {
	const cached = `"cache_control":{"type":"ephemeral"}`
	long := `"` + strings.Repeat("word", 100_000) + `"` // 100,000 tokens
	prompt := func(members string) call { return post("api.anthropic.com/v1/messages", `{"model":"m",`+members+`}`) }
	stream := func(events string) answer { return answer{body: events}.with("Content-Type", "text/event-stream") }
	const overloaded = "event: error\ndata: {\"type\":\"error\",\"error\":{\"type\":\"overloaded_error\"}}\n\n"
	checkProfile(t, "anthropic",
		limitCase{"input-tokens", prompt(`"system":` + long), 4, nil, nil},
		limitCase{"input-tokens", prompt(`"messages":[{"content":` + long + `}],"system":[{"text":"a",` + cached + `}]`), 4, nil, nil},
		limitCase{"requests", prompt(`"messages":[{"content":"a"}],"system":[{` + cached + `,"text":` + long + `}]`), 16, nil, nil},
		limitCase{"requests", prompt(`"messages":[{"content":[{"text":"a",` + cached + `}]}],"system":` + long), 16, nil, nil},
		withLimit("input-tokens", budget.TokenBucket(50_000, time.Minute, 50_000),
			limitCase{"requests", prompt(cached + `,"messages":[{"content":` + long + `},{"content":"a"}]`), 16, nil, nil}),
		limitCase{"requests", claude("claude-opus-4-5-20251101").with("X-Api-Key", "a"), 16,
			[]call{claude("claude-opus-4-8").with("X-Api-Key", "a")},
			[]call{claude("claude-opus-5").with("X-Api-Key", "a"), claude("claude-opus-4-8").with("X-Api-Key", "b")}},

		replyCase{"429", claude("a"), answer{status: 429}.with("Retry-After", "8"), throttled, 8 * time.Second, nil, []call{claude("b")}},
		replyCase{"529", claude("a"), answer{status: 529}, throttled, backoff, nil, nil},
		replyCase{"spend cap", claude("a"), answer{status: 429, body: `{"error":{"details":{"error_code":"enforced_spend_limit_reached"}}}`}, final, 0, nil, nil},
		replyCase{"told not to retry", claude("a"), answer{status: 529}.with("X-Should-Retry", "false"), final, 0, nil, nil},
		replyCase{"overloaded stream", claude("a"), stream(overloaded), throttled, backoff, nil, []call{claude("b")}},
		replyCase{"overloaded later", claude("a"), stream("event: message_start\ndata: {\"type\":\"message_start\"}\n\n" + overloaded), passed, 0, nil, nil},
		replyCase{"another error", claude("a"), stream(strings.Replace(overloaded, "overloaded", "api", 1)), passed, 0, nil, nil},
	)
}
