// Package control keeps the pauses that an operator has ordered for one
// destination, and shares them through a store.
package control

import (
	"iter"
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
	host := s.Host == "" || s.Host == other.Host
	rule := s.Rule == "" || s.Rule == other.Rule
	key := s.Key == 0 || s.Key == other.Key
	return host && rule && key
}

// Command pauses a scope. With no Until, it ends every pause within the scope.
type Command struct {
	Scope
	Until budget.Instant
}

// Resumes reports whether c ends pauses.
func (c Command) Resumes() bool { return c.Until == 0 }

// Pauses has the end of each pause. The zero Pauses is empty.
type Pauses struct {
	ends    map[Scope]budget.Instant
	lastEnd budget.Instant
	byHost  bool // some pause names a host
	pruneAt int  // the size at which those that have ended are next dropped
}

// Until returns the end of the pause of just that scope, or zero.
func (p *Pauses) Until(s Scope) budget.Instant { return p.ends[s] }

// All yields each pause and its end, which may have passed.
func (p *Pauses) All() iter.Seq2[Scope, budget.Instant] { return maps.All(p.ends) }

// LastEnd returns a time from which nothing is paused.
func (p *Pauses) LastEnd() budget.Instant { return p.lastEnd }

// Admits reports whether there is room for a pause of s. Only keys can be too many.
func (p *Pauses) Admits(s Scope, now budget.Instant) bool {
	if s.Key == 0 || p.ends[s] != 0 {
		return true
	}
	if len(p.ends) >= MaxPauses {
		p.prune(now)
	}
	return len(p.ends) < MaxPauses
}

// Apply carries out the commands in order. One for a single key takes the same time
// however many are paused.
func (p *Pauses) Apply(now budget.Instant, commands ...Command) {
	for _, c := range commands {
		switch {
		case !c.Resumes():
			p.set(c.Scope, c.Until)
		case p.narrowest(c.Scope):
			delete(p.ends, c.Scope)
		default:
			maps.DeleteFunc(p.ends, func(s Scope, _ budget.Instant) bool { return c.Includes(s) })
		}
	}
	if len(p.ends) >= p.pruneAt || len(p.ends) == 0 {
		p.prune(now)
	}
}

// narrowest reports whether s includes no pause but its own.
func (p *Pauses) narrowest(s Scope) bool {
	oneKey := s.Rule != "" && s.Key != 0
	return oneKey && (s.Host != "" || !p.byHost)
}

func (p *Pauses) set(s Scope, until budget.Instant) {
	if p.ends == nil {
		p.ends = map[Scope]budget.Instant{}
	}
	p.ends[s] = until
	p.lastEnd = max(p.lastEnd, until)
	p.byHost = p.byHost || s.Host != ""
}

// prune drops the pauses that have ended.
func (p *Pauses) prune(now budget.Instant) {
	p.lastEnd = 0
	for s, until := range p.ends {
		if until <= now {
			delete(p.ends, s)
		} else {
			p.lastEnd = max(p.lastEnd, until)
		}
	}
	p.pruneAt = 2 * len(p.ends)
	if len(p.ends) == 0 {
		*p = Pauses{} // a map never gives memory back
	}
}
