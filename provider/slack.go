package provider

import (
	"github.com/throttle/throttle"
	"github.com/throttle/throttle/profile"
)

// Slack is the Web API at slack.com, with a budget for each workspace and method.
// Its plans are "standard" (the default) and "unlisted", which is for commercial
// apps outside the Marketplace.
//
// The token, in a header, form or query, stands for the workspace. An app's
// tokens in one workspace share its limits, so give them one tenant.
func Slack() throttle.Destination { return builtIn("slack")[0] }

// SlackWebhooks is hooks.slack.com. The path is a secret, which
// [throttle.Redact] takes out of errors.
func SlackWebhooks() throttle.Destination { return builtIn("slack")[1] }

func addSlack(f profile.Funcs) {
	// The key is never missing: a call that names no user is about the token's own.
	f.Keys["slack.user"] = func(c *throttle.Call) string { return "user " + param(c, "user") }
}
