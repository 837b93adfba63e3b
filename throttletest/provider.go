package throttletest

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

// A Provider is a fake API that enforces limits on every host and path. It is
// safe for concurrent use, owns no goroutine, and never forgets a key.
type Provider struct {
	config Config

	mu        sync.Mutex
	rng       *rand.Rand
	accounts  map[accountID]*account
	firstCall time.Time
	inService int
	counts    Counts
}

type accountID struct {
	limit *Limit
	key   string
}

// A charge is what one call owes one account.
type charge struct {
	accountID
	cost int
}

// Counts is what a provider has seen. A rival's calls are not included.
type Counts struct {
	// Accepted and Refused add up to the calls that have arrived.
	Accepted, Refused int
	// MaxInService is the most accepted calls that were being served at once.
	MaxInService int
}

// New returns a provider with nothing spent. A wrong config is a mistake in the
// test, so New panics with its cause.
func New(config Config) *Provider {
	if err := config.check(); err != nil {
		panic("throttletest: " + err.Error())
	}
	config.Limits = slices.Clone(config.Limits)
	strays := Strays(config.StrayRate)
	if !config.NoRetryAfter {
		strays = strays.RetryAfter(time.Second)
	}
	config.Faults = append(slices.Clone(config.Faults), strays)
	if config.QuotaHeaders {
		config.Headers = FullAgain
	}
	return &Provider{
		config:   config,
		rng:      rand.New(rand.NewPCG(config.Seed, 0)),
		accounts: map[accountID]*account{},
	}
}

// Enforcing returns a provider that answers at once and applies all the
// algorithms to every call.
func Enforcing(algorithms ...Algorithm) *Provider {
	var config Config
	for _, a := range algorithms {
		config.Limits = append(config.Limits, Limit{Name: a.String(), Algorithm: a})
	}
	return New(config)
}

// Counts returns the counts so far.
func (p *Provider) Counts() Counts {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.counts
}

func (p *Provider) drawTrip() trip {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.firstCall.IsZero() {
		p.firstCall = time.Now()
	}
	t := p.config.Network.draw(p.rng)
	t.dial = time.Until(p.firstCall.Add(p.config.Network.FirstDial))
	return t
}

// age is the time since the first call. It does not count from New, which may
// have run outside the test's bubble, on another clock.
func (p *Provider) age() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return max(0, time.Since(p.firstCall))
}

// judge counts a call that arrives now. An accepted one must be released.
func (p *Provider) judge(charges []charge, faults []*Fault) Verdict {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now().Add(p.config.ClockSkew)
	v := Verdict{Arrived: now, Quotas: make([]Quota, len(charges))}

	refuser := -1
	for i, c := range charges {
		if wait := p.account(c.accountID, now).wait(now, c.cost); wait > v.Wait {
			v.Wait, refuser = wait, i
		}
	}
	for _, f := range faults {
		if v.Wait == 0 && p.rng.Float64() < f.share {
			v.Wait, v.fault = cmp.Or(f.wait, time.Second), f
		}
	}
	for i, c := range charges {
		meter := p.accounts[c.accountID].meter
		if v.Wait == 0 {
			meter.Allow(now, c.cost)
		}
		v.Quotas[i] = meter.quota(now)
		v.Quotas[i].Name, v.Quotas[i].Key = c.limit.Name, c.key
	}
	if refuser >= 0 {
		v.RefusedBy = v.Quotas[refuser]
	}

	if v.Wait > 0 {
		p.counts.Refused++
		return v
	}
	p.counts.Accepted++
	p.inService++
	p.counts.MaxInService = max(p.counts.MaxInService, p.inService)
	return v
}

func (p *Provider) release(charges []charge) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.inService--
	for _, c := range charges {
		p.accounts[c.accountID].meter.Release(c.cost)
	}
}

func (p *Provider) account(id accountID, now time.Time) *account {
	a := p.accounts[id]
	if a == nil {
		a = &account{limit: id.limit, meter: id.limit.Algorithm.newMeter(), rivalDue: now}
		p.accounts[id] = a
	}
	return a
}
