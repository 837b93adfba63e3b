package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/throttle/throttle/internal/link/control"
)

// Pauses that one throttle has begun end within this of each other, by their jitter.
const samePauseWithin = 2 * time.Second

// A ListedPause is a pause as people are shown it.
type ListedPause struct {
	Hold
	// Also are the other budgets of a lane's calls. The pause holds no call that lacks one.
	Also []control.Scope
	gate *gate // nil for an operator's
}

// covers reports whether p holds all the calls of other, for about as long.
func (p ListedPause) covers(other ListedPause) bool {
	if len(p.Also) > 0 || p.Until < other.Until-samePauseWithin {
		return false
	}
	if other.Source == Configured && p.Source != Configured {
		return false // the provider's may end early
	}
	return p.At.Includes(other.At) || slices.ContainsFunc(other.Also, p.At.Includes)
}

// byWidth puts pauses of more calls first, then the operator's, then the longer.
func byWidth(a, b ListedPause) int {
	return cmp.Or(
		falseFirst(a.At.Key != 0, b.At.Key != 0),
		falseFirst(len(a.Also) > 0, len(b.Also) > 0),
		falseFirst(a.At.Rule != "", b.At.Rule != ""),
		falseFirst(a.At.Host != "", b.At.Host != ""),
		falseFirst(a.Source != Configured, b.Source != Configured),
		cmp.Compare(b.Until, a.Until),
		cmp.Compare(a.At.Key, b.At.Key),
	)
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

// listPauses gives v the widest pauses that the search finds, and counts the others. It
// leaves out those that a listed one covers. It needs the lock, and gives it up meanwhile.
func (d *Destination) listPauses(v *Details, wanted search, most int) {
	var all []ListedPause
	d.eachPause(func(h Hold, g *gate) {
		if wanted.finds(h.At.Key, g) {
			all = append(all, ListedPause{Hold: h, Also: d.narrowedBy(g), gate: g})
		}
	})
	d.unlock()
	slices.SortFunc(all, byWidth)
	for _, p := range all {
		if slices.ContainsFunc(v.Pauses, func(wider ListedPause) bool { return wider.covers(p) }) {
			continue
		}
		if len(v.Pauses) < most {
			v.Pauses = append(v.Pauses, p)
		} else {
			v.MorePauses++
		}
	}
	d.lock()
	for _, p := range v.Pauses {
		v.noteTenant(p.At.Key, p.gate)
	}
}

// narrowedBy returns the budgets, beside the one that a lane goes by, that only some
// calls draw on. g may be nil, or no lane.
func (d *Destination) narrowedBy(g *gate) (scopes []control.Scope) {
	if g == nil || len(g.learned.drawsOn) == 0 {
		return nil
	}
	for _, scope := range g.learned.drawsOn[1:] {
		isNarrow := func(r *Rule) bool { return r.lastingName == scope.Rule && r.Narrowness > 0 }
		if slices.ContainsFunc(d.policy.Rules, isNarrow) {
			scopes = append(scopes, scope)
		}
	}
	return scopes
}
