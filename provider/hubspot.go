package provider

import "github.com/throttle/throttle"

// HubSpot is api.hubapi.com, with budgets for each account. The plan is only a
// first guess: "free" (the default), "starter", "professional", "enterprise",
// "add-on" or "marketplace". OAuth tokens change often, so give each account a tenant.
func HubSpot() throttle.Destination { return builtIn("hubspot")[0] }
