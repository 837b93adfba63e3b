package engine

// Most calls find their way clear: their rules only count them, each budget is at least
// half full, and nothing else is going on. Such a call can meet no obstacle, so the
// walk of obstacles is left out. A new kind of obstacle must be ruled out here too.

// onlyCounts reports whether a budget of the rule has room for any call that leaves it half full.
func (r *Rule) onlyCounts() bool {
	return r.During.Zone == nil && r.Reserve == 0 && !r.Limit.CountsInFlight()
}

// takeIfClear charges a routed call that finds its way clear, and reports whether it has.
func (c *Call) takeIfClear(now Instant) bool {
	d, charges := c.dest, c.charges
	isFirstTry := c.ticket == 0 && c.attempts == 0 && c.rival == nil
	if !isFirstTry || !d.isQuiet(now) {
		return false
	}
	for i := range charges {
		ch := &charges[i]
		g := ch.rule.find(ch.id)
		mayHold := !ch.isAsConfigured(g) || c.isHeldByLesson(g, now)
		if mayHold || d.network.WorthTracing(&g.meter, now, ch.units) { // as it is once half is spent
			closeAll(charges[:i])
			return false
		}
		ch.gate = g
		g.users++
		if c.policy.Wildcard {
			g.serve(c.host)
		}
		if ch.id != 0 {
			c.sign(i)
		}
	}
	c.takeTicket(now)
	c.takeUntraced(now)
	return true
}

// isAsConfigured reports whether g, which may be nil, has the limit of the charge's rule, and will keep it.
func (ch *charge) isAsConfigured(g *gate) bool {
	r := ch.rule
	if g == nil || !r.plain {
		return false
	}
	return g.meter.Limit() == r.limit && len(r.overrides) == 0 && r.hostLimits == nil
}

// isQuiet reports whether nothing but its own budgets can hold a call.
func (d *Destination) isQuiet(now Instant) bool {
	noneWaits := d.queue.Idle() && d.returning == 0
	noPause := now >= d.operatorPausesEnd && len(d.watches) == 0
	return d.link == nil && noneWaits && noPause
}

func (c *Call) isHeldByLesson(g *gate, now Instant) bool {
	if g.learned == nil {
		return false
	}
	hard, soft := g.learned.HardBlock(now, &c.attempt), g.learned.SoftBlock(now, &c.attempt)
	return max(hard.Until, soft.Until) > now
}
