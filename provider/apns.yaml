# Apple Push Notification service. Apple publishes no figures.
#
# Sources, January 2027: developer.apple.com/documentation/usernotifications/handling-notification-responses-from-apns,
# and the reasons in sideshow/apns2.
version: 1
upstream: "*.push.apple.com"
keys:
  device: "path:token"

rules:
  - name: device
    description: Notifications
    match: "POST /3/device/{token}"
    per: device
    limit: unlimited

signs:
  - {status: 429, if: {"body:reason": TooManyProviderTokenUpdates}, kind: final} # the signing token changes too often
  - {status: 429, pause: device}
