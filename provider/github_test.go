package provider_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/throttle/throttle"
)

func TestGitHub(t *testing.T) {
	mutation := post(gitHub+"graphql", `{"query":"# note\nmutation { addStar }"}`)
	register, issue := post(gitHub+"orgs/o/actions/runners/registration-token", ""), post(gitHub+"repos/o/r/issues", "{}")
	user := get(gitHub + "user")
	checkProfile(t, "github",
		limitCase{"search", get(gitHub + "search/issues").bearing("a"), 30,
			[]call{get(gitHub+"api/v3/search/users").with("Authorization", "token a")},
			[]call{get(gitHub + "search/issues").bearing("b"), get(gitHub + "search/code").bearing("a"), get(gitHub + "user").bearing("a")}},
		limitCase{"code-search", get(gitHub + "search/code"), 10, nil, nil},
		limitCase{"rest-points", get(gitHub + "repos/o#/r/issues/#"), 900, []call{get(gitHub + "repos/a/b/issues/7/")},
			[]call{gitHubQuery, user, get(gitHub + "repos/a/b/pulls/7"), get(gitHub + "repos/a/b/issues/7/comments"), get(gitHub + "repos/a/b/issues")}},
		limitCase{"rest-points", get(gitHub + "repos/o/r/contents/#/f#.go"), 900, nil, nil},
		limitCase{"rest-points", get(gitHub + "users/u#"), 900, nil, nil},
		limitCase{"rest-points", call{method: "PATCH", url: gitHub + "user"}, 180, nil, nil},
		limitCase{"graphql-points", post(gitHub+"graphql", `{"query":"{ search(query: \"a mutation b\") }"}`), 2000, nil, nil},
		limitCase{"content-minute", post(gitHub+"repos/o/r/issues", "{}"), 80, []call{mutation}, []call{gitHubQuery, post(gitHub+"markdown", ""), register}},

		replyCase{"plain 403", user, answer{403, `{"message":"No access to 'secondary rate limit'"}`, gitHubQuota("core", 9)}, passed, 0, nil, nil},
		replyCase{"primary", user, answer{403, `{}`, gitHubQuota("core", 0)}, throttled, 10 * time.Minute,
			[]call{post(gitHub+"gists", "")}, []call{gitHubQuery, get(gitHub + "search/code"), get(gitHub + "rate_limit"), user.bearing("b")}},
		replyCase{"secondary", user, answer{403, `{"documentation_url":"https://docs.github.com/x#about-secondary-rate-limits"}`, gitHubQuota("core", 9)},
			throttled, time.Minute, []call{gitHubQuery}, []call{user.bearing("b")}},
		replyCase{"secondary with a wait", user, answer{status: 403}.with("Retry-After", "7"), throttled, 7 * time.Second, []call{gitHubQuery}, nil},
		replyCase{"another resource", get(gitHub + "orgs/o/audit-log"), answer{200, `[]`, gitHubQuota("audit_log", 0)}, passed, 10 * time.Minute, nil, []call{user}},
		replyCase{"GraphQL", gitHubQuery, answer{200, `{"errors":[{"type":"RATE_LIMITED"}]}`, gitHubQuota("graphql", 0)}, throttled, 10 * time.Minute, nil, []call{user}},
		replyCase{"GraphQL, some left", gitHubQuery, answer{200, `{"data":null,"errors":[{"type":"RATE_LIMIT"}]}`, gitHubQuota("graphql", 3)}, throttled, time.Minute, nil, []call{user}},
		replyCase{"GraphQL, secondary", gitHubQuery, answer{body: `{"errors":[{"message":"You have exceeded a secondary rate limit."}]}`}, throttled, time.Minute, []call{user}, nil},
		replyCase{"GraphQL, told to wait", gitHubQuery, answer{body: `{"errors":[{}]}`}.with("Retry-After", "7"), throttled, 7 * time.Second, []call{user}, nil},
		replyCase{"GraphQL, quoted", gitHubQuery, answer{body: `{"errors":[{"message":"No user 'You have exceeded a secondary rate limit'"}]}`}, passed, 0, nil, nil},
		replyCase{"GraphQL, part run", gitHubQuery, answer{body: `{"data":{"a":1},"errors":[{"type":"RATE_LIMITED"}]}`}, throttle.Unavailable, time.Minute, nil, nil},
		replyCase{"GraphQL, last call", gitHubQuery, answer{200, `{"data":{"errors":[{"type":"RATE_LIMITED"}]}}`, gitHubQuota("graphql", 0)}, passed, 10 * time.Minute, nil, nil},
		replyCase{"runner registrations", register, answer{403, `{}`, gitHubQuota("actions_runner_registration", 0)}, throttled, 10 * time.Minute, nil, []call{user}},
		replyCase{"a resource that is not foreseen", get(gitHub + "orgs/o/novelty"), answer{403, `{}`, gitHubQuota("novelty", 0)}, throttled, 10 * time.Minute, nil, []call{user}},
		replyCase{"too quickly", issue, answer{status: 422, body: `{"errors":[{"code":"abuse","message":"was submitted too quickly"}]}`}, throttled, time.Minute, []call{mutation}, []call{user}},
		replyCase{"GraphQL, too quickly", mutation, answer{body: `{"data":{"createIssue":null},"errors":[{"message":"was submitted too quickly"}]}`}, throttled, time.Minute,
			[]call{issue}, []call{gitHubQuery}},
		replyCase{"GraphQL, part too quickly", mutation, answer{body: `{"data":{"a":{},"b":null},"errors":[{"message":"was submitted too quickly"}]}`}, unavailable, time.Minute, nil, nil},
		replyCase{"plain 422", issue, answer{status: 422, body: `{"errors":[{"message":"no label 'was submitted too quickly'"}]}`}, passed, 0, nil, nil},
	)
}

func gitHubQuota(resource string, remaining int) headers {
	const inTenMinutes = "946685400" // a bubble's clock starts in 2000
	return headers{"X-RateLimit-Limit": "5000", "X-RateLimit-Remaining": fmt.Sprint(remaining), "X-RateLimit-Reset": inTenMinutes, "X-RateLimit-Resource": resource}
}
