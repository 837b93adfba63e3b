package pace

import "time"

const (
	// A gap between calls that is over twice the usual one by this much is idle time.
	lull = time.Second
	// The usual gap is an average over about so many calls, in which no gap counts for
	// more than so many usual ones, and a little.
	spacingCalls, longestSpacing, spacingSlack = 8, 4, 0.05
)

// A tally counts the answers to some calls.
type tally struct{ calls, refused float64 }

func (t *tally) add(refused float64) {
	t.calls++
	t.refused += refused
}

func (t tally) plus(u tally) tally { return tally{t.calls + u.calls, t.refused + u.refused} }

func (t tally) passed() float64 { return t.calls - t.refused }

func (t tally) share() float64 { return t.refused / max(1, t.calls) }

// A cycle is what has happened since the last alarm.
type cycle struct {
	tally
	began   Instant
	idle    time.Duration // in which nothing was asked for
	stalled time.Duration // from throttles until a call was sent that passed
	stalls  float64       // the long ones
	wasted  float64       // throttles that are no evidence, but took up a turn

	spentAt  Instant // when the first throttle came that was evidence
	refilled float64 // calls that were sent after that, and passed

	excess, peak float64 // throttles beyond the noise: now, and at most during this stall
	calm         tally   // as it was when there last were none
	beforeStall  tally   // as it was when the last stall began
	failedAt     float64 // the pace when they began
	stalledAt    Instant // when a throttle came, until a later call has passed

	lastSent Instant
	spacing  float64 // the usual gap, in seconds
}

func (c *cycle) sent(now Instant) {
	if c.stalledAt == 0 && c.lastSent != 0 {
		gap := now - c.lastSent
		c.idle += max(0, gap-seconds(2*c.spacing)-lull)
		c.spacing += (min(gap.Seconds(), longestSpacing*c.spacing+spacingSlack) - c.spacing) / spacingCalls
	}
	c.lastSent = now
}

// count takes in an answer. allowance is the share of throttles that is no excess.
func (c *cycle) count(refused, allowance float64) {
	c.add(refused)
	c.excess = max(0, c.excess+refused-allowance)
	c.peak = max(c.peak, c.excess)
	if c.excess == 0 {
		c.calm = c.tally
	}
}

func (c *cycle) sinceCalm() tally { return tally{c.calls - c.calm.calls, c.refused - c.calm.refused} }

// restart begins the next cycle, and returns the one that has ended.
func (c *cycle) restart(at Instant) (ended cycle) {
	ended = *c
	*c = cycle{began: at, lastSent: c.lastSent, spacing: c.spacing}
	return ended
}
