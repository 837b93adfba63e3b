package learn

import "time"

// Traffic counts the calls through a budget or lane, whether or not anything has
// been learned about it.
type Traffic struct {
	Flying   int32
	Accepted int32   // from Since
	Since    Instant // when traffic began, or the pace was last decided
	LastUsed Instant
	sent     uint32
	passed   uint32 // ever
}

// Sending is one call's part in some Traffic.
type Sending struct {
	number uint32
	role
	at Instant
}

// A role is what a call's answer can show.
type role struct {
	probe  bool
	late   bool // it has been refused twice or more
	sample bool // its fate is evidence about other calls
}

// Probe reports whether the call went to see if a pause is over.
func (s Sending) Probe() bool { return s.probe }

// Send counts a call that goes now. learned may be nil.
func (t *Traffic) Send(now Instant, learned *State, call Call, attempt int) Sending {
	// What was accepted before a lull says nothing about the rate after it.
	if now-t.LastUsed > time.Minute && (learned == nil || !learned.WasThrottled(now)) || t.Accepted > 1<<30 {
		t.Accepted, t.Since = 0, now
	}
	// A call that has been refused is no fair sample of the rest, unless a limit was to blame.
	sending := Sending{at: now, role: role{late: attempt > 2, sample: attempt == 1 || learned != nil && learned.findingLimit(now)}}
	if sending.sample {
		t.sent++
	}
	sending.number = t.sent
	t.LastUsed, t.Flying = now, t.Flying+1
	if learned != nil {
		sending.probe = learned.sent(now, call)
	}
	return sending
}

// Pass counts a call that was not refused.
func (t *Traffic) Pass() { t.Accepted, t.passed = t.Accepted+1, t.passed+1 }

// Passes returns a count that grows with each call that passes.
func (t *Traffic) Passes() uint32 { return t.passed }

// rateUntil returns the calls a second that were accepted before the latest, from Since until end.
func (t *Traffic) rateUntil(end Instant) float64 {
	return float64(t.Accepted-1) / max(end-t.Since, time.Millisecond).Seconds()
}

// after reports whether call a was sent after call b, although numbers wrap around.
func after(a, b uint32) bool { return int32(a-b) > 0 }
