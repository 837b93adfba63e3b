package engine

import (
	"net/http"

	"github.com/throttle/throttle/internal/learn/outage"
)

// This file is the engine's side of a provider's outage. A host has a Watch only
// while its calls have lately failed, so that no other pays for one.

// mostWatches bounds the failing hosts that are followed under a wildcard.
const mostWatches = 1024

// Fail ends an attempt that met a network fault. If it surely never left, it costs nothing.
func (c *Call) Fail(neverLeft bool) {
	if !c.held {
		return
	}
	now := c.dest.lock()
	c.failed(now)
	c.dest.unlock()
	c.abandon(!neverLeft)
}

// judgeHealth takes in an answer that was no throttle.
func (c *Call) judgeHealth(status int, now Instant) {
	if status >= http.StatusInternalServerError && status != http.StatusNotImplemented {
		c.failed(now)
		return
	}
	d, watch := c.dest, c.watch()
	if watch == nil {
		return
	}
	if watch.Worked(c.forWatch()) {
		c.emitAt(&c.charges[c.lane], Event{Kind: EventResume, Detail: afterFailures})
		d.endRests(never) // those that have a wait of their own step aside again
	}
	if watch.Idle(now) {
		delete(d.watches, c.host)
	}
}

const afterFailures = "after a run of 5xx answers or network faults"

func (c *Call) failed(now Instant) {
	if !c.policy.Learn {
		return
	}
	d, watch := c.dest, c.watch()
	if watch == nil || watch.Idle(now) {
		if len(d.watches) >= mostWatches {
			clear(d.watches)
		}
		watch = new(outage.Watch)
		d.watches[c.host] = watch
	}
	if watch.Failed(now, c.forWatch()) {
		c.emitAt(&c.charges[c.lane], Event{Kind: EventPause, Wait: watch.ReadyAt(now, c.forWatch()) - now, Detail: afterFailures})
	}
}

func (c *Call) forWatch() outage.Call {
	return outage.Call{Number: c.number, Endpoint: c.endpoint(), Retry: outage.RetryOf(c.ctx)}
}

// watch returns the call's host's, or nil.
func (c *Call) watch() *outage.Watch {
	if len(c.dest.watches) == 0 {
		return nil
	}
	return c.dest.watches[c.host]
}

// countProbe takes in an attempt that has been charged here, which in an outage is a probe.
func (c *Call) countProbe(now Instant) {
	if watch := c.watch(); watch != nil && watch.Down(now) {
		watch.Sent(now, c.endpoint())
	}
}

// takeNumber numbers an attempt that goes now. One that a store may yet turn back must
// have none, since a number that is never sent would break every row of failures.
func (c *Call) takeNumber() {
	count := &c.dest.sendings
	if c.policy.Wildcard {
		count = c.hostSendings()
	}
	*count++
	c.number = *count
}

// hostSendings returns the count of the call's own host, under a wildcard. It starts from
// the time, so that it does not go back when an idle host has been forgotten.
func (c *Call) hostSendings() *uint64 {
	i := len(c.charges) - 1
	for c.charges[i].rule != c.dest.whole {
		i--
	}
	host := c.charges[i].gate.see()
	if host.sendings == 0 {
		host.sendings = uint64(c.dest.now)
	}
	return &host.sendings
}

// outageEnds returns when an outage lets the call go, or now.
func (c *Call) outageEnds(now Instant) Instant {
	watch := c.watch()
	if watch == nil || !watch.Down(now) {
		return now
	}
	return watch.ReadyAt(now, c.forWatch())
}
