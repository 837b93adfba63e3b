package link

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/store"
)

// A batch stays small enough not to hold the store up.
const maxClaims, maxUpdates = 256, 512

// lateReplyGrace is how long an exchange goes on after it has been given up on. A
// store's client may try several times before it says that the set-up is wrong.
const lateReplyGrace = 4 * time.Second

// oversleep is how late a timer must be to show that the process was not running.
const oversleep = 100 * time.Millisecond

// clientStack is a frame that makes the runtime give a goroutine 16 KiB.
const clientStack = 10 << 10

// An exchange is one batch on its way.
type exchange struct {
	batch   store.Batch // has the claims, then the peeks
	updates []update
	claims  []claim
	peeks   []*Peek
	sentAt  instant
	timeout time.Duration
	resent  bool
	ctx     context.Context
	cancel  context.CancelFunc
}

// begin returns the next exchange, or nil if it is not time for one.
func (l *Link) begin(now instant) *exchange {
	if l.current != nil {
		return nil
	}
	beat := now >= l.nextHeartbeat(now)
	if !beat && now < l.flushAt && len(l.claims)+len(l.peeks) == 0 {
		return nil
	}
	l.serial++
	x := &exchange{sentAt: now, timeout: l.config.Timeout, batch: store.Batch{Scope: l.scope, Replica: l.replica, Serial: l.serial}}
	if !l.down && now-l.answeredAt > heartbeatLife {
		x.timeout += l.connectTimeout
	}
	x.ctx, x.cancel = context.WithTimeout(context.Background(), x.timeout+lateReplyGrace)
	if beat {
		x.batch.Keep = 2 * max(l.owner.LongestPeriod(), time.Hour)
		if now-l.countedAt >= x.batch.Keep { // the epoch may have expired, with nothing lost
			l.epoch = 0
		}
		l.countedAt = now
		l.dropEndedPauses(now)
	}
	if now-l.numberedAt > rulesRefresh {
		x.batch.Rules = l.unnamed
	}
	x.batch.Epoch = l.epoch
	l.current = x
	// After an outage, no claim is judged before the store has heard what it missed.
	if !l.behind {
		l.load(x, beat)
	}
	return x
}

// load moves what has gathered into x.
func (l *Link) load(x *exchange, beat bool) {
	if beat && len(l.claims) == 0 && len(l.watched) > 0 {
		l.peekAtWatched(x.sentAt)
	}
	x.updates, l.updates = takeUpTo(l.updates, maxUpdates)
	if len(l.updates) == 0 {
		l.flushAt = never
	}
	x.peeks = l.takePeeks(len(x.updates))
	x.updates = l.appendHoldings(x.updates, beat, x.sentAt)
	x.claims = slices.DeleteFunc(l.takeClaims(), func(c claim) bool { return c.claimant == nil })

	b := &x.batch
	b.Updates = make([]store.Update, len(x.updates))
	b.Claims = make([]store.Claim, 0, len(x.claims)+len(x.peeks))
	for i := range x.updates {
		b.Updates[i] = x.updates[i].hashed()
	}
	for i := range x.claims {
		c := &x.claims[i]
		for j := range c.stakes {
			c.Draws[j].Key = c.stakes[j].Key.Hash()
		}
		b.Claims = append(b.Claims, c.Claim)
	}
	for _, p := range x.peeks {
		b.Claims = append(b.Claims, p.claim())
	}
}

// takeClaims returns the claims for the next batch.
func (l *Link) takeClaims() []claim {
	taken := l.claims
	if len(taken) > maxClaims {
		taken, l.claims = takeUpTo(taken, maxClaims)
		return taken
	}
	l.claims, l.spareClaims = l.spareClaims, nil
	return taken
}

// takeUpTo splits off the first n of all.
func takeUpTo[T any](all []T, n int) (first, rest []T) {
	n = min(n, len(all))
	return all[:n:n], all[n:]
}

// run makes exchanges for as long as there is something to say. It has a goroutine of
// its own, since a store's client may ignore its context, and a call that waits for the
// answer must still be able to give up.
func (l *Link) run(x *exchange) {
	growStack()
	for x != nil {
		answer, err := l.ask(x)
		now := l.owner.Lock()
		if err == nil && l.current == x && l.commandsDue(&answer, now) {
			now, err = l.syncCommands(x, &answer, now)
		}
		l.diagnose(err)
		switch {
		case l.current != x: // it was given up on
			l.stuck = slices.DeleteFunc(l.stuck, func(other *exchange) bool { return other == x })
		case err != nil:
			l.giveUp(x, err, now)
		default:
			l.answered(x, &answer, now)
		}
		l.owner.RunQueue() // so that the calls which this answer lets through are in the next batch
		x = l.begin(now)
		l.owner.Unlock()
	}
}

// growStack gives a new goroutine the stack that a store's client needs. The runtime
// would double it several times, deep in the client, and copy every frame each time.
//
//go:noinline
func growStack() {
	var frame [clientStack]byte
	runtime.KeepAlive(&frame)
}

// ask sends the batch, and checks that the answer fits it.
func (l *Link) ask(x *exchange) (store.Answer, error) {
	defer x.cancel()
	a, err := l.config.Store.Exchange(x.ctx, &x.batch)
	if err == nil && !fits(&a, &x.batch) {
		err = fmt.Errorf("%w: its answer does not fit the batch", budget.ErrStoreSetup)
	}
	return a, err
}

func fits(a *store.Answer, b *store.Batch) bool {
	if !a.Applied(b) {
		return a.Numbers == nil || len(a.Numbers) == len(b.Rules)
	}
	return slices.EqualFunc(a.Results, b.Claims, func(r store.Result, c store.Claim) bool {
		namesADraw := r.Draw >= 0 && r.Draw < len(c.Draws)
		return len(r.Left) == len(c.Draws) && (r.Outcome == store.Granted || namesADraw)
	})
}

// answered ends an exchange. What the store did not apply goes into the next one.
func (l *Link) answered(x *exchange, a *store.Answer, now instant) {
	l.current = nil
	l.epoch, l.answeredAt = a.Epoch, now
	l.counted(a, now)
	if a.Lost(&x.batch) {
		l.withdrawClaims(x, nil, now)
		l.updates = slices.DeleteFunc(append(x.updates, l.updates...), func(u update) bool { return !u.lifts() })
		l.numberedAt = 0
		l.recovered(true, now)
		l.putBackPeeks(x)
		return
	}
	l.numbered(x, a, now)
	if wasBehind := l.behind; wasBehind || !a.Applied(&x.batch) {
		l.updates, l.claims = append(x.updates, l.updates...), append(x.claims, l.claims...)
		l.flushSoon(now)
		if wasBehind {
			l.recovered(false, now)
		}
		l.putBackPeeks(x)
		return
	}
	l.recheckPauses(a)
	for i := range x.claims {
		if c, r := &x.claims[i], &a.Results[i]; c.claimant != nil {
			l.decided(c, r, a.Stamp, x.sentAt, now)
		} else if r.Outcome == store.Granted {
			l.giveBack(c, a.Stamp, now)
		}
	}
	for i, p := range x.peeks {
		p.answered(&a.Results[len(x.claims)+i], now)
	}
	clear(x.claims)
	l.spareClaims = x.claims[:0]
}

// giveUp ends an exchange that has no answer. If this process has been frozen meanwhile
// that says nothing of the store, where the others may have spent its share. The batch
// is then sent once more.
func (l *Link) giveUp(x *exchange, err error, now instant) {
	if x.resent || now < x.sentAt+x.timeout+oversleep {
		l.failed(x, err, now)
		return
	}
	again := *x
	again.resent = true
	again.timeout = now - x.sentAt + l.config.Timeout
	again.ctx, again.cancel = context.WithTimeout(context.Background(), l.config.Timeout+lateReplyGrace)
	l.current = &again
	go l.run(&again)
}

// failed ends an exchange that has no answer, and may or may not have been applied.
func (l *Link) failed(x *exchange, err error, now instant) {
	l.current, l.flushAt = nil, never
	l.lifts = -1 // so that pauses are asked about again
	updates := append(x.updates, l.updates...)
	l.updates = nil
	for _, u := range updates {
		l.putOff(u)
	}
	if errors.Is(err, budget.ErrStoreSetup) {
		l.withdrawClaims(x, err, now)
	} else {
		l.wentDown(err, now)
		l.withdrawClaims(x, nil, now)
		l.owner.ReviewWaiters(now)
		err = l.downErr
	}
	for _, p := range append(x.peeks, l.peeks...) {
		p.failed(err)
	}
	l.peeks = nil
}

// withdrawClaims takes back the claims in x, which has ended, and those behind them.
// The calls are refused with err, or if that is nil go back to their places.
func (l *Link) withdrawClaims(x *exchange, err error, now instant) {
	l.claims = append(x.claims, l.claims...)
	l.withdraw(func(*claim) bool { return true }, Setback{Err: err}, now)
	l.claims = nil
}
