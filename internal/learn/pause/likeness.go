package pause

import (
	"slices"
	"time"
)

// A likeness is the most that a call has in common with one that was refused.
type likeness int

const (
	sameCall  likeness = iota // the URL and the body
	sameWords                 // the route, and the body but for its IDs and numbers
	sameRoute
	sameCaller
	stranger
	likenesses
)

// freeTests is how many calls of each likeness must be refused before a pause binds the rest.
var freeTests = [likenesses]int{sameWords: 2, sameRoute: 2, sameCaller: 2, stranger: 8}

const (
	// Bound calls that cannot wait go as probes. The gap between them doubles from
	// firstGap to longestGap, so an hour's ban draws about two dozen.
	firstGap, longestGap = time.Second, 256 * time.Second
	// A call waits for its turn to probe only while the gap is no longer than this.
	longestAwaited = 4 * time.Second
	// heardGap is the first gap where the pause is another replica's, and no call has passed here.
	heardGap = 2 * longestAwaited
	// A ban that calls start again is probed only for the first part of its length.
	restartedParts = 16
	// longestUnchecked is the longest gap of all.
	longestUnchecked = time.Hour
	// remembered is how many of the latest refused calls others are compared with.
	remembered = 64
)

// traits has a hash for each likeness.
type traits [stranger]uint64

func traitsOf(who Identity) traits {
	return traits{who.Target + who.Body, who.Route + who.Words, who.Route, who.Caller}
}

// trials rations the calls that go to see whether a pause concerns them. Each
// likeness has a ration of its own, so a flood of bad calls leaves others theirs.
type trials struct {
	refused []traits
	calls   int // how many different ones were refused
	of      [likenesses]trial

	laneWorks bool          // calls were passing before the pause
	restarted time.Duration // the stated wait, if the last probe started it again
	replicas  int           // that probe the same pause; zero for one
}

// A trial is what became of the calls of one likeness.
type trial struct {
	refused int
	gap     time.Duration // between probes, once the free tests are used up; zero for the first
	last    Instant
	before  Instant // what last was until the latest probe
}

// A turn is when a bound call may go as a probe.
type turn struct {
	at      Instant
	awaited bool
}

func (t turn) isWorthWaitingFor(now, deadline Instant) bool {
	return t.at <= now || t.awaited && t.at <= deadline
}

func (t *trials) likeness(who Identity) likeness {
	best, own := stranger, traitsOf(who)
	for i := range t.refused {
		for like := range best {
			if t.refused[i][like] == own[like] {
				best = like
				break
			}
		}
	}
	return best
}

func (t *trials) binds(like likeness) bool { return t.of[like].refused >= freeTests[like] }

// bindsOthers reports whether the pause binds more calls than those that were refused.
func (t *trials) bindsOthers() bool {
	for like := sameWords; like < likenesses; like++ {
		if t.binds(like) {
			return true
		}
	}
	return false
}

// turn returns when the call may go as a probe, if the pause binds it.
func (t *trials) turn(who Identity) (next turn, bound bool) {
	like := t.likeness(who)
	if !t.binds(like) {
		return turn{}, false
	}
	gap := t.gap(like)
	switch {
	case gap == firstGap:
	case t.restarted > 0 && gap > max(longestAwaited, t.restarted/restartedParts):
		gap = t.restarted
	default:
		gap = min(gap, longestGap) * time.Duration(max(1, t.replicas))
	}
	return turn{at: t.of[like].last + min(gap, longestUnchecked), awaited: gap <= longestAwaited}, true
}

func (t *trials) gap(like likeness) time.Duration {
	switch {
	case t.of[like].gap > 0:
		return t.of[like].gap
	case like == sameCall && !t.laneWorks: // nothing speaks against the provider's word
		return longestGap
	}
	return firstGap
}

func (t *trials) sent(now Instant, who Identity) {
	tr := &t.of[t.likeness(who)]
	tr.before, tr.last = tr.last, now
}

// withdrawn gives back the turn that a probe took at the given time, unless more has happened since.
func (t *trials) withdrawn(at Instant, who Identity) {
	if tr := &t.of[t.likeness(who)]; tr.last == at {
		tr.last = tr.before
	}
}

// add takes in a refused call. A probe always counts against its likeness, and
// lengthens the gap. Calls that were in flight already only use up free tests.
func (t *trials) add(now Instant, who Identity, probe, counts bool) {
	like := t.likeness(who)
	tr := &t.of[like]
	if probe && t.binds(like) {
		tr.gap = min(2*t.gap(like), longestUnchecked)
	}
	if probe || counts {
		tr.refused++
	}
	tr.last = now
	if like == sameCall {
		return
	}
	t.calls++
	t.of[sameCall].last = now
	if len(t.refused) == remembered {
		t.refused = slices.Delete(t.refused, 0, 1)
	}
	t.refused = append(t.refused, traitsOf(who))
}

// probeRefused notes whether a probe's stated wait counts down to the same end, or starts again.
func (t *trials) probeRefused(wait time.Duration, restarted bool) {
	t.restarted = 0
	if restarted {
		t.restarted = wait
	}
}

// restart gives every likeness its free tests again.
func (t *trials) restart() {
	for like := range t.of {
		t.of[like].refused, t.of[like].gap = 0, 0
	}
}
