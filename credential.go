package throttle

import "github.com/throttle/throttle/internal/credential"

// caller adds to id who makes the call: its tenant, or else all its credentials.
func (c *Call) caller(hash func(id uint64, value string) uint64, id uint64) uint64 {
	if c.options.Tenant != "" {
		return hash(id, c.options.Tenant)
	}
	var sum uint64 // which does not depend on the order of the headers
	credential.Each(c.Request, func(value string) { sum += hash(id, value) })
	if sum == 0 {
		return hash(id, "")
	}
	return sum
}
