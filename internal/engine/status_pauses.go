package engine

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/throttle/throttle/internal/link/control"
)

// Pauses that one throttle has begun end within this of each other, by their jitter.
const samePauseWithin = 2 * time.Second

// A listedPause is a pause as people are shown it.
type listedPause struct {
	hold
	gate *gate // nil for an operator's
	// also are the other budgets of a lane's calls. The pause holds no call that lacks one.
	also []control.Scope
}

// covers reports whether p holds all the calls of other, for about as long.
func (p listedPause) covers(other listedPause) bool {
	if len(p.also) > 0 || p.until < other.until-samePauseWithin {
		return false
	}
	if other.source == Configured && p.source != Configured {
		return false // the provider's may end early
	}
	return p.at.Includes(other.at) || slices.ContainsFunc(other.also, p.at.Includes)
}

// byWidth puts pauses of more calls first, then the operator's, then the longer.
func byWidth(a, b listedPause) int {
	rank := func(p listedPause) (n int) {
		for _, narrower := range []bool{p.at.Key != 0, len(p.also) > 0, p.at.Rule != "", p.at.Host != "", p.source != Configured} {
			n *= 2
			if narrower {
				n++
			}
		}
		return n
	}
	return cmp.Or(rank(a)-rank(b), cmp.Compare(b.until, a.until), cmp.Compare(a.at.Key, b.at.Key))
}

// showPauses gives v the widest pauses that the search finds, and counts the others.
// It leaves out those that a listed one covers.
func (d *Destination) showPauses(v Viewer, wanted search, most int) {
	var all []listedPause
	d.eachPause(func(h hold, g *gate) {
		if wanted.finds(h.at.Key, g) {
			all = append(all, listedPause{h, g, d.narrowedBy(g)})
		}
	})
	d.unlock()
	slices.SortFunc(all, byWidth)
	var listed []listedPause
	more := 0
	for _, p := range all {
		switch {
		case slices.ContainsFunc(listed, func(wider listedPause) bool { return wider.covers(p) }):
		case len(listed) < most:
			listed = append(listed, p)
		default:
			more++
		}
	}
	now := d.lock()
	var pauses []Hold
	for _, p := range listed {
		var rules []string
		for _, scope := range p.also {
			rules = append(rules, d.ruleName(scope.Rule))
		}
		shown := d.export(p.hold, now)
		shown.Also = strings.Join(rules, " and ")
		pauses = append(pauses, shown)
		showTenant(v, p.at.Key, p.gate)
	}
	v.Pauses(pauses, more)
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
