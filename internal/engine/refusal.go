package engine

import (
	"errors"
	"time"

	"github.com/throttle/throttle/internal/link"
)

// The reasons for a refusal, which package throttle explains.
var (
	ErrQueueFull    = errors.New("the queue is full")
	ErrWaitTooLong  = errors.New("the wait is too long")
	ErrCostTooHigh  = errors.New("the cost is above the limit")
	ErrCapReached   = errors.New("the cap is reached")
	ErrNegativeCost = errors.New("the cost is negative")
	ErrNotInPlan    = errors.New("the plan does not allow this call")
	ErrUnknownPlan  = errors.New("unknown plan")
	ErrStoreDown    = link.ErrDown
	ErrClosed       = errors.New("the Transport is closed")
	ErrThrottled    = errors.New("the provider throttled the call")
)

// ErrRerouted says that the policy has changed: the call must be routed again,
// and keeps its place.
var ErrRerouted = errors.New("rerouted")

// Refusal is why an attempt was not sent. Nothing changes it once it is made.
type Refusal struct {
	Reason     error
	Host, Rule string
	RetryAt    time.Time // zero if waiting will not help
	Sent       bool      // an earlier attempt was
	ByDeadline bool      // the context's deadline was the bound

	ofRival bool // the call may yet go another way
}

func (r *Refusal) Error() string { return r.Reason.Error() }

// refusal returns the refusal of a call that is not sent. r may be nil.
func (c *Call) refusal(reason error, r *Rule, retryAt Instant) *Refusal {
	if errors.Is(reason, ErrWaitTooLong) && c.dest.link != nil && c.dest.link.Down() {
		retryAt, reason = c.mentionOutage(r, reason, retryAt)
	}
	refusal := &Refusal{Reason: c.mentionPause(reason), Host: c.host, Sent: c.attempts > 0 || c.SentBefore}
	refusal.ofRival = c.rival != nil
	if r != nil {
		refusal.Rule = r.Name
	}
	if retryAt != 0 {
		refusal.RetryAt = c.AllowedFrom(c.dest.clock.timeOf(retryAt))
	}
	return refusal
}

// Refusal returns a refusal that routing has decided on. r may be nil.
func (c *Call) Refusal(reason error, r *Rule) *Refusal { return c.refusal(reason, r, 0) }

// Count adds a refusal to the statistics and the events, if routing made it or a rival got it.
func (c *Call) Count(refusal *Refusal) {
	refusal.ofRival = false
	c.dest.lock()
	defer c.dest.unlock()
	c.dest.countRefusal(refusal)
	if refusal.RetryAt.IsZero() {
		c.resumeAt = never
	}
}

// GaveUp returns the refusal for a throttled call that will not be sent again.
func (c *Call) GaveUp() *Refusal { return c.refusal(ErrThrottled, nil, c.resumeAt) }
