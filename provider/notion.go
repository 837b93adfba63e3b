package provider

import "github.com/throttle/throttle"

// Notion is api.notion.com, with a budget for each connection. Its plans are
// "standard" (the default), "business" and "enterprise".
func Notion() throttle.Destination { return builtIn("notion")[0] }
