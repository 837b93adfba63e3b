package pick

import (
	"net/http"
	"slices"
	"sync"
	"weak"
)

// Sender is a throttle.Transport, as a pool uses it.
type Sender interface {
	// Send is RoundTrip, by whichever member of the set has room first. It returns the last one that it tried.
	Send(set *Set, req *http.Request, o Options, requests Requests) (resp *http.Response, member int, err error)
	// MaxBody is Config.MaxBody.
	MaxBody() int
}

// Pools is what a throttle.Transport keeps for package pool. The Transport embeds it,
// which gives that package a way in and adds no exported name. So it must have none itself.
type Pools struct {
	sender Sender

	mu   sync.Mutex
	sets []weak.Pointer[Set]
}

// Transport is a throttle.Transport, or whatever else embeds a [Pools].
type Transport interface{ self() *Pools }

func (p *Pools) self() *Pools { return p }

// NewPools returns those of a Transport that has no pool yet.
func NewPools(sender Sender) *Pools { return &Pools{sender: sender} }

// Register lists set among t's [States] for as long as it is in use, and returns what sends its calls.
func Register(t Transport, set *Set) Sender {
	p := t.self()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sets = slices.DeleteFunc(p.sets, func(s weak.Pointer[Set]) bool { return s.Value() == nil })
	p.sets = append(p.sets, weak.Make(set))
	return p.sender
}

// States returns the members of all t's pools, in the order that they were given.
// Those that have one name are counted together.
func States(t Transport) (all []State) {
	p := t.self()
	p.mu.Lock()
	defer p.mu.Unlock()
	index := map[string]int{}
	for _, ref := range p.sets {
		set := ref.Value()
		if set == nil {
			continue
		}
		for _, s := range set.states() {
			i, known := index[s.Name]
			if known {
				s.add(all[i])
				all[i] = s
			} else {
				index[s.Name] = len(all)
				all = append(all, s)
			}
		}
	}
	return all
}

func (s *State) add(other State) {
	s.Sent += other.Sent
	s.Throttled += other.Throttled
	s.Failed += other.Failed
	s.Waiting += other.Waiting
}
