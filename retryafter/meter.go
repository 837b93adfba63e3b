package retryafter

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// So many meters and headers are read without allocating.
const usualMeters, usualHeaders = 4, 16

// A meter is the headers that share a dialect and a name.
type meter struct {
	dialect dialect
	name    string
	values  [roles]string
}

// A header is a quota header, with its name taken apart.
type header struct {
	key     string
	dialect dialect
	role    role
	meter   string // in lower case
	value   string
}

// addTo files the header under its meter. The result does not depend on the
// order of the headers, which is random.
func (h *header) addTo(meters []meter) []meter {
	i := 0
	for i < len(meters) && (meters[i].dialect != h.dialect || meters[i].name != h.meter) {
		i++
	}
	if i == len(meters) {
		meters, i = insertMeter(meters, h.dialect, h.meter)
	}
	old := &meters[i].values[h.role]
	if *old == "" || h.value != "" && h.value < *old {
		*old = h.value
	}
	return meters[:min(len(meters), maxQuotas)]
}

// insertMeter keeps meters sorted, so that the same ones are dropped whenever
// there are too many. It returns the place of the new one.
func insertMeter(meters []meter, d dialect, name string) ([]meter, int) {
	i := len(meters)
	meters = slices.Grow(meters, 1)[:i+1]
	for ; i > 0 && cmp.Or(strings.Compare(name, meters[i-1].name), cmp.Compare(d, meters[i-1].dialect)) < 0; i-- {
		meters[i] = meters[i-1]
	}
	meters[i] = meter{dialect: d, name: name}
	return meters, i
}

// addQuotas adds what m reports to quotas.
func (m *meter) addQuotas(quotas []Quota, server *clock) []Quota {
	var room [3]item
	policies := appendItems(room[:0], m.values[policy])
	limits := list{rest: m.values[limit]}
	if m.dialect != ietf && limits.rest == "" {
		limits.rest = m.values[bare]
	} else if m.dialect == ietf && m.values[bare] != "" {
		quotas = addStructured(quotas, m.values[bare], policies, server)
	}
	if m.values[remaining] == "" {
		return quotas
	}
	// Up to draft 03, the policies follow the limit: "40, 40;w=20".
	if _, parameters := cutByte(limits.rest, ';'); parameters != "" {
		policies = appendItems(policies, limits.rest)
	}

	// Lists in these headers run in parallel, with one place for each window.
	resets, delays := list{rest: m.values[reset]}, list{rest: m.values[resetAfter]}
	for counts := (list{rest: m.values[remaining]}); counts.next(); {
		limits.next()
		resets.next()
		delays.next()
		q := Quota{Name: m.name}
		var hasRemaining, hasLimit bool
		q.Remaining, hasRemaining = parseCount(counts.item)
		q.Limit, hasLimit = parseCount(limits.item)
		if !hasRemaining || hasLimit && q.Limit == 0 {
			continue
		}
		if m.name != "" {
			q.Unit, q.Window = describe(m.name)
		} else if names := (list{rest: cmp.Or(m.values[resource], m.values[bucket])}); names.next() {
			q.Name = lower(names.item)
		}
		q.Window = cmp.Or(q.Window, windowOf(policies, q.Limit))
		at, ok := server.until(delays.item, time.Second)
		if !ok {
			at, ok = server.until(resets.item, time.Second)
		}
		if ok {
			q.setReset(at)
		}
		// A named meter with a reset such as "6m0s" is OpenAI's dialect.
		q.Refills = m.dialect == anthropic || ok && at.isDuration && m.name != ""
		quotas = add(quotas, &q)
	}
	return quotas
}
