package link

import (
	"context"
	"errors"
	"fmt"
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

// An exchange is one batch on its way.
type exchange struct {
	batch  store.Batch // has the claims, then the peeks
	claims []claim
	peeks  []*peek
	sentAt instant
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
	x := &exchange{sentAt: now, batch: store.Batch{Scope: l.scope, Replica: l.replica, Serial: l.serial}}
	if beat {
		x.batch.Keep = 2 * max(l.owner.LongestPeriod(), time.Hour)
		if now-l.countedAt >= x.batch.Keep { // the epoch may have expired, with nothing lost
			l.epoch = 0
		}
		l.countedAt = now
	}
	if x.batch.Epoch, l.current = l.epoch, x; !l.down {
		l.load(x, beat)
	}
	return x
}

// load moves what has gathered into x.
func (l *Link) load(x *exchange, beat bool) {
	b := &x.batch
	if b.Updates, l.updates = takeUpTo(l.updates, maxUpdates); len(l.updates) == 0 {
		l.flushAt = never
	}
	b.Updates = l.appendHoldings(b.Updates, beat, x.sentAt)
	if beat && len(l.claims) == 0 && len(l.watched) > 0 {
		l.peeks = append(l.peeks, l.lookout(x.sentAt))
	}
	x.claims, l.claims = takeUpTo(l.claims, maxClaims)
	x.claims = slices.DeleteFunc(x.claims, func(c claim) bool { return c.claimant == nil })
	x.peeks, l.peeks = takeUpTo(l.peeks, maxClaims)
	b.Claims = make([]store.Claim, 0, len(x.claims)+len(x.peeks))
	for _, c := range x.claims {
		b.Claims = append(b.Claims, c.Claim)
	}
	for _, p := range x.peeks {
		b.Claims = append(b.Claims, store.Claim{Draws: p.draws, Peek: true})
	}
}

// takeUpTo splits off the first n of all.
func takeUpTo[T any](all []T, n int) (first, rest []T) {
	n = min(n, len(all))
	return all[:n:n], all[n:]
}

// run makes exchanges for as long as there is something to say.
func (l *Link) run(x *exchange) {
	for x != nil {
		answer, err := l.ask(x)
		now := l.owner.Lock()
		switch l.diagnose(err); {
		case l.current != x: // it was given up on
			l.stuck--
		case err != nil:
			l.failed(x, err, now)
		default:
			l.answered(x, &answer, now)
		}
		l.owner.RunQueue() // so that the calls which this answer lets through are in the next batch
		x = l.begin(now)
		l.owner.Unlock()
	}
}

// ask sends the batch, and checks that the answer fits it.
func (l *Link) ask(x *exchange) (store.Answer, error) {
	ctx, cancel := context.WithTimeout(context.Background(), l.config.Timeout+lateReplyGrace)
	defer cancel()
	answer, err := l.config.Store.Exchange(ctx, &x.batch)
	fits := func(r store.Result, c store.Claim) bool {
		return len(r.Left) == len(c.Draws) && (r.Outcome == store.Granted || r.Draw >= 0 && r.Draw < len(c.Draws))
	}
	if err == nil && !answer.Lost(&x.batch) && !slices.EqualFunc(answer.Results, x.batch.Claims, fits) {
		err = fmt.Errorf("%w: its results do not fit the claims", budget.ErrStoreSetup)
	}
	return answer, err
}

func (l *Link) answered(x *exchange, a *store.Answer, now instant) {
	l.current, l.epoch = nil, a.Epoch
	l.counted(a, now)
	if a.Lost(&x.batch) {
		l.withdrawClaims(x, nil, now)
		l.peeks, l.updates = append(x.peeks, l.peeks...), nil
		l.recovered(true, now)
		return
	}
	if l.behind {
		l.recovered(false, now)
	}
	for i := range x.claims {
		if c, r := &x.claims[i], &a.Results[i]; c.claimant != nil {
			l.decided(c, r, a.Stamp, x.sentAt, now)
		} else if r.Outcome == store.Granted {
			l.giveBack(c.Draws, a.Stamp, now)
		}
	}
	for i, p := range x.peeks {
		p.answered(&a.Results[len(x.claims)+i], now)
	}
}

// failed ends an exchange that has no answer, and may or may not have been applied.
func (l *Link) failed(x *exchange, err error, now instant) {
	l.current, l.flushAt = nil, never
	l.updates = overrunsIn(append(x.batch.Updates, l.updates...))
	forPeeks := ErrDown
	if errors.Is(err, budget.ErrStoreSetup) {
		forPeeks = err
		l.withdrawClaims(x, err, now)
	} else {
		l.wentDown(err, now)
		l.withdrawClaims(x, nil, now)
	}
	for _, p := range append(x.peeks, l.peeks...) {
		p.failed(forPeeks)
	}
	l.peeks = nil
}

// withdrawClaims takes back the claims in x and those behind them. The calls are
// refused with err, or if that is nil go back to their places.
func (l *Link) withdrawClaims(x *exchange, err error, now instant) {
	claims := append(x.claims, l.claims...)
	l.claims = nil
	for _, c := range claims {
		if c.claimant != nil {
			c.unclaim()
			c.claimant.Withdrawn(Setback{Err: err}, now)
		}
	}
}
