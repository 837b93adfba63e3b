package calendar

import (
	"encoding/json"
	"slices"

	"github.com/throttle/throttle/internal/wire"
)

// A page is one thing that is kept: a calendar, a line, a tenant's last tag or a kind of
// job. In a store it is a note.
type page interface {
	stamped() *stamp
	encode() []byte
}

// A stamp is what every page has.
type stamp struct {
	Writer   uint64 // makes a saved form differ from any other's
	KeptTill instant
	// ClearedAt is the last clearing of a store's pages that this one is later than.
	ClearedAt instant
}

func (s *stamp) stamped() *stamp { return s }

func (s *stamp) keep(until instant) { s.KeptTill = max(s.KeptTill, until) }

// News is a [Change] or a [Lesson].
type News interface {
	when() instant
	apply(*pages)
}

// pages are those that some work can use.
type pages struct {
	shared    bool // they are a store's
	byKey     map[uint64]page
	saved     map[uint64][]byte // what a store was last seen to have
	clearedAt instant
	used      []uint64 // the keys that have been opened
	readings  map[uint64]*Reading
}

// open returns the page with a key, or an empty one if there is none that still holds.
func open[T any, P interface {
	*T
	page
}](p *pages, key uint64, now instant, decode func([]byte) P) P {
	found, known := p.byKey[key].(P)
	if !known {
		found = decode(p.saved[key])
	}
	if !slices.Contains(p.used, key) {
		p.used = append(p.used, key)
	}
	if s := found.stamped(); s.KeptTill != 0 && s.KeptTill <= now || s.ClearedAt < p.clearedAt {
		found = new(T)
		found.stamped().ClearedAt = p.clearedAt
	}
	p.byKey[key] = found
	return found
}

func (p *pages) calendar(key uint64, now instant) *calendar { return open(p, key, now, decode) }

func (p *pages) line(key uint64, now instant) *line {
	return open(p, wire.Mix(key, jsonVersion), now, func(data []byte) *line {
		l := decodeJSON[line](data)
		if !l.Order.valid() {
			return new(line)
		}
		return l
	})
}

func (p *pages) lastTag(key uint64, now instant) *lastTag {
	return open(p, wire.Mix(key, jsonVersion), now, decodeJSON[lastTag])
}

func (p *pages) kind(key uint64, now instant) *kind {
	return open(p, wire.Mix(key, jsonVersion), now, decodeJSON[kind])
}

// read looks at a real budget, once for all the work on p.
func (p *pages) read(n *Need) *Reading {
	if p.readings == nil {
		p.readings = map[uint64]*Reading{}
	}
	if p.readings[n.Key] == nil {
		p.readings[n.Key] = new(n.Look(n.amounts(), p.shared))
	}
	return p.readings[n.Key]
}

// jsonVersion is part of the keys of lines and tags, so a later form can be kept beside this one.
const jsonVersion = 1

func (l *line) encode() []byte    { return encodeJSON(l) }
func (t *lastTag) encode() []byte { return encodeJSON(t) }

func encodeJSON(p page) []byte {
	data, _ := json.Marshal(p) // it has only finite numbers
	return data
}

// decodeJSON returns an empty page for data that it cannot read: places are only advice.
func decodeJSON[T line | lastTag | kind](data []byte) *T {
	p := new(T)
	if len(data) > 0 && json.Unmarshal(data, p) != nil {
		return new(T)
	}
	return p
}
