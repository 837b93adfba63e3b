package provider

import (
	"cmp"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/profile"
	"github.com/throttle/throttle/retryafter"
)

// AzureOpenAI is *.openai.azure.com, with budgets of requests and tokens for each
// resource and deployment. There are no plans: the headers give the limits.
// [ByName] also gives the hosts of Azure's other kinds of resource.
//
// A call's tokens are estimated from its prompt and its maximum.
// [throttle.WithCost] with the unit "tokens" replaces the estimate.
func AzureOpenAI() throttle.Destination { return builtIn("azure-openai")[0] }

func addAzureOpenAI(f profile.Funcs) {
	f.Keys["azure-openai.deployment"] = func(c *throttle.Call) string {
		if name := c.PathValue("name"); name != "" {
			return strings.ToLower(name)
		}
		return namedModel(c)
	}
	f.Costs["azure-openai.tokens"] = azureTokens
	f.Classifiers["azure-openai.limits"] = readAzureLimits
}

// azureTokens follows what Azure takes when a call arrives, and does not give back.
func azureTokens(c *throttle.Call) int64 {
	const mostAnswers = 128
	most, _ := openAIMaximum(c)
	answers := min(max(1, wholeNumber(c, "best_of"), wholeNumber(c, "n")), mostAnswers)
	return promptTokens(wholeBody(c)) + most*answers
}

var azurePeriods = map[string]string{"requests": "X-Ratelimit-Renewalperiod-Requests", "tokens": "X-Ratelimit-Renewalperiod-Tokens"}

func readAzureLimits(r *throttle.Reply, v throttle.Verdict) throttle.Verdict {
	var requests retryafter.Quota
	for i := range v.Quotas {
		q := &v.Quotas[i]
		if azurePeriods[q.Name] == "" || q.Limit == 0 {
			continue
		}
		period, _ := countIn(r.Header.Get(azurePeriods[q.Name]))
		q.Window, q.Refills = cmp.Or(seconds(float64(period)), time.Minute), true // the reset is often zero or missing
		if q.Name == "tokens" {
			q.Rule = "tokens"
		} else {
			requests = q.Quota
		}
	}
	if requests.Limit > 0 || succeeded(r) && r.Call.Request.Method == http.MethodPost {
		v.Quotas = append(v.Quotas, throttle.Quota{Rule: "requests", Quota: secondsWorth(requests)})
	}
	return v
}

// secondsWorth turns a limit on requests into the part of it that Azure allows in
// about a second. The result only sizes the budget, and holds no call by itself.
// If no limit was stated, it lifts the cautious first figure.
func secondsWorth(stated retryafter.Quota) retryafter.Quota {
	const plenty = 1e9
	q := retryafter.Quota{Name: "second", Limit: plenty, Remaining: plenty, Window: time.Second, Refills: true}
	if stated.Limit > 0 {
		calls := math.Ceil(float64(stated.Limit) / stated.Window.Seconds())
		q.Limit, q.Window = int64(calls), seconds(stated.Window.Seconds()*calls/float64(stated.Limit))
	}
	return q
}
