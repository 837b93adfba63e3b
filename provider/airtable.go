package provider

import "github.com/throttle/throttle"

// Airtable is api.airtable.com, with a budget for each base and one for each user.
// A throttle pauses its base for the 30 seconds that Airtable locks it.
func Airtable() throttle.Destination { return builtIn("airtable")[0] }
