package engine

import (
	"fmt"
	"time"
)

// alertOnShare begins an episode when the budget has spent the marked share.
func (c *Call) alertOnShare(ch *charge, spent int64) {
	g := ch.gate
	size := g.meter.Limit().Size()
	mark := ch.rule.AlertSpent * float64(size)
	spentBefore := spent - ch.units
	if float64(spentBefore) < mark/2 { // which ends an episode
		g.alerted = false
	}
	if mark > 0 && !g.alerted && float64(spent) >= mark {
		g.alerted = true
		c.emitAt(ch, Event{Kind: EventAlert, Detail: fmt.Sprintf("%d of %d spent", spent, size)})
	}
}

const secondsCounted = 60

// demand counts the calls of the last minute, by the second.
type demand struct {
	bySecond [secondsCounted]int
	second   int64 // the latest counted
	total    int
	surgeAt  Instant // when demand was last above the mark
}

// add counts a call, and reports whether it begins an episode.
func (d *demand) add(now Instant, mark int) (begins bool) {
	second := int64(now / time.Second)
	for s := max(d.second+1, second-secondsCounted+1); s <= second; s++ {
		d.total -= d.bySecond[s%secondsCounted]
		d.bySecond[s%secondsCounted] = 0
	}
	d.second = second
	d.bySecond[second%secondsCounted]++
	d.total++
	if d.total <= mark {
		return false
	}
	quiet := now-d.surgeAt > time.Minute
	d.surgeAt = now
	return quiet
}

// countDemand runs once for each call.
func (c *Call) countDemand(now Instant) {
	if c.charges[0].rule == c.dest.lanes && !c.capped() { // rules come before scopes
		c.dest.countUnruled(c.host)
	}
	if c.dest.events == nil {
		return
	}
	for i := range c.charges {
		ch := &c.charges[i]
		mark, t := ch.rule.AlertCallsPerMinute, ch.rule.tally
		if mark == 0 || !ch.counts(now) {
			continue
		}
		if t.demand == nil {
			t.demand = new(demand)
		}
		begins := t.demand.add(now, mark)
		if begins {
			c.dest.events.emit(Event{
				Kind: EventAlert, Host: c.host, Rule: ch.rule.Name,
				Detail: fmt.Sprintf("more than %d calls in a minute", mark),
			})
		}
	}
}

// MissingKey raises EventMissingKey, unless the rule has lately done so.
func (c *Call) MissingKey(r *Rule, key fmt.Stringer) {
	if c.dest.events == nil {
		return
	}
	now, last := time.Now().UnixNano(), r.tally.missedKeyAt.Load()
	if now-last >= int64(time.Minute) && r.tally.missedKeyAt.CompareAndSwap(last, now) {
		c.dest.events.emit(Event{Kind: EventMissingKey, Host: c.host, Rule: r.Name, Detail: key.String()})
	}
}

// Warn raises a classifier's warning.
func (c *Call) Warn(detail string) {
	c.dest.events.emit(Event{Kind: EventNoMatch, Host: c.host, Detail: detail})
}
