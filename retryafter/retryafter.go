// Package retryafter reads what a response's headers say about waiting and
// about quota. A value that cannot be understood is ignored.
//
// A point in time is measured against the response's Date header, because the
// two clocks may differ. Without one it is measured against the argument now.
// A zero now stands for the current time, which is then read only if needed.
package retryafter

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/throttle/throttle/internal/wire"
)

// Parse returns how long to wait after a refusal, and whether that is longer
// than zero. It is the wait that [Stated] finds, or else the longest wait for a
// spent quota among [Quotas]. For a quota that refills steadily, that is the
// time one unit takes.
func Parse(h http.Header, now time.Time) (time.Duration, bool) {
	wait, _ := Stated(h, now)
	if wait == 0 {
		for _, q := range Quotas(h, now) {
			wait = max(wait, q.wait())
		}
	}
	return wait, wait > 0
}

// Stated returns the wait that a refusal states, or zero. The first of these
// that gives a wait is used:
//
//   - A Retry-After header in a unit finer than seconds: Retry-After-Ms,
//     X-Ms-Retry-After-Ms, or X-Amz-Retry-After, which is in milliseconds.
//   - Retry-After itself.
//   - Any other header with Retry-After or Retry-In in its name, such as
//     X-RateLimit-Retry-After or X-Retry-After-Minutes.
//   - The earliest reset of a rate limit, such as X-RateLimit-Reset or
//     X-Acme-Rate-Limit-Reset-Ms. It does not count if [Quotas] reports a
//     reset, if the limit is 0, or if the response has remaining counts and
//     all are above zero.
//
// A value is a number ("2", "0.503") of seconds or of the unit that ends the
// header's name, a duration ("1m0s"), an epoch time, an HTTP date or an RFC 3339
// time. Of several values the longest counts. A wait too long for a
// [time.Duration] is returned as the largest one.
//
// asked reports that the response has one of the first three kinds of header,
// whatever its value. A reset alone does not ask for a wait: many providers send
// it with every response.
func Stated(h http.Header, now time.Time) (wait time.Duration, asked bool) {
	var (
		server                  = clock{date: firstLine(h["Date"]), now: now}
		precise, standard, kin  time.Duration
		reset                   time.Duration
		hasRoom, hasSpentCounts bool
		noLimit                 bool
		room                    [wire.MaxName]byte
	)
	for key, lines := range h {
		name := wire.NameOf(&room, key)
		switch {
		case name.Has("retryafter") || name.EndsIn("retryin", "retryinms", "retryinseconds", "ratelimitretry"):
			asked = true
			unit := unitOf(name)
			switch wait := server.longest(joinLines(lines), unit); {
			case unit < time.Second:
				precise = max(precise, wait)
			case name.Is("retryafter"):
				standard = max(standard, wait)
			default:
				kin = max(kin, wait)
			}
		case !name.Has("ratelimit"):
		case name.Has("reset"):
			if wait := server.longest(joinLines(lines), unitOf(name)); wait > 0 && (reset == 0 || wait < reset) {
				reset = wait
			}
		case name.EndsIn("ratelimitlimit"):
			noLimit = strings.TrimSpace(joinLines(lines)) == "0"
		case name.Has("remaining", "left"):
			for counts := (list{rest: joinLines(lines)}); counts.next(); {
				n, ok := parseCount(counts.item)
				hasRoom, hasSpentCounts = hasRoom || n > 0, hasSpentCounts || ok && n == 0
			}
		}
	}
	wait = cmp.Or(precise, standard, kin)
	onlyAReset := wait == 0 && reset > 0 && (hasSpentCounts || !hasRoom)
	if noLimit { // the headers are placeholders, on a throttle for another reason
		return wait, asked
	}
	if onlyAReset && !fromCache(h) && !reportsReset(h, now) {
		wait = reset
	}
	return wait, asked
}

func reportsReset(h http.Header, now time.Time) bool {
	var room [usualMeters]Quota
	return slices.ContainsFunc(AppendQuotas(room[:0], h, now), func(q Quota) bool { return q.Reset > 0 })
}

// unitOf returns the unit of a number in the header with this name.
func unitOf(name wire.Name) time.Duration {
	switch {
	case name.EndsIn("afterms", "resetms", "inms", "timems", "msec", "millis", "millisecond", "milliseconds", "amzretryafter"):
		return time.Millisecond
	case name.EndsIn("afterus", "micros", "microseconds"):
		return time.Microsecond
	case name.EndsIn("afterns", "nanos", "nanoseconds"):
		return time.Nanosecond
	case name.EndsIn("minutes", "mins", "aftermin"): // "Reset-Minute" is the reset of a limit per minute
		return time.Minute
	case name.EndsIn("hours"):
		return time.Hour
	}
	return time.Second
}
