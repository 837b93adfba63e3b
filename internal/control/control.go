// Package control keeps the pauses that an operator has ordered for one
// destination, and shares them through a store.
package control

import (
	"maps"

	"github.com/throttle/throttle/budget"
)

// MaxPauses bounds a destination's pauses, which are stored as one value.
const MaxPauses = 10_000

// Scope is some of a destination's calls. An empty field stands for any.
type Scope struct {
	Host string `json:"host,omitempty"` // one under a wildcard
	Rule string `json:"rule,omitempty"`
	Key  uint64 `json:"key,omitempty"` // a hash that is the same in every process
}

// Includes reports whether all the calls of other are in s.
func (s Scope) Includes(other Scope) bool {
	return (s.Host == "" || s.Host == other.Host) && (s.Rule == "" || s.Rule == other.Rule) && (s.Key == 0 || s.Key == other.Key)
}

// Command pauses a scope. With no Until, it ends every pause within the scope.
type Command struct {
	Scope
	Until budget.Instant
}

// Pauses has the end of each pause. It is never changed, only replaced, so that it
// can be read without the lock.
type Pauses map[Scope]budget.Instant

// After returns what is still paused after the commands.
func (p Pauses) After(now budget.Instant, commands ...Command) Pauses {
	after := Pauses{}
	maps.Copy(after, p)
	for _, c := range commands {
		if c.Until != 0 {
			after[c.Scope] = c.Until
		} else {
			maps.DeleteFunc(after, func(s Scope, _ budget.Instant) bool { return c.Includes(s) })
		}
	}
	maps.DeleteFunc(after, func(_ Scope, until budget.Instant) bool { return until <= now })
	return after
}

// LastEnd returns when nothing is paused any more.
func (p Pauses) LastEnd() (last budget.Instant) {
	for _, until := range p {
		last = max(last, until)
	}
	return last
}
