package provider

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/profile"
)

// Anthropic is api.anthropic.com, with budgets of requests and tokens for each
// caller and model. There are no plans: the headers give the limits.
//
// A call's tokens are estimated, and then corrected by the usage in its response.
// [throttle.WithCost] with the unit "input-tokens" or "output-tokens" replaces an
// estimate. An organisation's keys share its limits, so give them one tenant.
func Anthropic() throttle.Destination { return builtIn("anthropic")[0] }

func addAnthropic(f profile.Funcs) {
	f.Keys["anthropic.model"] = anthropicPool
	f.Costs["anthropic.input-tokens"] = promptTokens
	f.Costs["anthropic.output-tokens"] = shortAnswer
	f.Classifiers["anthropic.usage"] = readAnthropicUsage
}

// anthropicPool returns one name for the models that share a limit.
func anthropicPool(c *throttle.Call) string {
	switch model := modelOf(c); {
	case model == "claude-fable-5-1":
		return "claude-fable-5"
	case strings.HasPrefix(model, "claude-opus-4-"), strings.HasPrefix(model, "claude-sonnet-4-"), strings.HasPrefix(model, "claude-mythos-5-"):
		return model[:strings.LastIndexByte(model, '-')]
	default:
		return model
	}
}

// shortAnswer does not reserve max_tokens, since only what is produced counts.
func shortAnswer(c *throttle.Call) int64 {
	const usual = 256
	if most := wholeNumber(c, "max_tokens"); most > 0 {
		return min(most, usual)
	}
	return usual
}

func readAnthropicUsage(r *throttle.Reply, v throttle.Verdict) throttle.Verdict {
	// The plain "tokens" headers repeat whichever limit is tightest.
	v.Quotas = slices.DeleteFunc(v.Quotas, func(q throttle.Quota) bool { return q.Name == "tokens" })
	if !succeeded(r) {
		v.Used = []throttle.Cost{{Unit: "input-tokens"}, {Unit: "output-tokens"}}
		return v
	}
	v.AtEnd = usageAtEnd(r, func(usage gjson.Result) []throttle.Cost {
		input := counted("input-tokens", usage.Get("input_tokens"), usage.Get("cache_creation_input_tokens").Int())
		return append(input, counted("output-tokens", usage.Get("output_tokens"), 0)...)
	})
	return v
}
