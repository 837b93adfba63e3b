package retryafter

import (
	"regexp"
	"strings"
	"time"
)

// A clock measures times as the server that wrote the headers would, since our own
// clock may be off.
type clock struct {
	date   string    // the Date header
	now    time.Time // ours, until read replaces it with the Date header
	isRead bool
	isDate bool // now came from the Date header, so it lacks its fraction
}

func (c *clock) read() time.Time {
	if c.isRead {
		return c.now
	}
	c.isRead = true
	if c.date != "" {
		if date, ok := parseDate(trim(c.date), c.now); ok {
			c.now, c.isDate = date, true
			return date
		}
	}
	c.now = orCurrent(c.now)
	return c.now
}

func orCurrent(now time.Time) time.Time {
	if now.IsZero() {
		return time.Now()
	}
	return now
}

// A moment is a point in time that a header names, as a wait.
type moment struct {
	wait       time.Duration // negative if it has passed
	coarse     bool          // known only to the whole second
	isDuration bool          // written with units, as in "6m0s"
}

var durationSyntax = regexp.MustCompile(`^((\d+\.?\d*|\.\d+)(ns|us|µs|ms|s|m|h))+$`)

// until reads a number of units, an epoch time, a date or a duration.
func (c *clock) until(text string, unit time.Duration) (moment, bool) {
	if text == "" {
		return moment{}, false
	}
	if n, rest, ok := cutDecimal(text); ok && rest == "" {
		return c.untilNumber(n, unit), true
	}
	if strings.Contains(text, ":") {
		instant, ok := parseDate(text, c.read())
		return moment{wait: instant.Sub(c.now), coarse: c.isDate || !strings.Contains(text, ".")}, ok
	}
	text = strings.ToLower(text)
	wait, err := time.ParseDuration(text)
	if err != nil {
		// ParseDuration does not tell an overflow from junk.
		return moment{wait: forever, isDuration: true}, durationSyntax.MatchString(text)
	}
	return moment{wait: wait, isDuration: true}, true
}

// untilNumber reads n as a time since 1970, in whichever unit makes that a
// plausible time, or else as a wait in the given unit.
func (c *clock) untilNumber(n decimal, unit time.Duration) moment {
	const year = 365 * 24 * 60 * 60
	wait := n.times(unit)
	if wait >= 3*year*time.Second {
		now := c.read()
		// Epoch times have had ten digits since 2001, but fake clocks start earlier.
		earliest, latest := min(1e9, now.Unix()-year), now.Unix()+10*year
		for unit := time.Second; unit > 0; unit /= 1000 {
			epoch := n.times(unit)
			if seconds := int64(epoch / time.Second); earliest <= seconds && seconds <= latest && epoch != forever {
				return moment{wait: epoch - time.Duration(now.UnixNano()), coarse: c.isDate || unit == time.Second && !n.hasPoint}
			}
		}
	}
	return moment{wait: wait, coarse: unit >= time.Second && !n.hasPoint}
}

// longest returns the longest wait in a list, or zero.
func (c *clock) longest(text string, unit time.Duration) (wait time.Duration) {
	for values := (list{rest: text}); values.next(); {
		if m, ok := c.until(values.item, unit); ok {
			wait = max(wait, m.wait)
		}
	}
	return wait
}
