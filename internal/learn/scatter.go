package learn

import "time"

// scatter deals with refusals among calls that mostly pass. They may come from a
// limit that is slightly overrun, or be strays that no pace would avoid. Slowing
// down is the experiment that tells: if they go on, it is undone, and their share
// is taken for noise.
type scatter struct {
	noise float64 // the share of calls that are refused at any pace

	// The cluster is the refusals since they last were no more than noise.
	excess   float64 // grows by 1 for each, and shrinks with each call between them
	refused  int
	from, to Instant // when the first and the last of them were sent
	first    uint32  // the number of the first
	last     uint32  // and of the last

	clean   int     // calls between the last refusal and the one before
	stalls  int     // refusals in a row that left the lane with nothing to send for long
	count   int     // refusals since the pace was decided
	start   uint32  // the number of the last call before that
	pending Instant // when the last refusal came, until a later call passes
}

const (
	// How many more refusals than noise start a pace, and change one.
	excessToStart, excessToChange = 4.5, 2.5
	leastNoise, mostNoise         = 0.001, 0.25
	// So many calls in a row pass only where there are no strays to speak of.
	cleanRun = 100
	// A lane that sends nothing for so long may have been locked out.
	longStall = 5 * time.Second
)

func (c *scatter) restart(t *Traffic) {
	*c = scatter{noise: c.noise, start: t.sent, last: t.sent}
}

func (c *scatter) add(now Instant, r Refusal, _ *Traffic) {
	if between := float64(int32(r.number - c.last)); between > 0 {
		c.clean, c.last, c.to = int(between), r.number, r.SentAt
		c.excess -= 3 * max(c.noise, leastNoise) * between
		c.noise /= 1 + between/3000 // so that it is tested again some time
	}
	if c.excess <= 0 && c.stalls == 0 {
		c.excess, c.refused, c.from, c.first = 0, 0, r.SentAt, r.number
	}
	c.excess, c.refused, c.count, c.pending = max(0, c.excess)+1, c.refused+1, c.count+1, now
}

// afterScatter runs when a call has passed that was sent after the last refusal.
// It returns the new pace, if it sets one.
func (s *State) afterScatter(now, sentAt Instant) float64 {
	c, p, t := &s.scatter, &s.pace, s.traffic
	stall := sentAt - c.pending
	if c.stalls++; stall < longStall || c.clean < 30 || c.noise > leastNoise {
		c.stalls = 0
	}
	refusedAt := c.pending
	c.pending = 0
	paced, failed := p.learned && p.active(refusedAt), p.rate(refusedAt)
	share := float64(c.count) / float64(max(1, int32(c.last-c.start)))

	if paced && failed <= p.safe {
		if c.count >= 3 && share <= mostNoise && (p.trial || c.excess > excessToChange) {
			c.noise = max(c.noise, share)
			s.pace = p.undone(now)
			c.restart(t)
			return 0
		}
		if share <= mostNoise && c.stalls == 0 {
			return 0
		}
	}

	got := float64(t.Accepted) / (sentAt - t.Since).Seconds()
	span := c.to - c.from
	switch foreseen := paced && c.clean >= cleanRun && c.noise <= leastNoise && p.proved; {
	case foreseen, c.stalls >= 2, paced && c.stalls >= 1:
		if !paced {
			failed = float64(c.clean) / max(refusedAt-s.stallEnded, time.Millisecond).Seconds()
			got = float64(c.clean) / (sentAt - s.stallEnded).Seconds()
		}
		s.setPace(now, sentAt, s.bracket(now, got, failed, refusedAt, stall, paced))
	case span >= time.Second && (c.excess > excessToStart || paced && c.excess > excessToChange):
		calls := float64(int32(c.last - c.first))
		got = (calls - float64(c.refused-1)) / span.Seconds()
		if got <= 0 || paced && got > failed {
			got = failed * (1 - float64(c.refused)/(calls+1))
		}
		if !paced {
			failed = calls / span.Seconds()
		}
		if got <= 0 {
			return 0
		}
		s.setPace(now, sentAt, p.trialAt(now, got, failed, paced))
	default:
		if stall >= longStall {
			s.stallEnded = sentAt
		}
		return 0
	}
	return s.pace.low
}
