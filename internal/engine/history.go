package engine

import "time"

const (
	// HistoryStep is the time that one step of the history covers.
	HistoryStep = 5 * time.Second
	historyLen  = 60
)

// An Interval counts what happened in some time.
type Interval struct{ Sent, Throttled, Refused, Failed int64 }

// A history has the totals at the start of each of the last steps. Totals change
// only under the lock, so whoever takes it first in a step notes them, with no timer.
type history struct {
	totals [historyLen]Interval // by step number, modulo their count
	next   Instant              // when the current step ends

	failed      int64 // attempts that got a server error, or no answer
	lastRefusal *Refusal
}

func (h *history) soFar(total *Counts) Interval {
	return Interval{Sent: total.Sent, Throttled: total.Throttled, Refused: total.Refused, Failed: h.failed}
}

func (h *history) advance(now Instant, total *Counts) {
	current := now / HistoryStep
	for step := max(h.next/HistoryStep, current-historyLen+1); step <= current; step++ {
		h.totals[step%historyLen] = h.soFar(total)
	}
	h.next = (current + 1) * HistoryStep
}

// steps returns what happened in each, oldest first. The last is still under way.
func (h *history) steps(total *Counts) []Interval {
	steps := make([]Interval, historyLen)
	oldest := int(h.next / HistoryStep)
	for i := range steps {
		start, end := h.totals[(oldest+i)%historyLen], h.soFar(total)
		if i+1 < historyLen {
			end = h.totals[(oldest+i+1)%historyLen]
		}
		steps[i] = Interval{
			Sent:      max(0, end.Sent-start.Sent), // a call that a store turns down is taken off the count
			Throttled: end.Throttled - start.Throttled,
			Refused:   end.Refused - start.Refused,
			Failed:    end.Failed - start.Failed,
		}
	}
	return steps
}
