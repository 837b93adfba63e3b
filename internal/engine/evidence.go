package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/learn/suggest"
)

// This file gathers what answers show about the provider's limits, for people to read.

const (
	// mostSubjects bounds the hosts and rules that evidence is kept for.
	mostSubjects = 256
	// watchFor is how long a lane is kept after a throttle, for the next to be compared with it.
	watchFor = 20 * time.Minute
)

// seen is what a gate has beside its budget. Most gates have none.
type seen struct {
	spent       *budget.Meter // by real calls, while observing
	evidence    *evidence     // nil if the gate is no lane, or there is no room for more
	lane        *gate         // see gate.lane
	watch       suggest.Watch
	throttledAt Instant // by a real call, while observing
	sendings    uint64  // see hostSendings
}

func (g *gate) see() *seen {
	if g.seen == nil {
		g.seen = new(seen)
	}
	return g.seen
}

// lane returns where g's calls learn, if they all take one lane and that is another gate.
func (g *gate) lane() *gate {
	if g.seen == nil {
		return nil
	}
	return g.seen.lane
}

// idle reports whether s, which may be nil, can be forgotten.
func (s *seen) idle(now Instant) bool {
	if s == nil {
		return true
	}
	return now-s.throttledAt > watchFor && (s.spent == nil || s.spent.Idle(now))
}

// A subject is the calls to one host whose narrowest rule is the same.
type subject struct{ host, rule string }

type evidence struct {
	suggest.Evidence
	rules  []*Rule         // that matched the latest call to add to it
	raised map[string]bool // the rules for which EventDisagree has been
}

// isEvidence reports whether an answer can show anything. The attempt's gates must be open.
func (a *attempt) isEvidence(v *Outcome) bool {
	return v.Kind == Throttled || len(v.Quotas) > 0 || a.charges[a.lane].gate.seen != nil
}

// gatherEvidence takes in a real answer that isEvidence.
func (a *attempt) gatherEvidence(v *Outcome, now Instant) {
	lane := a.charges[a.lane].gate
	throttled := v.Kind == Throttled
	seen := lane.see()
	if seen.evidence == nil && (throttled || len(v.Quotas) > 0) {
		seen.evidence = a.evidence()
	}
	if seen.evidence == nil {
		return
	}
	changed := false
	for i := range v.Quotas {
		changed = seen.evidence.Read(now, &v.Quotas[i].Quota) || changed
	}
	if throttled {
		paced := lane.learned != nil && lane.learned.Pace(now) > 0 && !a.dest.observing
		changed = seen.watch.Throttle(now, paced, &seen.evidence.Evidence) || changed
	} else {
		seen.watch.Pass()
	}
	if throttled && a.dest.observing {
		seen.throttledAt = now
	}
	if changed {
		a.compareRules(seen.evidence)
	}
}

// evidence returns that about the attempt's subject, or nil if there is no room for it.
func (a *attempt) evidence() *evidence {
	d, about := a.dest, subject{host: a.host}
	if budgets := a.budgets(); len(budgets) > 0 {
		about.rule = budgets[0].Rule
	}
	if d.evidence[about] == nil && len(d.evidence) < mostSubjects {
		d.evidence[about] = &evidence{raised: map[string]bool{}}
	}
	return d.evidence[about]
}

// compareRules raises EventDisagree, once for each rule and figure that the evidence contradicts.
func (a *attempt) compareRules(e *evidence) {
	e.rules = e.rules[:0]
	for i := range a.charges {
		if r := a.charges[i].rule; r.Name != "" {
			e.rules = append(e.rules, r)
		}
	}
	if a.dest.events == nil {
		return
	}
	for _, found := range e.Findings() {
		wrong, _ := judge(found, e.rules)
		if wrong == nil || e.raised[wrong.Name+wrong.Limit.String()] {
			continue
		}
		e.raised[wrong.Name+wrong.Limit.String()] = true
		detail := fmt.Sprintf("configured %s, the provider %s", suggest.Rate(wrong.Limit, wrong.Unit), found)
		a.dest.events.emit(Event{Kind: EventDisagree, Host: a.host, Rule: wrong.Name, Detail: detail})
	}
}

// judge returns the rule that a finding contradicts, if any, and whether one already says the same.
func judge(found suggest.Finding, rules []*Rule) (wrong *Rule, covered bool) {
	for _, r := range rules {
		switch {
		case r.Cap || r.Unit != found.Unit: // a cap says nothing of the provider
		case r.Provisional || found.Confirms(r.Limit):
			return nil, true
		case !found.Contradicts(r.Limit):
		case wrong == nil || r.Limit.Rate() < wrong.Limit.Rate():
			wrong = r
		}
	}
	return wrong, false
}

// EachSuggestion visits the limits that the provider seems to have, and no rule states.
// wrong is the rule that one contradicts, or nil.
func (d *Destination) EachSuggestion(visit func(host string, found suggest.Finding, wrong *Rule)) {
	d.lock()
	defer d.unlock()
	for about, e := range d.evidence {
		rules := d.inForce(e.rules)
		for _, found := range e.Findings() {
			if wrong, covered := judge(found, rules); !covered {
				visit(about.host, found, wrong)
			}
		}
	}
}

// inForce returns the rules as they are now, and those for all calls that have been added since.
func (d *Destination) inForce(earlier []*Rule) (rules []*Rule) {
	for _, r := range d.policy.Rules {
		same := func(before *Rule) bool { return before.table == r.table }
		if r.limits() && (slices.ContainsFunc(earlier, same) || slices.Contains(d.policy.forAll, r)) {
			rules = append(rules, r)
		}
	}
	return rules
}
