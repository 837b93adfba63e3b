package provider

import "github.com/throttle/throttle"

// Twilio is *.twilio.com. A throttle from Verify concerns only its recipient, and
// any other the account. The speed of each sending number is left to Twilio's
// own queue.
func Twilio() throttle.Destination { return builtIn("twilio")[0] }
