package throttletest

import (
	"errors"
	"fmt"
	"net/http"
	"time"
)

// A Fault refuses calls that are within the limits, so slowing down does not
// help. It answers 429 and names no wait, unless its methods say otherwise.
type Fault struct {
	match  func(*http.Request) bool // nil for every call
	share  float64
	during span
	wait   time.Duration
	status int
}

// Strays refuses a share (0 to 1) of calls at random.
func Strays(share float64) Fault { return Fault{share: share} }

// Poisoned refuses every call that matches, such as those for one object or
// with one credential. match may read the request's body, and is called once
// for each call, from many goroutines.
func Poisoned(match func(*http.Request) bool) Fault { return Fault{match: match, share: 1} }

// Outage refuses every call between two times, which count from the provider's
// first call. If until is zero, it never ends.
func Outage(from, until time.Duration) Fault { return Fault{share: 1, during: span{from, until}} }

// RetryAfter makes the refusals ask for a wait. Zero names none.
func (f Fault) RetryAfter(wait time.Duration) Fault {
	f.wait = wait
	return f
}

// Status makes the refusals carry another status than 429.
func (f Fault) Status(code int) Fault {
	f.status = code
	return f
}

func (f Fault) check() error {
	switch {
	case f.wait < 0:
		return errors.New("negative RetryAfter")
	case f.status != 0 && (f.status < 200 || f.status > 999):
		return fmt.Errorf("%d is not the status of a response", f.status)
	}
	return errors.Join(checkShare("the share of Strays", f.share), f.during.check())
}

// A span is a part of a provider's life. If until is zero, it has no end.
type span struct{ from, until time.Duration }

func (s span) holds(age time.Duration) bool {
	return age >= s.from && (s.until == 0 || age < s.until)
}

func (s span) check() error {
	if s.from < 0 || s.until != 0 && s.until <= s.from {
		return fmt.Errorf("from %v until %v is no span of time", s.from, s.until)
	}
	return nil
}
