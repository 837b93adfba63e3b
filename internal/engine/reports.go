package engine

import (
	"fmt"
	"time"

	"github.com/throttle/throttle/internal/learn"
)

// report takes in what a response said about quota.
func (a *attempt) report(v *Outcome, now Instant) {
	if !a.policy.Learn {
		return
	}
	for _, s := range v.Slowdowns {
		if g := a.about(s.Rule).gate; s.Gap > 0 || g.learned != nil {
			g.learn().SpaceOut(now, a.sentAt, s.Gap)
			a.dest.queue.Wake(&g.Gate, now)
		}
	}
	for _, q := range v.Quotas {
		ch := a.about(q.Rule)
		if ch.isNamed(q.Rule) {
			q.Unit = ch.rule.Unit
			a.resize(ch, q, now)
		}
		a.follow(ch, q, v.Kind == Throttled, now)
	}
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
func (a *attempt) resize(ch *charge, q Quota, now Instant) {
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
func (a *attempt) follow(ch *charge, q Quota, throttled bool, now Instant) {
	g := ch.gate
	report := learn.Report{Quota: q.Quota, SentAt: a.sentAt, Throttled: throttled, Flying: int64(g.flying) * a.Cost(q.Unit)}
	for i := range a.charges {
		if limit := a.charges[i].gate.meter.Limit(); a.charges[i].rule.Unit == q.Unit {
			short := limit.Period() > 0 && limit.Period() <= 2*time.Second
			report.Covered = report.Covered || short && limit.Size() <= q.Limit
		}
	}
	reported := g.learn().Report(now, report)
	if reported.News && a.dest.events != nil {
		a.emitAt(ch, Event{Kind: EventLearned, Detail: fmt.Sprintf("a quota of %d, with %d left", q.Limit, q.Remaining)})
	}
	// A fixed window can be spent whole at each reset, if this is its reset.
	limit := g.meter.Limit()
	same := ch.isNamed(q.Rule) || ch.rule.Unit == q.Unit && max(q.Window, reported.Longest) >= limit.Period()*9/10
	if reported.ResetAt > now && !throttled && same && limit.Size() == q.Limit && g.meter.ResetsAt(reported.ResetAt) && a.dest.link != nil {
		a.dest.link.Reset(ch.key(), limit, reported.ResetAt, now)
	}
	a.dest.queue.Wake(&g.Gate, now)
}
