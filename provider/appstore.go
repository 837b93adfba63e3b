package provider

import (
	"slices"
	"strings"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/profile"
)

// AppStoreConnect is api.appstoreconnect.apple.com, with a budget for each API key.
func AppStoreConnect() throttle.Destination { return builtIn("appstore")[0] }

// AppStoreServer is the App Store Server API, with a budget for each app and
// endpoint. It has four hosts: production and the sandbox, and their older names.
func AppStoreServer() []throttle.Destination { return builtIn("appstore")[1:] }

func addAppStore(f profile.Funcs) {
	f.Keys["appstore.key"] = claimOf(jwtHeader, "kid")
	f.Keys["appstore.app"] = claimOf(jwtPayload, "bid")
	f.Keys["appstore.endpoint"] = storeKitEndpoint
	f.Classifiers["appstore.usage"] = func(r *throttle.Reply, v throttle.Verdict) throttle.Verdict {
		limit, _ := countIn(headerItem(r, "X-Rate-Limit", "user-hour-lim:"))
		if remaining, ok := countIn(headerItem(r, "X-Rate-Limit", "user-hour-rem:")); ok && limit > 0 {
			v.Quotas = append(v.Quotas, rollingQuota("hour", limit, remaining, time.Hour))
		}
		return v
	}
}

// storeKitWords are what tells apart the endpoints of one resource. The rest are IDs.
var storeKitWords = []string{"appAccountToken", "appTransactions", "consumption", "extend", "finish", "history", "mass", "test"}

// storeKitEndpoint returns the method and the path without its IDs.
func storeKitEndpoint(c *throttle.Call) string {
	const fixed = 3 // as in /inApps/v1/transactions
	words := []string{c.Value(throttle.Method())}
	for segment, rest := nextSegment(c.Request.URL.Path); segment != ""; segment, rest = nextSegment(rest) {
		if len(words) <= fixed || slices.Contains(storeKitWords, segment) {
			words = append(words, segment)
		}
	}
	return strings.Join(words, " ")
}
