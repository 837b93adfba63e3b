package retryafter

import (
	"net/http"
	"slices"
	"strings"
	"time"
)

const (
	maxQuotas    = 16
	maxNameBytes = 64
)

// A Quota is what a response reports about one of the provider's meters.
type Quota struct {
	// Name is the policy or meter in lower case, or "" if it has no name. No
	// two quotas of one response share it.
	Name string
	// Unit is what is counted: "" for requests, otherwise "tokens",
	// "input-tokens", "content-bytes" and so on.
	Unit string
	// Limit is the whole allowance, or 0 if unknown.
	Limit int64
	// Remaining is what is left of the allowance. It is never negative.
	Remaining int64
	// Reset is the time until the allowance returns, or 0 if unknown or past.
	// An instant is measured against the Date header. A reset within the
	// current second is 1 s.
	Reset time.Duration
	// Window is the span that Limit applies to, or 0 if unknown.
	Window time.Duration
	// Refills reports that the allowance returns steadily, and that Reset is
	// when it is full again.
	Refills bool
	// Coarse reports that Reset is known only to the whole second.
	Coarse bool
}

// Quotas returns the quotas that a response reports, sorted by name. It reads
//
//   - RateLimit and RateLimit-Policy, in every generation of the IETF draft;
//   - RateLimit-*, X-RateLimit-*, X-Rate-Limit-* and Anthropic-RateLimit-*,
//     ending in Limit, Remaining, Reset or Reset-After, with or without a
//     meter's name before or after that word. A Resource or Bucket header
//     names the meter that has no name of its own.
//
// It leaves out a meter with no usable remaining count, a limit of zero, a name
// over 64 bytes or a unit of concurrent requests; any header over 4 KiB; and
// everything in a response from a cache. Where two dialects report the same
// name, the tighter report counts. There are at most 16 quotas.
func Quotas(h http.Header, now time.Time) []Quota { return AppendQuotas(nil, h, now) }

// AppendQuotas appends the [Quotas] of a response to dst. If dst has room for
// them, it allocates nothing for the usual headers.
func AppendQuotas(dst []Quota, h http.Header, now time.Time) []Quota {
	var room [usualHeaders]header
	headers, date := findHeaders(room[:0], h)
	if len(headers) == 0 || fromCache(h) {
		return dst
	}
	return appendReported(dst, headers, &clock{date: date, now: now})
}

// findHeaders appends the quota headers in h to found, and returns its Date too.
func findHeaders(found []header, h http.Header) (_ []header, date string) {
	for key, lines := range h {
		d, likely := dialectOf(key)
		if !likely {
			if key == "Date" {
				date = firstLine(lines)
			}
			continue
		}
		if r, name, ok := cutRole(key, d); ok {
			found = append(found, header{key, d, r, lower(name), joinLines(lines)})
		}
	}
	return found, date
}

// appendReported appends the quotas that headers report.
func appendReported(dst []Quota, headers []header, server *clock) []Quota {
	var room [usualMeters]meter
	meters := room[:0]
	for i := range headers {
		meters = headers[i].addTo(meters)
	}
	quotas := dst[len(dst):]
	for i := range meters {
		quotas = meters[i].addQuotas(quotas, server)
	}
	if len(dst) == 0 {
		return quotas
	}
	return append(dst, quotas...)
}

func fromCache(h http.Header) bool {
	for _, text := range h["Age"] {
		if age, _ := parseCount(trim(text)); age > 0 {
			return true
		}
	}
	return slices.ContainsFunc(h["X-From-Cache"], func(text string) bool {
		return text != "0" && !strings.EqualFold(text, "false")
	})
}

// add puts q in its place among quotas, unless a tighter one has its name.
func add(quotas []Quota, q *Quota) []Quota {
	if len(q.Name) > maxNameBytes || len(q.Unit) > maxNameBytes || q.Unit == "concurrent-requests" {
		return quotas
	}
	i := 0
	for i < len(quotas) && quotas[i].Name < q.Name {
		i++
	}
	if i == len(quotas) && i < maxQuotas { // as it usually is, and quicker than Insert
		return append(quotas, *q)
	}
	if i == len(quotas) || quotas[i].Name != q.Name {
		quotas = slices.Insert(quotas, i, *q)
		return quotas[:min(len(quotas), maxQuotas)]
	}
	if old := &quotas[i]; q.Remaining < old.Remaining || q.Remaining == old.Remaining && q.Reset > old.Reset {
		*old = *q
	}
	return quotas
}

func (q *Quota) setReset(m moment) {
	switch {
	case m.wait > 0:
		q.Reset, q.Coarse = m.wait, m.coarse
	case m.coarse && m.wait > -time.Second:
		// The reset may come at any point of the current second.
		q.Reset, q.Coarse = time.Second, true
	}
}

// wait returns the time until q allows one more unit.
func (q Quota) wait() time.Duration {
	switch {
	case q.Remaining > 0:
		return 0
	case q.Refills && q.Limit > 0 && q.Reset > 0:
		return (q.Reset-1)/time.Duration(q.Limit) + 1
	default:
		return q.Reset
	}
}
