package provider

import "github.com/throttle/throttle"

// FCM is Firebase Cloud Messaging at fcm.googleapis.com, with a budget for each
// project and each device. A throttle pauses only its device or topic, unless it
// names the project's quota.
func FCM() throttle.Destination { return builtIn("fcm")[0] }
