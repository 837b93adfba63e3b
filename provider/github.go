package provider

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/retryafter"
)

// GitHub is api.github.com, REST and GraphQL. Every budget is for each caller.
//
//	core            5,000/h, then as the headers say
//	search          30/min, then as the headers say
//	code-search     10/min, then as the headers say
//	graphql         5,000 points/h, then as the headers say
//	other           SCIM, the audit log and the like, each as the headers say
//	in-flight       100 at once; a secondary limit pauses it, and so every call
//	rest-points     900/min over all endpoints: 1 for a read, 5 for a write
//	graphql-points  2,000/min: 1 for a query, 5 for a mutation
//	content-minute  80/min, POSTs and mutations
//	content-hour    500/h, POSTs and mutations
//
// A 304 costs no primary quota, and a 403 that shows no sign of a limit is left
// alone. A user's tokens share one quota, so give them one tenant.
//
// Source, January 2027: the rate-limit pages for REST and GraphQL in the
// github/docs repository, in revisions older than those at docs.github.com.
func GitHub() throttle.Destination {
	who := per(caller())
	primary := func(name string, limit budget.Limit) throttle.Rule {
		when := func(c *throttle.Call) bool { return gitHubRule(gitHubResource(c)) == name }
		return throttle.Rule{Name: name, When: when, Per: who, Limit: limit, Provisional: true}
	}
	other := primary("other", budget.Unlimited())
	other.Per = per(caller(), throttle.KeyFunc("resource", gitHubResource))
	return throttle.Destination{Host: "api.github.com", Classify: classifyGitHub, Rules: []throttle.Rule{
		primary("core", budget.FixedWindow(5000, time.Hour)),
		primary("search", budget.FixedWindow(30, time.Minute)),
		primary("code-search", budget.FixedWindow(10, time.Minute)),
		primary("graphql", budget.FixedWindow(5000, time.Hour)),
		other,
		{Name: "in-flight", Per: who, Limit: budget.Concurrent(100)},
		{Name: "rest-points", When: not(isGitHubGraphQL), Per: who, Unit: "points", Cost: gitHubPoints, Limit: budget.SlidingWindow(900, time.Minute)},
		{Name: "graphql-points", When: isGitHubGraphQL, Per: who, Unit: "points", Cost: gitHubPoints, Limit: budget.SlidingWindow(2000, time.Minute)},
		{Name: "content-minute", When: createsContent, Per: who, Limit: budget.SlidingWindow(80, time.Minute)},
		{Name: "content-hour", When: createsContent, Per: who, Limit: budget.SlidingWindow(500, time.Hour)},
	}}
}

// gitHubPath returns the path without the prefix that Enterprise Server adds.
func gitHubPath(c *throttle.Call) string {
	path := c.Request.URL.Path
	if first, rest := nextSegment(path); first == "api" {
		path = trimVersion(rest)
	}
	return strings.Trim(path, "/")
}

// gitHubResource foresees the X-RateLimit-Resource of a call's response.
func gitHubResource(c *throttle.Call) string {
	path := gitHubPath(c)
	first, rest := nextSegment(path)
	switch first {
	case "graphql", "rate_limit", "scim", "app-manifests":
		return first
	case "search":
		if rest == "code" {
			return "code_search"
		}
		return first
	case "orgs", "enterprises":
		if _, below := nextSegment(rest); below == "audit-log" {
			return below
		}
	case "repos":
		_, rest = nextSegment(rest)
		switch _, below := nextSegment(rest); below {
		case "code-scanning/sarifs", "dependency-graph/snapshots", "dependency-graph/sbom", "import":
			return below
		}
	}
	return "core"
}

// gitHubRule returns the rule that counts a resource.
func gitHubRule(resource string) string {
	switch resource {
	case "core", "search", "graphql":
		return resource
	case "code_search":
		return "code-search"
	}
	return "other"
}

func isGitHubGraphQL(c *throttle.Call) bool { return gitHubPath(c) == "graphql" }

func gitHubPoints(c *throttle.Call) int64 {
	switch c.Request.Method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions:
		return 1
	}
	if isGitHubGraphQL(c) && !isMutation(graphQLQuery(c)) {
		return 1
	}
	return 5
}

// createsContent errs on the safe side, since GitHub does not list such calls.
func createsContent(c *throttle.Call) bool {
	if c.Request.Method != http.MethodPost {
		return false
	}
	path := gitHubPath(c)
	if path == "graphql" {
		return isMutation(graphQLQuery(c))
	}
	return !strings.HasPrefix(path, "markdown") && !strings.HasSuffix(path, "/access_tokens")
}

// namesSecondaryLimit reads a message, since that error has no code. Its start
// is GitHub's own; further on it may quote a user.
func namesSecondaryLimit(failure gjson.Result) bool {
	return strings.HasPrefix(failure.Get("message").Str, "You have exceeded a secondary rate limit")
}

func classifyGitHub(r *throttle.Reply) throttle.Verdict {
	v, resource := throttle.Classify(r), gitHubResource(r.Call)
	if resource == "rate_limit" {
		v.Quotas = nil // it reports on core, but is free and answers when core is spent
	}
	for i, q := range v.Quotas {
		v.Quotas[i].Rule = gitHubRule(cmp.Or(q.Name, resource))
	}
	spent, told := r.Header.Get("X-Ratelimit-Remaining") == "0", r.Header.Get("Retry-After") != ""
	secondary := told || !spent

	switch r.StatusCode {
	case http.StatusNotModified:
		v.Used = []throttle.Cost{{Amount: 0}}
	case http.StatusForbidden, http.StatusTooManyRequests:
		body := bodyOf(r, errorBytes)
		link := body.Get("documentation_url").Str
		named := strings.HasSuffix(link, "secondary-rate-limits") || strings.HasSuffix(link, "abuse-rate-limits") || namesSecondaryLimit(body)
		if secondary = secondary || named; spent || told || named || strings.Contains(link, "rate-limit") {
			v.Kind = throttle.Throttled
		}
	case http.StatusOK:
		if resource != "graphql" {
			break
		}
		// The last call that passes also shows nothing remaining, so the body decides.
		body := failureIn(r, "errors")
		secondary = told && body.Exists() || namesSecondaryLimit(body.Get("errors.0"))
		if secondary || hasGraphQLError(body, "type", "RATE_LIMITED", "RATE_LIMIT") {
			v.Kind = graphQLThrottle(body)
		}
	}

	if v.Kind == throttle.Passed {
		return v
	}
	if v.Rules = []string{gitHubRule(resource)}; secondary {
		v.Rules = []string{"in-flight"}
	}
	// GitHub documents the reset of a spent quota as the time to come back.
	v.Wait, _ = retryafter.Parse(r.Header, time.Now())
	v.Wait = cmp.Or(v.Wait, time.Minute)
	return v
}
