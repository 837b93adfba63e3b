package provider

import "github.com/throttle/throttle"

// Zendesk is *.zendesk.com, with budgets for each account's host. The plan is a
// first guess: "team" (the default), "growth", "professional", "enterprise",
// "enterprise-plus" or "high-volume". Only the last raises the limits on ticket
// updates and exports, which responses do not resize.
func Zendesk() throttle.Destination { return builtIn("zendesk")[0] }
