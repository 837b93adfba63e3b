package engine

import (
	"cmp"
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/calendar"
	"github.com/throttle/throttle/internal/match"
	"github.com/throttle/throttle/internal/wire"
)

// This file turns a refused call into a request to package calendar.

// leastDelay is the wait of a call for which nothing says when it could go.
const leastDelay = time.Second

// A backlog is what a destination knows of the calls that ask to be rescheduled.
type backlog struct {
	local  calendar.Local   // without a store, or while it is unreachable
	shared *calendar.Shared // nil without a store
	kinds  kinds

	mu       sync.Mutex
	callTime average            // in nanoseconds, from sending to the answer
	usedPart map[string]average // by unit, the real cost over the estimate
}

// An average follows the latest values. It is zero until there is one.
type average float64

func (a average) with(value float64) average {
	if a == 0 {
		return average(value)
	}
	return a + (average(value)-a)/8
}

// ResumeAt returns the earliest for another attempt of a call that was throttled. It
// reports false if the rules have since come to forbid the call.
func (c *Call) ResumeAt() (time.Time, bool) {
	return c.dest.clock.timeOf(c.resumeAt), c.resumeAt != never
}

// observe learns, from a call that has passed, what those which are rescheduled will take.
func (c *Call) observe() {
	b := &c.dest.backlog
	b.mu.Lock()
	defer b.mu.Unlock()
	b.callTime = b.callTime.with(float64(max(time.Millisecond, c.answeredAt-c.sentAt)))
	for i := range c.charges {
		if ch := &c.charges[i]; ch.rule.Unit != "" && ch.units > 0 {
			if b.usedPart == nil {
				b.usedPart = map[string]average{}
			}
			b.usedPart[ch.rule.Unit] = b.usedPart[ch.rule.Unit].with(float64(max(1, ch.spent)) / float64(ch.units))
		}
	}
}

// expected returns what calls that are estimated at so many units will really take.
func (b *backlog) expected(r *Rule, units int64) int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	if part := b.usedPart[r.Unit]; part > 0 {
		return int64(min(math.Round(float64(units)*float64(part)), budget.MaxUnits))
	}
	return units
}

// usualCallTime returns how long a call holds a slot.
func (b *backlog) usualCallTime() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	return cmp.Or(time.Duration(b.callTime), leastDelay)
}

// reachesStore reports whether there is a store, and it is worth asking.
func (d *Destination) reachesStore() bool {
	if d.link == nil {
		return false
	}
	d.lock()
	defer d.unlock()
	return !d.link.Down() && !d.closed
}

// book asks the job's lines for a time, or else the calendars. It is zero if there is none.
func (c *Call) book(retryAt time.Time, forbidden []match.Span) time.Time {
	if c.options.Job != nil {
		return c.putOffJob(retryAt, forbidden)
	}
	return c.bookInCalendars(retryAt, forbidden)
}

func (c *Call) bookInCalendars(retryAt time.Time, forbidden []match.Span) time.Time {
	b := &c.dest.backlog
	if c.dest.reachesStore() {
		if at, err := b.shared.Book(c.ctx, c.calendarRequest(retryAt, forbidden)); err == nil {
			return bookedTime(at)
		}
	}
	return bookedTime(b.local.Book(c.calendarRequest(retryAt, forbidden)))
}

func bookedTime(at Instant) time.Time {
	if at == never {
		return time.Time{}
	}
	return time.Unix(0, int64(at))
}

// calendarRequest returns what to ask of the calendars, which go by the wall clock.
func (c *Call) calendarRequest(retryAt time.Time, forbidden []match.Span) *calendar.Request {
	d := c.dest
	now := d.lock()
	defer d.unlock()
	c.open(now)
	defer c.close()

	r := &calendar.Request{Now: Instant(time.Now().UnixNano()), NotBefore: Instant(retryAt.UnixNano()), Forbidden: forbidden}
	if r.NotBefore <= r.Now {
		r.NotBefore = r.Now + leastDelay
	}
	for i := range c.charges {
		ch := &c.charges[i]
		need, ruled := c.needOf(ch, c.host)
		inLine := c.options.Job != nil && !need.Guess // a ticket keeps its place there
		if ruled && !inLine {
			r.Needs = append(r.Needs, need)
		}
		if limit, ok := c.unstatedLimit(ch.gate, now); ok && !need.Guess {
			r.Needs = append(r.Needs, c.guessed(ch, limit))
		}
	}
	if len(r.Needs) == 0 {
		r.Needs = append(r.Needs, c.guessed(&c.charges[c.lane], blindPace))
	}
	return r
}

// needOf returns what a call to host will take from a rule's budget, if that sets a rate.
func (c *Call) needOf(ch *charge, host string) (calendar.Need, bool) {
	d, limit := ch.rule.dest, *ch.gate.meter.Limit()
	setsRate := ch.rule.Name != "" && limit.Shape() != 0 && !ch.unsized()
	if !setsRate || ch.units == 0 {
		return calendar.Need{}, false
	}
	actual := ch.realBudget(host)
	actual.limit, actual.reserve = limit, ch.reserved(c.options.Priority)
	room := limit.Size() - actual.reserve
	if limit.CountsInFlight() {
		need := c.guessed(ch, budget.LeakyBucket(int(max(1, room/ch.units)), d.backlog.usualCallTime()))
		need.During = ch.rule.During.Span
		return need, true
	}
	need := calendar.Need{
		// Bookings under another limit say little about this one.
		Key:   wire.Mix(wire.Mix(c.calendarKey(ch), math.Float64bits(limit.Rate())), uint64(limit.Shape())),
		Limit: limit, Units: min(max(1, d.backlog.expected(ch.rule, ch.units)), room), Room: room,
		During: ch.rule.During.Span, Look: actual.read,
	}
	if d.link != nil {
		need.Grain = actual.grain()
	}
	return need, true
}

func (c *Call) guessed(ch *charge, limit budget.Limit) calendar.Need {
	return calendar.Need{Key: c.calendarKey(ch), Limit: limit, Units: 1, Room: 1, Guess: true}
}

// calendarKey gives each priority a calendar of its own, so that an urgent call
// is not booked behind a backlog.
func (c *Call) calendarKey(ch *charge) uint64 {
	return wire.Mix(ch.key().Hash(), uint64(uint8(c.options.Priority))+1)
}

// ResetRescheduling forgets every booking. Its error is the context's, or a [*Refusal].
func (d *Destination) ResetRescheduling(ctx context.Context) error {
	d.lock()
	closed := d.closed
	d.unlock()
	if closed {
		return &Refusal{Reason: ErrClosed, Host: d.host}
	}
	d.backlog.local.Clear()
	if d.backlog.shared == nil {
		return nil
	}
	switch err := d.backlog.shared.Clear(ctx); {
	case err == nil || ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, budget.ErrStoreSetup):
		return &Refusal{Reason: err, Host: d.host}
	default:
		return &Refusal{Reason: errors.Join(ErrStoreDown, err), Host: d.host}
	}
}

// enoughToGuess is how many calls a provider must have taken for that to say
// something about its limit.
const enoughToGuess = 5

// blindPace spaces out the calls of a lane when nothing is known of its limit.
var blindPace = budget.LeakyBucket(100, time.Second)

// unstatedLimit estimates the limit that holds the call back at a gate, if the
// provider does so and no rule. It errs on the fast side, which only costs some runs.
func (c *Call) unstatedLimit(g *gate, now Instant) (budget.Limit, bool) {
	if g.learned == nil {
		return budget.Limit{}, false
	}
	until := max(g.learned.HardBlock(now, &c.attempt).Until, g.learned.SoftBlock(now, &c.attempt).Until)
	if pace := g.learned.Pace(now); pace > 0 && until < now+time.Minute {
		return budget.LeakyBucket(1, time.Duration(float64(time.Second)/pace/1.25)), true // a pace starts low, and climbs
	}
	if until <= now || until == never || g.traffic.Accepted < enoughToGuess {
		return budget.Limit{}, false
	}
	return budget.LeakyBucket(int(g.traffic.Accepted), max(time.Second, until-g.traffic.LastUsed)), true
}
