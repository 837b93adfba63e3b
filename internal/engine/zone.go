package engine

import (
	"time"
	"unique"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/calendar"
)

// A localLimit is a rule's limit on the clock of another time zone.
type localLimit struct {
	limit, from budget.Limit
}

// In returns a rule that draws on r's budgets, with its hours and resets by the clock
// in zone. r must be in force.
func (r *Rule) In(zone *time.Location) *Rule {
	there := *r
	there.moved, there.plain = true, false
	if r.During.Zone != nil {
		there.During.Zone = zone
	}
	if r.Limit.ByClock() {
		there.local = &localLimit{limit: r.Limit.In(zone), from: r.Limit}
	}
	return &there
}

// local returns the limit in the zone of g's last call, or nil.
func (g *gate) local() *localLimit {
	if g.callers == noCallers {
		return nil
	}
	return g.callers.Value().local
}

// followZone puts the charge's budget on the clock of its call. The gate keeps that
// for whoever reads it next.
func (ch *charge) followZone(host string, now Instant) {
	g := ch.gate
	known := g.calledBy()
	known.local = ch.rule.local
	g.callers = unique.Make(known)
	ch.rule.openFor(host, ch.id, now)
}

// sleepUntil puts the job off with no place in any line. j may be nil.
func (j *Job) sleepUntil(t time.Time) {
	if j == nil {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	at := Instant(t.UnixNano())
	j.answer = calendar.Answer{At: at, Turn: at, Ticket: j.ticket.Placeless()}
}
