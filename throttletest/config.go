package throttletest

import (
	"errors"
	"fmt"
	"net/http"
	"time"
)

// Config describes a provider. The zero value accepts every call at once.
type Config struct {
	// Limits all apply: a call is charged to every one, or refused and charged to none.
	Limits []Limit
	// Network is the time that calls take.
	Network Network
	// Seed selects the random delays and stray throttles.
	Seed uint64

	// Headers reports the quotas in responses. By default nothing does.
	Headers Dialect
	// QuotaHeaders is short for Headers: [FullAgain].
	QuotaHeaders bool
	// ClockSkew is how far the provider's clock is ahead. It moves the Date header,
	// reset times, and windows on the clock.
	ClockSkew time.Duration
	// NoRetryAfter leaves Retry-After out of the default refusal by a limit, and by StrayRate.
	NoRetryAfter bool
	// Faults refuse calls that are within the limits. The first that applies answers.
	Faults []Fault
	// StrayRate is short for a last fault, Strays(StrayRate).RetryAfter(time.Second).
	StrayRate float64

	// Accept writes the response to an accepted call. The default is an empty 200.
	Accept Responder
	// Refuse writes the response to a refused call. The default is an empty 429
	// with Retry-After in whole seconds, rounded up.
	Refuse Responder
}

// A Limit is one of a provider's quotas. Key and Cost may each read the
// request's body, and are called from many goroutines.
type Limit struct {
	// Name identifies the limit in a [Verdict].
	Name string
	// Algorithm is the quota. It is required.
	Algorithm Algorithm
	// Path narrows the limit to the paths that start with it, so that each
	// endpoint can have a quota of its own.
	Path string
	// From and Until narrow the limit to a span of time, which counts from the
	// provider's first call. If Until is zero, it never ends. To make a quota fall
	// and rise again, add a lower limit for a while.
	From, Until time.Duration
	// Key gives each of its results a quota of its own. By default all calls share one.
	Key func(*http.Request) string
	// Cost is the units that a call spends, 1 by default. The limit does not
	// apply to a call that costs 0.
	Cost func(*http.Request) int
	// Lockout is how long a key is shut out once this limit refuses it. Each call
	// during the lockout starts it again.
	Lockout time.Duration
	// RivalShare is the share (0 to 1) of each key's quota that another client
	// spends, from that key's first call on. The rival spaces its calls evenly,
	// and makes up for refused ones as soon as the quota allows.
	RivalShare float64
}

func (c Config) check() error {
	errs := []error{c.Network.check(), checkShare("StrayRate", c.StrayRate)}
	for i, l := range c.Limits {
		if err := l.check(); err != nil {
			errs = append(errs, fmt.Errorf("limit %d %q: %w", i, l.Name, err))
		}
	}
	for i, f := range c.Faults {
		if err := f.check(); err != nil {
			errs = append(errs, fmt.Errorf("fault %d: %w", i, err))
		}
	}
	if c.QuotaHeaders && c.Headers != nil {
		errs = append(errs, errors.New("both Headers and QuotaHeaders are set"))
	}
	return errors.Join(errs...)
}

func (l Limit) check() error {
	switch {
	case l.Lockout < 0:
		return errors.New("negative Lockout")
	case l.Path != "" && l.Path[0] != '/':
		return fmt.Errorf("the Path %q does not start with a slash", l.Path)
	case l.RivalShare != 0 && l.Algorithm.kind == kindConcurrent:
		return errors.New("RivalShare needs a rate, which Concurrent lacks")
	}
	return errors.Join(l.Algorithm.check(), span{l.From, l.Until}.check(), checkShare("RivalShare", l.RivalShare))
}

func checkShare(name string, share float64) error {
	if share >= 0 && share <= 1 {
		return nil
	}
	return fmt.Errorf("%s is %v, not a share from 0 to 1", name, share)
}
