package provider

import (
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/profile"
)

// OpenAI is *.openai.com: api.openai.com and its regional hosts. It has budgets of
// requests and tokens for each caller and model. There are no plans: the headers
// give the limits.
//
// A call's tokens are estimated, and then corrected by the usage in its response.
// [throttle.WithCost] with the unit "tokens" replaces the estimate. An
// organisation's keys share its limits, so give them one tenant.
func OpenAI() throttle.Destination { return builtIn("openai")[0] }

func addOpenAI(f profile.Funcs) {
	f.Keys["openai.model"] = modelOf
	f.Costs["openai.tokens"] = openAITokens
	f.Classifiers["openai.usage"] = readOpenAIUsage
}

func openAITokens(c *throttle.Call) int64 {
	output := wholeNumber(c, "max_output_tokens")
	if !strings.HasSuffix(c.Request.URL.Path, "/responses") {
		output = max(wholeNumber(c, "max_completion_tokens"), wholeNumber(c, "max_tokens"))
	}
	return max(promptTokens(c), output)
}

func readOpenAIUsage(r *throttle.Reply, v throttle.Verdict) throttle.Verdict {
	for i, q := range v.Quotas {
		// The headers may be about a day, which shows in how slowly they refill.
		// Such a quota is followed, but does not size the minute's budget.
		daily := (q.Reset-time.Millisecond).Hours()*float64(q.Limit) > float64(max(1, q.Limit-q.Remaining))
		if (q.Name == "requests" || q.Name == "tokens") && !daily {
			v.Quotas[i].Rule, v.Quotas[i].Window = q.Name, time.Minute
		}
	}
	switch {
	case succeeded(r) && r.Call.Request.Method == http.MethodPost:
		v.AtEnd = usageAtEnd(r, func(usage gjson.Result) []throttle.Cost { return counted("tokens", usage.Get("total_tokens"), 0) })
	case r.StatusCode == http.StatusTooManyRequests:
		v.Used = []throttle.Cost{{Unit: "tokens"}} // if any were charged, the headers show it
	}
	return v
}
