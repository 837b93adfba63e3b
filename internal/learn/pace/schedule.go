package pace

import "time"

const (
	// lateness is how much of a late timer the next gap makes up for.
	lateness = 2 * time.Millisecond
	// A schedule that holds no call back lasts as long as its climb, within these bounds.
	shortestMemory, longestMemory = time.Minute, 30 * time.Minute
	// A long gap shrinks as the rate climbs, so it is looked at so many times in each doubling.
	looks = 8
)

// A curve is a rate that stays at low, climbs ever more slowly to high, and then ever faster.
type curve struct {
	low, high       float64 // calls a second
	start           Instant // of the climb
	climb, doubling time.Duration
}

func (c *curve) rate(now Instant) float64 {
	age := max(0, now-c.start)
	if age < c.climb {
		left := 1 - age.Seconds()/c.climb.Seconds()
		return c.high - (c.high-c.low)*left*left
	}
	beyond := (age - c.climb).Seconds() / c.doubling.Seconds()
	return c.high * (1 + beyond*beyond*beyond)
}

func (c *curve) gap(now Instant) time.Duration { return seconds(1 / c.rate(now)) }

// A schedule spaces calls evenly, at the rate of a curve. The zero schedule holds nothing.
type schedule struct {
	curve
	last     Instant // when the last call was due
	defiedAt Instant // when one last went before it was due
	forgetAt Instant
}

func (s *schedule) begin(now Instant, c curve) {
	s.curve, s.last = c, now
	s.climbFrom(c.start)
}

func (s *schedule) climbFrom(start Instant) {
	s.start = start
	s.forgetAt = start + s.memory()
}

func (s *schedule) memory() time.Duration { return min(max(s.climb, shortestMemory), longestMemory) }

func (s *schedule) holds(now Instant) bool { return now < s.forgetAt }

// keep puts off the end of a schedule that is in force.
func (s *schedule) keep(now Instant) {
	if s.holds(now) {
		s.forgetAt = max(s.forgetAt, now+s.memory())
	}
}

func (s *schedule) postpone(by time.Duration) {
	s.start += by
	s.forgetAt += by
}

func (s *schedule) readyAt(now Instant) Instant {
	if !s.holds(now) {
		return 0
	}
	return min(s.last+s.gap(now), now+s.doubling/looks, s.forgetAt)
}

func (s *schedule) sent(now Instant) {
	if !s.holds(now) {
		return
	}
	gap := s.gap(now)
	due := s.last + gap
	if now < due-lateness {
		s.defiedAt = now
	}
	if now < due+gap { // one that holds nothing back fades
		s.forgetAt = max(s.forgetAt, now+max(s.memory(), 2*gap))
	}
	s.last = max(min(due, now), now-lateness)
}

func seconds(s float64) time.Duration {
	const forever = 1e9
	return time.Duration(min(s, forever) * float64(time.Second))
}

// longestGap is the most that a classifier's gap is believed.
const longestGap = time.Hour + time.Minute

// Gap is the spacing that a classifier has asked for. The zero Gap holds nothing.
type Gap struct {
	length          time.Duration
	lastSent, until Instant
}

// Set keeps calls apart until further notice, or until the notice is old. It came
// in answer to a call sent at sentAt.
func (g *Gap) Set(now, sentAt Instant, length time.Duration) {
	g.lastSent = max(g.lastSent, sentAt)
	g.length = min(length, longestGap)
	g.until = now + max(shortestMemory, 2*g.length)
}

// Sent takes in a call that goes now.
func (g *Gap) Sent(now Instant) { g.lastSent = now }

// ReadyAt returns when the next call may go.
func (g *Gap) ReadyAt() Instant { return min(g.lastSent+g.length, g.until) }

// Length returns the gap that is in force, or zero.
func (g *Gap) Length(now Instant) time.Duration {
	if now >= g.until {
		return 0
	}
	return g.length
}
