package mixed

import (
	"slices"
	"time"

	"github.com/throttle/throttle"
)

var idleWait = newCheck(wasteNothing, "waited for nothing", func(j *judge) {
	all, waits := j.attempts(), j.waits()
	for _, w := range waits {
		// A job's call also waits for the job's turn.
		if w.call.job != nil || w.length() <= j.lag() {
			continue
		}
		shares := j.sharesOf(w)
		for _, end := range turnsDuring(w, shares, all) {
			lull := wait{w.call, w.route, span{end - j.lag(), end}}
			if hasRoomInVain(lull, shares, all) {
				lull.from -= j.keptForOthers(lull, shares, waits)
			}
			heldByUser := j.held(lull, paused, forbidden, forbiddenHours) || j.leavesHeadroom(lull)
			if lull.from < w.from || heldByUser || troubled(all, lull) {
				continue
			}
			j.expect(!hasRoomInVain(lull, shares, all), w.call, end, "its budgets have had room for %v, and nobody took it", lull.length())
		}
	}
})

// hasRoomInVain reports whether all the shares had room at the start of the wait, and no call drew on them until its end.
func hasRoomInVain(w wait, shares []share, all []*attempt) bool {
	short := func(s share) bool { return !s.hasRoom(w.call, all, w.from) }
	taken := func(a *attempt) bool { return w.has(a.from) && drawsOn(shares, a.call, a.route) }
	return !slices.ContainsFunc(all, taken) && !slices.ContainsFunc(shares, short)
}

// keptForOthers returns how long the shares may be kept for a call whose turn it is, and which
// waits for another budget too. That is no longer than they can themselves hold a call up.
func (r *record) keptForOthers(w wait, shares []share, waits []wait) time.Duration {
	var longest time.Duration
	for _, other := range waits {
		if !other.overlaps(w.span) {
			continue
		}
		theirs := r.sharesOf(other)
		needsAnother := slices.ContainsFunc(theirs, func(s share) bool { return !slices.Contains(shares, s) })
		for _, s := range shares {
			if needsAnother && slices.Contains(theirs, s) {
				longest = max(longest, 2*s.period) // a sliding counter's units last for two periods
			}
		}
	}
	return longest
}

// turnsDuring returns the times at which another call took from the shares, and the end of the wait.
func turnsDuring(w wait, shares []share, all []*attempt) []instant {
	turns := []instant{w.to}
	for _, a := range all {
		if w.has(a.from) && drawsOn(shares, a.call, a.route) {
			turns = append(turns, a.from)
		}
	}
	return turns
}

func drawsOn(shares []share, c *call, r route) bool {
	return slices.ContainsFunc(shares, func(s share) bool { return s.counts(c, r) })
}

// keysKept is how many budgets a rule may keep at rest: the last that was charged, on each plan.
const keysKept = 2

var leftOver = newCheck(wasteNothing, "still held at rest", func(j *judge) {
	for process, stats := range j.atRest {
		hasClosed := slices.ContainsFunc(j.holds, func(h hold) bool { return h.kind == closed && h.process == process })
		for _, d := range stats.Destinations {
			j.expect(d.Waiting == 0 && d.Paused == throttle.Paused{}, nil, endTime, "process %d has %+v and %+v for %s", process, d.Counts, d.Paused, d.Host)
			for _, rule := range d.Rules {
				forgotten := rule.Keys <= keysKept || hasClosed // Close stops the sweeping
				j.expect(rule.Waiting == 0 && rule.Usage.Spent == 0 && forgotten, nil, endTime, "process %d has %+v for %s", process, rule, d.Host)
			}
		}
	}
})
