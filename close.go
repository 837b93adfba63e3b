package throttle

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"weak"

	"github.com/throttle/throttle/internal/engine"
)

// Close refuses the calls that wait, and all later ones, with [ErrClosed]. It frees
// the Transport's slots in the Store, writes what the Store has yet to hear, stops
// every timer, and returns once OnEvent has had the last event. Calls in flight go
// on. The Store and Base stay open.
//
// A program with a Store or OnEvent should call it before it exits. The error says
// what could not be written or delivered in time. Close may be called again, and
// from inside OnEvent, where the remaining events follow once the hook returns.
func (t *Transport) Close() error {
	t.configure.Lock()
	t.closed = true
	destinations := slices.Collect(maps.Values(*t.hosts.Load()))
	for _, removed := range t.removed {
		if d := removed.Value(); d != nil {
			destinations = append(destinations, &destination{Destination: d})
		}
	}
	t.configure.Unlock()

	errs := make([]error, len(destinations))
	var closing sync.WaitGroup
	for i, d := range destinations {
		closing.Go(func() { errs[i] = exported(d.Close()) }) // each may wait for the store
	}
	closing.Wait()
	return errors.Join(append(errs, t.events.Flush())...)
}

// retire lets go of a destination that Reload has removed. Its calls in flight may
// hold slots, so Close must find it for as long as they keep it alive.
func (t *Transport) retire(d *destination) {
	d.Retire()
	t.removed = slices.DeleteFunc(t.removed, func(d removedDestination) bool { return d.Value() == nil })
	t.removed = append(t.removed, weak.Make(d.Destination))
}

type removedDestination = weak.Pointer[engine.Destination]

// dropped returns a function that reports whether t has been garbage collected.
func (t *Transport) dropped() func() bool {
	ref := weak.Make(t)
	return func() bool { return ref.Value() == nil }
}
