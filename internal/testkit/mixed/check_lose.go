package mixed

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/throttle/throttle"
)

var wrongEnding = newCheck(loseNothing, "a wrong ending", func(j *judge) {
	for _, c := range j.calls {
		j.expect(c.endedRightly(), c, c.to, "that is not what became of it")
	}
})

// endedRightly reports whether the caller got the provider's last word, or was told why there was none.
func (c *call) endedRightly() bool {
	last := &attempt{}
	if len(c.attempts) > 0 {
		last = c.attempts[len(c.attempts)-1]
	}
	// Only a throttle or a redirect leaves something to do, which a refusal or a context can then stop.
	unfinished := last.throttled() || last.redirected() || last.answer == unavailable
	stoppable := len(c.attempts) == 0 || unfinished

	switch {
	case c.refusal != nil && (c.refusal.asResponse || c.status == 0):
		return stoppable
	case c.status != 0:
		return c.status == statuses[last.answer] && !last.abandoned
	case errors.Is(c.err, ErrBroken):
		return len(c.attempts) > 0 && statuses[last.answer] == 0
	case errors.Is(c.err, context.Canceled), errors.Is(c.err, context.DeadlineExceeded):
		return c.to >= c.contextEnd() && (stoppable || last.to >= c.contextEnd())
	}
	return false
}

var changedData = newCheck(loseNothing, "data changed on the way", func(j *judge) {
	for _, c := range j.calls {
		for _, a := range c.attempts {
			if a.method != http.MethodGet {
				j.expect(a.body == c.body && a.method == c.method, c, a.from, "the provider got %s %q, not %s %q", a.method, a.body, c.method, c.body)
			}
		}
		fromProvider := c.status != 0 && (c.refusal == nil || !c.refusal.asResponse)
		if fromProvider {
			said := slices.ContainsFunc(c.attempts, func(a *attempt) bool { return a.text() == c.text })
			j.expect(said, c, c.to, "the caller got %q", c.text)
		}
	}
})

var bodyNotClosed = newCheck(loseNothing, "a request's body left open", func(j *judge) {
	for _, c := range j.calls {
		j.expect(c.bodyCloses > 0, c, c.to, "nobody closed it")
	}
})

var wrongSent = newCheck(loseNothing, "a refusal wrong about what was sent", func(j *judge) {
	for _, c := range j.calls {
		switch {
		case c.refusal == nil || c.refusal.asResponse:
		case slices.ContainsFunc(c.attempts, (*attempt).arrived):
			j.expect(c.refusal.sent, c, c.to, "it says that nothing was sent")
		case len(c.attempts) == 0 && c.job == nil:
			j.expect(!c.refusal.sent, c, c.to, "it says that something was sent")
		}
	}
})

var wrongReceipt = newCheck(loseNothing, "a receipt wrong about what was sent", func(j *judge) {
	for _, c := range j.calls {
		least, most := c.count((*attempt).arrived), len(c.attempts)
		if c.to >= c.contextEnd() {
			most++ // the last may not have got as far as the provider
		}
		j.expect(least <= c.receipted && c.receipted <= most, c, c.to, "it says %d attempts", c.receipted)
	}
})

var noRetryTime = newCheck(loseNothing, "a refusal with no time to come back", func(j *judge) {
	for _, c := range j.calls {
		waitingHelps := c.refusedFor(throttle.ErrWaitTooLong) || c.refusedFor(throttle.ErrQueueFull)
		if waitingHelps && !j.unsafeToRepeat(c) {
			j.expect(!c.refusal.retryAt.Before(j.start.Add(c.from)), c, c.to, "its time is %v", c.refusal.retryAt)
		}
	}
})

var overdue = newCheck(loseNothing, "kept past its longest wait", func(j *judge) {
	var allowance time.Duration
	if j.shared {
		allowance = 2 * time.Second // each attempt waits for the store's answer, and for a pause to be stored
	}
	for _, c := range j.calls {
		waited := map[route]time.Duration{} // each hop may wait as long as a call
		for _, w := range c.waits() {
			w.from = j.turnCame(w)
			waited[w.route] += w.length()
			j.expect(waited[w.route] <= c.maxWait+allowance, c, w.to, "it has waited %v", waited[w.route])
		}
		end := c.contextEnd()
		if c.entrance.permits { // a Permit has no context to cut short its wait for the store
			end += allowance
		}
		j.expect(c.to <= end, c, c.to, "its context ended at %v", c.contextEnd())
	}
})
