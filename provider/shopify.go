package provider

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/profile"
	"github.com/throttle/throttle/retryafter"
)

// shopifyRefill is how long a bucket takes to fill, on every plan whose size is known.
const shopifyRefill = 20 * time.Second

// Shopify is the Admin API at *.myshopify.com. Each shop has a bucket for REST and
// one for GraphQL. The plan is only a first guess at their sizes: "standard" (the
// default), "advanced", "plus" or "enterprise".
//
// A GraphQL call reserves what the same query last asked for, or else an
// estimate from its text, and is corrected once its response has been read.
// [throttle.WithCost] with the unit "points" replaces the estimate.
func Shopify() throttle.Destination { return builtIn("shopify")[0] }

func addShopify(f profile.Funcs) {
	costs := &shopifyCosts{requested: newCache[queryShape, int64]()}
	f.Conditions["shopify.past-last-page"] = isPastLastPage
	f.Costs["shopify.query-cost"] = costs.expected
	f.Classifiers["shopify.buckets"] = costs.classify
}

func isShopifyGraphQL(c *throttle.Call) bool {
	path := c.Request.URL.Path
	return strings.HasPrefix(path, "/admin/") && strings.HasSuffix(strings.TrimRight(path, "/"), "/graphql.json")
}

// isPastLastPage reports an offset that Shopify always answers with 429.
func isPastLastPage(c *throttle.Call) bool {
	const maxOffset, usualPage = 100_000, 50
	if c.Request.URL.RawQuery == "" {
		return false
	}
	page, _ := strconv.ParseInt(c.Value(throttle.Query("page")), 10, 32)
	size, _ := strconv.ParseInt(c.Value(throttle.Query("limit")), 10, 32)
	return (page-1)*cmp.Or(size, usualPage) > maxOffset
}

func (s *shopifyCosts) classify(r *throttle.Reply, v throttle.Verdict) throttle.Verdict {
	if r.StatusCode == http.StatusOK && isShopifyGraphQL(r.Call) {
		return s.classifyGraphQL(r)
	}
	limit := r.Header.Get("X-Shopify-Shop-Api-Call-Limit")
	if limit == "" {
		return v
	}
	before, after, _ := strings.Cut(limit, "/")
	used, err := strconv.ParseUint(strings.TrimSpace(before), 10, 32)
	size, _ := strconv.ParseUint(strings.TrimSpace(after), 10, 32)
	if err == nil {
		v.Quotas = shopifyBucket("rest", float64(size), float64(size)-float64(used), float64(size)/shopifyRefill.Seconds())
	}
	return v
}

func (s *shopifyCosts) classifyGraphQL(r *throttle.Reply) throttle.Verdict {
	query, body := shapeOf(r.Call), failureIn(r, "errors")
	switch {
	case hasGraphQLError(body, "extensions.code", "MAX_COST_EXCEEDED"):
		return throttle.Verdict{Kind: throttle.Final, Used: []throttle.Cost{{Unit: "points"}}}
	case hasGraphQLError(body, "extensions.code", "THROTTLED"):
		cost := body.Get("extensions.cost")
		v := s.settle(query, cost)
		v.Kind = graphQLThrottle(body)
		if v.Kind == throttle.Throttled {
			v.Used = []throttle.Cost{{Unit: "points"}}
		}
		if rate := cost.Get("throttleStatus.restoreRate").Float(); rate > 0 {
			v.Wait = seconds((cost.Get("requestedQueryCost").Float() - cost.Get("throttleStatus.currentlyAvailable").Float()) / rate)
		}
		return v
	}
	return throttle.Verdict{AtEnd: func(tail []byte) throttle.Verdict {
		return s.settle(query, lastMember(tail, "extensions").Get("cost"))
	}}
}

// settle takes in a response's extensions.cost.
func (s *shopifyCosts) settle(query queryShape, cost gjson.Result) (v throttle.Verdict) {
	if requested := cost.Get("requestedQueryCost").Int(); requested > 0 {
		requested = min(requested, maxQueryCost)
		v.Reprice = farApart(float64(s.costOf(query)), float64(requested))
		s.requested.Add(query, requested)
	}
	if actual := cost.Get("actualQueryCost"); actual.Type == gjson.Number {
		v.Used = []throttle.Cost{{Unit: "points", Amount: actual.Int()}}
	}
	status := cost.Get("throttleStatus")
	v.Quotas = shopifyBucket("graphql", status.Get("maximumAvailable").Float(), status.Get("currentlyAvailable").Float(), status.Get("restoreRate").Float())
	return v
}

// shopifyBucket reports the state of a bucket, unless the figures make no sense.
func shopifyBucket(rule string, size, left, perSecond float64) []throttle.Quota {
	makesSense := size >= 1 && size <= budget.MaxUnits && perSecond > 0 && left <= size
	if !makesSense {
		return nil
	}
	left = max(0, left)
	return []throttle.Quota{{Rule: rule, Quota: retryafter.Quota{
		Limit: int64(size), Remaining: int64(left), Refills: true,
		Window: seconds(size / perSecond), Reset: seconds((size - left) / perSecond),
	}}}
}
