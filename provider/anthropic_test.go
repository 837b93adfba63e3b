package provider_test

import (
	"testing"
	"time"
)

func TestAnthropic(t *testing.T) {
	checkProfile(t, "anthropic",
		limitCase{"requests", claude("claude-opus-4-5-20251101").with("X-Api-Key", "a"), 16,
			[]call{claude("claude-opus-4-8").with("X-Api-Key", "a")},
			[]call{claude("claude-opus-5").with("X-Api-Key", "a"), claude("claude-opus-4-8").with("X-Api-Key", "b")}},

		replyCase{"429", claude("a"), answer{status: 429}.with("Retry-After", "8"), throttled, 8 * time.Second, nil, []call{claude("b")}},
		replyCase{"529", claude("a"), answer{status: 529}, throttled, backoff, nil, nil},
		replyCase{"spend cap", claude("a"), answer{status: 429, body: `{"error":{"details":{"error_code":"enforced_spend_limit_reached"}}}`}, final, 0, nil, nil},
	)
}
