package provider_test

import (
	"strings"
	"testing"
	"time"
)

func TestOpenAI(t *testing.T) {
	modelLast := func(model string) call {
		return post("api.openai.com/v1/chat/completions", `{"messages":"`+strings.Repeat("a ", 1<<20)+`","model":"`+model+`"}`)
	}
	openAIError := func(status int, fields string) answer {
		return answer{status: status, body: `{"error":{` + fields + `}}`}
	}
	checkProfile(t, "openai",
		limitCase{"requests", chat("new-model"), 8, []call{chat("new-model-2026-08-06")}, []call{chat("other"), get("api.openai.com/v1/models")}},
		limitCase{"tokens", post("eu.api.openai.com/v1/chat/completions", `{"model":"m","max_completion_tokens":200000}`), 5, []call{chat("m")}, nil},
		limitCase{"requests", post("api.openai.com/v1/responses", `{"model":"m","max_output_tokens":200000}`), 8, nil, nil},
		limitCase{"requests", chat("m"), 8, []call{modelLast("m")}, []call{modelLast("other")}},
		limitCase{"tokens", post("api.openai.com/v1/embeddings", `{"model":"m","input":"`+strings.Repeat("data: a ", 99_990)+`"}`), 5, nil, nil},
		limitCase{"requests", post("api.openai.com/v1/responses", `{"model":"m","image_url":"data:image/png;base64,`+strings.Repeat("A", 900_000)+`"}`), 8, nil, nil},

		replyCase{"429", chat("a"), openAIError(429, `"code":"rate_limit_exceeded"`).with("Retry-After", "56"), throttled, 56 * time.Second, nil, []call{chat("b")}},
		replyCase{"quota", chat("a"), openAIError(429, `"type":"insufficient_quota"`), final, 0, nil, nil},
		replyCase{"spend limit", chat("a"), openAIError(429, `"code":"project_spend_limit_exceeded"`), final, 0, nil, nil},
		replyCase{"oversized", chat("a"), openAIError(429, `"message":"Request too large for a","code":"rate_limit_exceeded"`), final, 0, nil, nil},
		replyCase{"overloaded", chat("a"), openAIError(503, `"code":"server_is_overloaded"`), throttled, backoff, nil, nil},
		replyCase{"told not to retry", chat("a"), answer{status: 429}.with("X-Should-Retry", "false"), final, 0, nil, nil},
	)
}
