package engine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/learn/quota"
)

// shortWindow is the longest that a reset in whole seconds says little about.
const shortWindow = 2 * time.Second

// report takes in what a response said about quota.
func (a *attempt) report(v *Outcome, now Instant) {
	if !a.policy.Learn {
		v.waitForReset()
		return
	}
	for _, s := range v.Slowdowns {
		if g := a.about(s.Rule).gate; s.Gap > 0 || g.learned != nil {
			g.learn().SpaceOut(now, a.sentAt, s.Gap)
			a.dest.queue.Wake(&g.Gate, now)
		}
	}
	for i := range v.Quotas {
		q := &v.Quotas[i]
		ch := a.about(q.Rule)
		if ch.isNamed(q.Rule) {
			q = new(*q) // the others are compared with it as it came
			q.Unit = ch.rule.Unit
			a.resize(ch, q, now)
		}
		if q.Used > 0 && !q.completeFrom(ch) {
			continue
		}
		// A meter with no reset of its own may be one that the answer also reports with one.
		twin := func(other Quota) bool { return other.Reset > 0 && other.Limit == q.Limit && other.Unit == q.Unit }
		if q.Reset > 0 || !slices.ContainsFunc(v.Quotas, twin) {
			a.follow(ch, q, v, now)
		}
	}
}

// waitForReset makes a throttle that states no wait last as long as its spent quota.
func (v *Outcome) waitForReset() {
	for _, q := range v.Quotas {
		spentWindow := q.Remaining == 0 && !q.Refills
		if spentWindow && v.Kind.pauses() && v.Wait <= 0 {
			v.Wait = q.Reset
		}
	}
}

// completeFrom fills in a report that says only what is used, if its rule has a limit.
func (q *Quota) completeFrom(ch *charge) bool {
	limit := ch.gate.meter.Limit()
	if !ch.isNamed(q.Rule) || limit.Period() == 0 {
		return false
	}
	q.Limit, q.Remaining = limit.Size(), max(0, limit.Size()-q.Used)
	q.Window = cmp.Or(q.Window, limit.Period())
	return true
}

// about returns the charge for the named rule, or else the lane's.
func (a *attempt) about(rule string) *charge {
	for i := range a.charges {
		if ch := &a.charges[i]; ch.isNamed(rule) {
			return ch
		}
	}
	return &a.charges[a.lane]
}

// resize gives a Provisional limit the size that the provider reports.
func (a *attempt) resize(ch *charge, q *Quota, now Instant) {
	if !ch.rule.Provisional || q.Limit <= 0 {
		return
	}
	limit, l := ch.rule.limit.Resized(q.Limit, q.Window), ch.gate.learn()
	if limit.Check() != nil {
		return
	}
	if l.sized == nil || *l.sized != limit {
		l.sized = new(limit)
	}
	l.sizedFrom, l.sizedUntil = *ch.rule.limit, now+time.Hour+ch.rule.limit.Period()
	ch.rule.open(ch.id, now)
}

// follow keeps the gate's calls within what the provider says remains.
func (a *attempt) follow(ch *charge, q *Quota, v *Outcome, now Instant) {
	g := ch.gate
	report := quota.Report{
		Quota: q.Quota, SentAt: a.sentAt, Flying: int64(g.traffic.Flying) * a.Cost(q.Unit),
		Throttled: v.Kind.pauses(), Wait: max(0, v.Wait),
	}
	if ch.isNamed(q.Rule) {
		report.Rule = q.Rule
	}
	if outdone := a.compareWithRules(&report, now); outdone {
		return
	}
	result := g.learn().Report(now, &report, a)
	if result.Explains {
		a.explained = true
		a.dest.refuseLate(g, now+q.Reset, now)
	}
	if result.News && a.dest.events != nil {
		a.emitAt(ch, Event{Kind: EventLearned, Detail: fmt.Sprintf("a quota of %d, with %d left", q.Limit, q.Remaining)})
	}
	if result.ResetAt > now && !report.Throttled {
		a.followReset(ch, &report, &result, now)
	}
	a.dest.queue.Wake(&g.Gate, now)
}

// compareWithRules adds to r what the call's rules say of the same meter. It reports
// whether one of them counts better than the report could.
func (a *attempt) compareWithRules(r *quota.Report, now Instant) (outdone bool) {
	for i := range a.providerCharges() {
		ch := &a.charges[i]
		m, limit := &ch.gate.meter, ch.gate.meter.Limit()
		if ch.rule.Unit != r.Unit || limit.Period() == 0 || limit.Size() > r.Limit {
			continue
		}
		if limit.ByClock() {
			r.RuleReset = m.Term(now, now)
		}
		// A meter with no times is tried every second, which would eat what must be left.
		leavesSome := a.policy.Headroom > 0 || ch.rule.Reserve > 0
		undated := r.Reset == 0 && r.Window == 0
		if leavesSome && undated && limit.Size() == r.Limit {
			refill := time.Duration(float64(limit.Size()) / limit.Rate() * float64(time.Second))
			r.Window = min(limit.Period(), refill) // a small bucket is full again sooner
		}
		if a.policy.Headroom > 0 { // no rule leaves that
			continue
		}
		// Whole seconds say less about a short window than our own count does.
		short := limit.Period() <= shortWindow && r.Reset <= shortWindow
		if short && r.Coarse && r.Rule != "" {
			return true
		}
		r.Covered = r.Covered || short || isNoNews(r, m, now)
	}
	return false
}

// isNoNews reports whether r shows no less than our own account of the same limit.
func isNoNews(r *quota.Report, m *budget.Meter, now Instant) bool {
	return m.Limit().Size() == r.Limit && r.Limit-m.Spent(now) <= r.Remaining+1
}

// followReset lets a fixed window be spent whole at the reported reset, if that is its own.
func (a *attempt) followReset(ch *charge, r *quota.Report, result *quota.Result, now Instant) {
	g := ch.gate
	limit, l := g.meter.Limit(), g.learned
	if limit.Shape() != budget.Window || limit.Size() != r.Limit {
		return
	}
	if r.Rule == "" && !ch.isKeptInStep(r, result, now) {
		return
	}
	// A reset that comes soon after the last is that one again, from headers that lag.
	repeated := now >= l.resetAt && result.ResetAt < l.resetAt+limit.Period()*6/10
	if repeated || !g.meter.ResetsAt(result.ResetAt) {
		return
	}
	l.resetAt = result.ResetAt
	if a.dest.link != nil {
		a.dest.link.Reset(ch.key(), limit, result.ResetAt, now)
	}
}

// isKeptInStep reports whether a meter that no classifier has tied to the charge's rule
// is that rule's all the same, and has counted all our calls. With a short window there is no telling.
func (ch *charge) isKeptInStep(r *quota.Report, result *quota.Result, now Instant) bool {
	m, period := &ch.gate.meter, ch.gate.meter.Limit().Period()
	sameWindow := ch.rule.Unit == r.Unit && max(r.Window, result.Longest) >= period*9/10
	lags := r.Limit-r.Remaining+r.Flying+1 < m.Spent(now)
	return sameWindow && period > shortWindow && !lags
}

// Leaves is part of learn.Call. It is the destination's headroom, and on top of that
// the reserve of the meter's rule, unless the call is urgent.
func (a *attempt) Leaves(rule, unit string, size int64) (units int64) {
	if a.policy.Headroom > 0 {
		units = max(1, shareOf(a.policy.Headroom, size))
	}
	if a.urgent {
		return units
	}
	for i := range a.providerCharges() {
		if r := a.charges[i].rule; r.Reserve > 0 && r.isReportedBy(rule, unit, size) && r.During.Includes(a.dest.now) {
			return units + max(1, shareOf(r.Reserve, size))
		}
	}
	return units
}

// isReportedBy reports whether a meter counts what r limits. One that no classifier has
// tied to a rule is taken to, if it is about as large: people write a little less than is published.
func (r *Rule) isReportedBy(rule, unit string, size int64) bool {
	if rule != "" {
		return rule == r.Name
	}
	own := r.Limit.Size()
	return unit == r.Unit && size <= 2*own && own <= 2*size
}

// shareOf returns a share of so many units, rounded down.
func shareOf(share float64, units int64) int64 {
	const rounding = 1e-6 // 0.29 × 100 is a little under 29
	return int64(share*float64(units) + rounding)
}
