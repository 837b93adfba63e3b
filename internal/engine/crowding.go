package engine

// countHost counts the call into or out of those that wait for its host.
func (c *Call) countHost(change int) {
	if d := c.dest; c.policy.hostsApart {
		if d.waitingByHost[c.host] += change; d.waitingByHost[c.host] == 0 {
			delete(d.waitingByHost, c.host)
		}
	}
}

// enforceMaxQueue refuses calls while too many wait, now that w has joined them.
// Hosts that share no budget are counted apart, so that none crowds out another.
func (w *waiter) enforceMaxQueue(now Instant) {
	c, d := w.call, w.call.dest
	for !d.regrouping() {
		waiting := d.queue.Len() + len(d.resting)
		if c.policy.hostsApart {
			waiting = d.waitingByHost[c.host]
		}
		if waiting <= d.policy.MaxQueue {
			return
		}
		surplus := d.surplus()
		if c.policy.hostsApart && surplus.call.host != c.host {
			if surplus = w; !w.waiting() {
				return
			}
		}
		surplus.drop(now)
	}
}
