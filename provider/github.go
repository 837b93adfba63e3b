package provider

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/profile"
	"github.com/throttle/throttle/retryafter"
)

// GitHub is api.github.com, REST and GraphQL, with its primary and secondary limits
// for each caller. A user's tokens share one quota, so give them one tenant.
func GitHub() throttle.Destination { return builtIn("github")[0] }

func addGitHub(f profile.Funcs) {
	f.Keys["github.resource"] = gitHubResource
	f.Conditions["github.creates-content"] = createsContent
	f.Costs["github.points"] = gitHubPoints
	f.Classifiers["github.limits"] = classifyGitHub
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

func classifyGitHub(r *throttle.Reply, v throttle.Verdict) throttle.Verdict {
	resource := gitHubResource(r.Call)
	if resource == "rate_limit" {
		v.Quotas = nil // it reports on core, but is free and answers when core is spent
	}
	for i, q := range v.Quotas {
		v.Quotas[i].Rule = gitHubRule(cmp.Or(q.Name, resource))
	}
	spent, told := r.Header.Get("X-Ratelimit-Remaining") == "0", r.Header.Get("Retry-After") != ""
	secondary := told || !spent

	switch r.StatusCode {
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
