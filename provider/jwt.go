package provider

import (
	"encoding/base64"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/throttle/throttle"
)

// The parts of a JSON Web Token that hold claims.
const jwtHeader, jwtPayload = 0, 1

// claimOf returns a key that is one claim of the bearer token, or "". Tokens are
// renewed, but whom they stand for stays the same. The signature is not checked.
func claimOf(part int, name string) func(*throttle.Call) string {
	return func(c *throttle.Call) string {
		encoded, rest, _ := strings.Cut(c.Value(throttle.Bearer()), ".")
		if part == jwtPayload {
			encoded, _, _ = strings.Cut(rest, ".")
		}
		claims, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(encoded, "="))
		if err != nil || rest == "" {
			return ""
		}
		return gjson.GetBytes(claims, name).Str
	}
}
