package link

import (
	"context"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/store"
)

// A peek asks the store about budgets without charging them.
type peek struct {
	draws    []store.Draw
	watching []*Budget // for each draw, where to note what is left

	done   chan struct{}
	result *store.Result
	err    error
}

func (p *peek) answered(r *store.Result, now instant) {
	for i, b := range p.watching {
		b.saw(p.draws[i].Limit, r.Left[i], now)
	}
	p.result = r
	close(p.done)
}

func (p *peek) failed(err error) {
	p.err = err
	close(p.done)
}

// Unwatch stops heartbeats from asking about budgets whose limits may have changed.
func (l *Link) Unwatch() { l.watched = nil }

// lookout returns a peek at the watched budgets, but for those known to be spent.
func (l *Link) lookout(now instant) *peek {
	p := &peek{done: make(chan struct{})}
	for _, b := range l.watched {
		if limit := b.meter.Limit(); now >= b.askAgainAt && limit.Shape() != 0 {
			p.draws = append(p.draws, store.Draw{Key: b.key, Limit: limit})
			p.watching = append(p.watching, b)
		}
	}
	return p
}

// Draws returns what a claim of the stakes would ask for, to [Link.Look] at.
func Draws(stakes []Stake, setUp time.Duration, now budget.Instant) []store.Draw {
	return appendDraws(nil, stakes, setUp, now)
}

// Look returns what the store would say to a claim. It takes the lock itself. Its
// error is the context's, [ErrDown], or one that wraps budget.ErrStoreSetup.
func (l *Link) Look(ctx context.Context, draws ...store.Draw) (*store.Result, error) {
	p := &peek{draws: draws, done: make(chan struct{})}
	if l.usedAt = l.owner.Lock(); l.down {
		p.failed(ErrDown)
	} else {
		l.peeks = append(l.peeks, p)
	}
	l.owner.Unlock()
	select {
	case <-p.done:
		return p.result, p.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
