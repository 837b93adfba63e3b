package engine

import (
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Event is something that a destination did or noticed. The Err of a refusal is a [*Refusal].
type Event struct {
	Kind            EventKind
	Time            time.Time
	Host, Rule, Key string
	Wait            time.Duration
	Status          int
	Err             error
	Detail          string
	Observed        bool
}

// maxEvents bounds the events that wait for a slow hook. A quarter of the room
// is kept from the kinds that come once for each call.
const maxEvents = 16384

// hookPatience is how long Flush waits for one event. The hook may be waiting for
// the very goroutine that called Flush.
const hookPatience = 5 * time.Second

var errHookStuck = errors.New("throttle: OnEvent is not returning, so the last events have not been delivered")

// Events keeps the hook away from calls and locks. Its goroutine runs
// only while there are events.
type Events struct {
	parent *Events // if set, this only marks events, and passes them on

	hook      func(Event)
	delivered atomic.Int64

	mu       sync.Mutex
	pending  []Event
	dropped  int
	draining bool
	flushes  []chan struct{} // to close once the pending events have been delivered
}

// NewEvents returns a queue of events for hook.
func NewEvents(hook func(Event)) *Events { return &Events{hook: hook} }

// observed returns a way into q for the events of a dry run. q may be nil.
func (q *Events) observed() *Events {
	if q == nil {
		return nil
	}
	return &Events{parent: q}
}

// emit queues e. q may be nil.
func (q *Events) emit(e Event) {
	if q == nil {
		return
	}
	if q.parent != nil {
		e.Observed = true
		q = q.parent
	}
	e.Time = time.Now()
	room := maxEvents
	comesForEachCall := e.Kind == EventWait || e.Kind == EventRefusal || e.Kind == EventThrottle
	if comesForEachCall {
		room -= maxEvents / 4
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.pending) >= room {
		q.dropped++
		return
	}
	q.pending = append(q.pending, e)
	if !q.draining {
		q.draining = true
		go q.drain()
	}
}

func (q *Events) drain() {
	for {
		q.mu.Lock()
		batch := q.pending
		if q.dropped > 0 {
			batch = append(batch, Event{Kind: EventDropped, Time: time.Now(), Detail: fmt.Sprint(q.dropped, " events")})
		}
		flushes := q.flushes
		q.pending = nil
		q.flushes = nil
		q.dropped = 0
		q.draining = len(batch) > 0
		q.mu.Unlock()
		for _, e := range batch {
			q.deliver(e)
			q.delivered.Add(1)
		}
		for _, done := range flushes {
			close(done)
		}
		if len(batch) == 0 {
			return
		}
	}
}

// Flush returns once the events so far have been delivered, or the hook is stuck.
// Inside the hook it cannot wait, and returns at once. q may be nil.
func (q *Events) Flush() error {
	if q == nil || insideHook() {
		return nil
	}
	done := make(chan struct{})
	q.mu.Lock()
	if q.draining {
		q.flushes = append(q.flushes, done)
	} else {
		close(done)
	}
	q.mu.Unlock()
	for {
		before := q.delivered.Load()
		select {
		case <-done:
			return nil
		case <-time.After(hookPatience):
			if q.delivered.Load() == before {
				return errHookStuck
			}
		}
	}
}

// insideHook reports whether this goroutine is delivering an event.
func insideHook() bool {
	const deepestStack = 1024
	callers := make([]uintptr, deepestStack)
	depth := runtime.Callers(0, callers)
	frames := runtime.CallersFrames(callers[:depth])
	for {
		frame, more := frames.Next()
		if strings.HasSuffix(frame.Function, "engine.(*Events).deliver") {
			return true
		}
		if !more {
			return false
		}
	}
}

func (q *Events) deliver(e Event) {
	defer func() {
		if p := recover(); p != nil {
			slog.Error("throttle: the OnEvent hook panicked", "panic", p)
		}
	}()
	q.hook(e)
}

// emitAt raises an event about the gate of ch.
func (a *attempt) emitAt(ch *charge, e Event) {
	if a.dest.events == nil {
		return
	}
	e.Host, e.Rule = a.host, ch.rule.Name
	if ch.gate != nil {
		e.Key = Shown(ch.gate.label)
	}
	a.dest.events.emit(e)
}
