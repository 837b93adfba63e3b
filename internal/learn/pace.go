package learn

import "time"

// A pace spaces calls evenly. It climbs from a rate that is thought safe to the
// rate that failed, and then ever faster until it no longer matters.
type pace struct {
	basis     basis
	low, high float64 // calls a second
	start     Instant // of the climb; the pace is level until then
	climb     float64 // seconds from low to high
	beyond    float64 // seconds from there to a tenth above high

	since   Instant       // when the limit was first met
	lockout time.Duration // the wait that came with it, where that may be a lock-out
	credit  time.Duration // how much idle time later calls may make up for

	last     Instant       // when the last call was due
	defiedAt Instant       // when one last went before it was due
	memory   time.Duration // how long it lasts once it holds no call back
	forgetAt Instant
}

// A basis is how much there is to say for a pace.
type basis uint8

const (
	none    basis = iota
	easing        // it only spaces out the calls that a pause has held
	guessed       // scattered refusals suggest a limit
	met           // a run of refusals has shown one
	proved        // and it has been met again, or slowing down has helped
)

// lateness is how much of a late timer the next gap makes up for.
const lateness = 2 * time.Millisecond

// progress is 0 at the low rate and 1 at the high one.
func (p *pace) progress(now Instant) float64 { return max(0, now-p.start).Seconds() / p.climb }

func (p *pace) rate(now Instant) float64 {
	if p.basis == none {
		return 0
	}
	x := p.progress(now)
	beyond := max(0, x-1) * p.climb / p.beyond
	return p.low + (p.high-p.low)*x + p.high*beyond*beyond*beyond/10
}

func (p *pace) active(now Instant) bool { return p.basis != none && now < p.forgetAt }

// holds reports whether p was learned from throttles, and is still in force.
func (p *pace) holds(now Instant) bool { return p.basis > easing && now < p.forgetAt }

// easingOnly returns p if it eases calls in, and otherwise no pace.
func (p pace) easingOnly() pace {
	if p.basis == easing {
		return p
	}
	return pace{}
}

// insists reports whether a call that can wait no longer must be refused. Against
// a proved pace only one may go in each gap, or a whole queue might go at once.
func (p *pace) insists(now Instant) bool {
	return p.basis == proved && p.readyAt(now) > now && now < p.defiedAt+seconds(1/p.rate(now))
}

func (p *pace) readyAt(now Instant) Instant {
	if !p.active(now) {
		return 0
	}
	// The gap shrinks as the rate climbs, so a long one is looked at again.
	return min(p.last+seconds(1/p.rate(now)), now+seconds(p.beyond/4)+time.Millisecond, p.forgetAt)
}

func (p *pace) sent(now Instant) {
	if !p.active(now) {
		return
	}
	rate := p.rate(now)
	gap := seconds(1 / rate)
	if now < p.last+gap-lateness {
		p.defiedAt = now
	}
	if now < p.last+2*gap { // a pace that holds nothing back fades
		p.forgetAt = now + max(p.memory, 2*gap)
	}
	p.last = max(min(p.last+gap, now), now-max(lateness, p.credit))
	if rate > 100*p.high { // it has climbed out of the way
		*p = pace{}
	}
}

// resumed returns p as it was before an interruption of the given length.
func (p pace) resumed(now Instant, after time.Duration) pace {
	p.start, p.last, p.forgetAt = p.start+after, now, now+p.memory
	return p
}

func seconds(s float64) time.Duration { return time.Duration(min(s, 1e9) * float64(time.Second)) }

// Pace returns the calls a second that throttles have brought s down to, or zero.
func (s *State) Pace(now Instant) float64 {
	if !s.pace.holds(now) {
		return 0
	}
	return s.pace.rate(now)
}
