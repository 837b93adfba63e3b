package provider

import "github.com/throttle/throttle"

// APNs is the Apple Push Notification service at *.push.apple.com, in production
// and in the sandbox. Apple publishes no figures. A throttle pauses only its device.
func APNs() throttle.Destination { return builtIn("apns")[0] }
