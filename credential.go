package throttle

import "github.com/throttle/throttle/internal/credential"

// credential returns one of the call's credentials, or "".
func (c *Call) credential() (first string) {
	credential.Each(c.Request, func(value string) { first = max(first, value) })
	return first
}

// caller adds to id who makes the call: its tenant, or else all its credentials.
func (c *Call) caller(hash func(id uint64, value string) uint64, id uint64) uint64 {
	if c.options.tenant != "" {
		return hash(id, c.options.tenant)
	}
	var sum uint64 // which does not depend on the order of the headers
	credential.Each(c.Request, func(value string) { sum += hash(id, value) })
	if sum == 0 {
		return hash(id, "")
	}
	return sum
}
