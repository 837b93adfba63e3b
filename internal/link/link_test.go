package link_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/link"
	"github.com/throttle/throttle/internal/link/control"
	"github.com/throttle/throttle/store"
)

// These tests put a Link between a scripted store and an owner that has no queue.

const (
	roundTrip = 10 * time.Millisecond
	timeout   = 200 * time.Millisecond
	size      = 100 // of the one budget, for a minute
	replicas  = 4
)

// A script is how the store answers.
type script struct {
	result store.Result // for every claim
	err    error
	hangs  bool
	epoch  store.Stamp
}

// A rig is the store and the owner of a Link.
type rig struct {
	*testing.T
	link   *link.Link
	key    link.Key
	meter  budget.Meter
	budget *link.Budget

	mu         sync.Mutex // the owner's lock, which guards the rest too
	script     script
	claims     []int // how many each batch had, if any
	updates    []store.Update
	downs, ups int
}

func withLink(t *testing.T, config link.Config, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, key: link.Key{Rule: new(link.Rule)}}
		r.key.Rule.SetName("calls", "")
		r.meter.SetLimit(clock(), new(budget.SlidingWindow(size, time.Minute)))
		r.budget = link.NewBudget(r.key, &r.meter)
		config.Store, config.Timeout = r, timeout
		config.Replicas = replicas
		r.link = link.New(config, 1, r)
		defer func() {
			r.do(r.link.Close)
			time.Sleep(time.Minute) // for exchanges that hang
		}()
		test(r)
	})
}

func clock() budget.Instant { return budget.Instant(time.Now().UnixNano()) }

func (r *rig) Exchange(ctx context.Context, b *store.Batch) (store.Answer, error) {
	r.mu.Lock()
	s := r.script
	a := store.Answer{Stamp: store.Stamp(time.Now().UnixMicro()), Epoch: 1 + s.epoch, Replicas: replicas}
	if s.err == nil && !s.hangs && !a.Lost(b) {
		r.updates = append(r.updates, b.Updates...)
	}
	claims := 0
	for _, c := range b.Claims {
		s.result.Left = make([]int64, len(c.Draws))
		for i := range c.Draws {
			s.result.Left[i] = size
		}
		a.Results = append(a.Results, s.result)
		if !c.Peek {
			claims++
		}
	}
	if claims > 0 {
		r.claims = append(r.claims, claims)
	}
	r.mu.Unlock()

	if s.hangs {
		<-ctx.Done()
		return store.Answer{}, ctx.Err()
	}
	time.Sleep(roundTrip)
	a.Notes = make([][]byte, len(b.Notes))
	return a, s.err
}

func (r *rig) Lock() budget.Instant {
	r.mu.Lock()
	return clock()
}

func (r *rig) Unlock() {
	r.link.Watch(clock())
	r.link.Advance(clock())
	r.mu.Unlock()
}

func (r *rig) StoreDown(error)                      { r.downs++ }
func (r *rig) StoreUp()                             { r.ups++ }
func (r *rig) Replay(lost bool, now budget.Instant) { r.link.Replay(r.budget, lost, now) }

func (*rig) RunQueue()                                                 {}
func (*rig) Waiting() bool                                             { return false }
func (*rig) LongestPeriod() time.Duration                              { return time.Minute }
func (*rig) ReviewWaiters(budget.Instant)                              {}
func (*rig) HostOf(link.Key) string                                    { return "" }
func (*rig) AskAgain(link.Key, budget.Instant)                         {}
func (*rig) PauseLifted(link.Key, budget.Instant)                      {}
func (*rig) Commanded(control.News, []control.Command, budget.Instant) {}
func (*rig) Renumber([]int64)                                          {}

// do runs f under the owner's lock.
func (r *rig) do(f func(now budget.Instant)) {
	now := r.Lock()
	defer r.Unlock()
	f(now)
}

func (r *rig) set(s script) { r.do(func(budget.Instant) { r.script = s }) }

func (r *rig) stake() link.Stake { return link.Stake{Key: r.key, Budget: r.budget, Units: 1} }

// A call hears what becomes of its claim.
type call struct {
	began budget.Instant
	heard chan news
}

type news struct {
	granted bool
	why     link.Setback
	after   time.Duration
}

func (c *call) Granted(now budget.Instant) { c.heard <- news{granted: true, after: now - c.began} }

func (c *call) Withdrawn(why link.Setback, now budget.Instant) {
	c.heard <- news{why: why, after: now - c.began}
}

// claim claims one unit for a call that can wait so long.
func (r *rig) claim(patience time.Duration) *call {
	c := &call{began: clock(), heard: make(chan news, 2)}
	r.do(func(now budget.Instant) {
		r.link.Use(now)
		r.link.Claim(c, []link.Stake{r.stake()}, 0, now+patience, now)
	})
	return c
}

// charged returns the units that updates have added to the store's account.
func (r *rig) charged() (units int64) {
	r.do(func(budget.Instant) {
		for _, u := range r.updates {
			if u.Op == store.Move {
				units += u.Used - u.Units
			}
		}
	})
	return units
}

func TestClaimsThatGatherShareOneExchange(t *testing.T) {
	withLink(t, link.Config{}, func(r *rig) {
		calls := []*call{r.claim(time.Hour), r.claim(time.Hour), r.claim(time.Hour)}
		for i, trips := range []time.Duration{1, 2, 2} {
			if got := <-calls[i].heard; !got.granted || got.after != trips*roundTrip {
				r.Errorf("call %d heard %+v, want a grant after %d round trips", i, got, trips)
			}
		}
		r.do(func(budget.Instant) {
			if got := fmt.Sprint(r.claims); got != "[1 2]" {
				r.Errorf("the batches had %s claims, want [1 2]", got)
			}
		})
	})
}

func TestDenialAndPauseHoldLaterCallsWithoutAsking(t *testing.T) {
	for _, outcome := range []store.Outcome{store.Denied, store.Paused} {
		withLink(t, link.Config{}, func(r *rig) {
			r.set(script{result: store.Result{Outcome: outcome, Wait: time.Minute}})
			got := <-r.claim(time.Hour).heard
			until := clock() + time.Minute
			if want := (link.Setback{Until: until, Paused: outcome == store.Paused}); got.granted || got.why != want {
				r.Errorf("outcome %d: heard %+v, want %+v", outcome, got, want)
			}
			r.do(func(now budget.Instant) {
				stake := r.stake()
				if at := r.link.Earliest(&stake, now); at != until {
					r.Errorf("outcome %d: the next call is held for %v, want a minute", outcome, at-now)
				}
			})
		})
	}
}

func TestGrantOfACancelledClaimIsGivenBack(t *testing.T) {
	withLink(t, link.Config{}, func(r *rig) {
		c := r.claim(time.Hour)
		r.do(func(budget.Instant) { r.link.Cancel(c) })
		time.Sleep(link.Heartbeat + timeout)
		if charged := r.charged(); charged != -1 || len(c.heard) > 0 {
			r.Errorf("%d units were charged and the call heard %d times, want -1 and never", charged, len(c.heard))
		}
	})
}

func TestClaimEndsAtItsDeadline(t *testing.T) {
	withLink(t, link.Config{}, func(r *rig) {
		r.set(script{hangs: true})
		if got := <-r.claim(timeout / 2).heard; !got.why.Late || got.after != timeout/2 {
			r.Errorf("heard %+v, want to be late after %v", got, timeout/2)
		}
	})
}

var errUnreachable = errors.New("unreachable")

func TestOutageIsToldOnceAndEndsWithAHeartbeat(t *testing.T) {
	for noticedAfter, fault := range map[time.Duration]script{roundTrip: {err: errUnreachable}, timeout: {hangs: true}} {
		withLink(t, link.Config{Refuse: true}, func(r *rig) {
			r.set(fault)
			if got := <-r.claim(time.Hour).heard; got != (news{after: noticedAfter}) {
				r.Errorf("heard %+v, want to try again after %v", got, noticedAfter)
			}
			time.Sleep(3 * link.Heartbeat)
			r.do(func(budget.Instant) {
				if !r.link.Refusing() || !errors.Is(r.link.Err(), link.ErrDown) {
					r.Errorf("refusing: %t, with error %v", r.link.Refusing(), r.link.Err())
				}
			})
			r.set(script{})
			time.Sleep(2 * link.Heartbeat)
			r.do(func(budget.Instant) {
				if r.link.Down() || r.downs != 1 || r.ups != 1 {
					r.Errorf("down: %t, after %d outages and %d recoveries", r.link.Down(), r.downs, r.ups)
				}
			})
		})
	}
}

func TestSetUpErrorReachesTheCallAndIsNoOutage(t *testing.T) {
	withLink(t, link.Config{}, func(r *rig) {
		r.set(script{err: budget.ErrStoreSetup})
		got := <-r.claim(time.Hour).heard
		r.do(func(budget.Instant) {
			if !errors.Is(got.why.Err, budget.ErrStoreSetup) || r.link.Down() {
				r.Errorf("heard %+v, and down is %t", got, r.link.Down())
			}
		})
	})
}

func TestReplicaKeepsToItsShareAndReportsItLater(t *testing.T) {
	withLink(t, link.Config{}, func(r *rig) {
		<-r.claim(time.Hour).heard
		r.set(script{err: errUnreachable})
		<-r.claim(time.Hour).heard
		var sent int64
		r.do(func(now budget.Instant) {
			for range size {
				stakes := []link.Stake{r.stake()}
				if r.link.ReadyAt(&stakes[0], true, now) > now {
					break
				}
				r.link.Bypass(stakes, now)
				r.link.Settle(&stakes[0], now, 1, now)
				sent++
			}
		})
		if sent == 0 || sent > size/replicas {
			r.Errorf("%d calls went, want some and at most %d", sent, size/replicas)
		}
		r.set(script{})
		time.Sleep(2 * link.Heartbeat)
		if charged := r.charged(); charged != sent {
			r.Errorf("the store was told of %d calls, want %d", charged, sent)
		}
	})
}

func TestStoreThatLostItsStateIsToldAllThatWasSpent(t *testing.T) {
	withLink(t, link.Config{}, func(r *rig) {
		<-r.claim(time.Hour).heard
		r.do(func(now budget.Instant) { r.meter.Charge(now, 7) })
		r.set(script{epoch: 1})
		time.Sleep(2 * link.Heartbeat)
		if charged := r.charged(); charged != 7 {
			r.Errorf("the store was told of %d units, want 7", charged)
		}
	})
}
