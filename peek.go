package throttle

import (
	"context"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/store"
)

// A peek asks the store about budgets without charging them.
type peek struct {
	draws    []store.Draw
	watching []*shared // for each draw, where to note what is left

	done   chan struct{}
	result *store.Result
	err    error
}

func (p *peek) answered(r *store.Result, now instant) {
	for i, s := range p.watching {
		s.saw(p.draws[i].Limit, r.Left[i], now)
	}
	p.result = r
	close(p.done)
}

func (p *peek) failed(err error) {
	p.err = err
	close(p.done)
}

type watchedBudget struct {
	table *table
	id    uint64
}

// lookout returns a peek at the watched budgets, under the limits now in force.
// It leaves out those that are known to be spent.
func (l *link) lookout(now instant) *peek {
	p := &peek{done: make(chan struct{})}
	for _, w := range l.watched {
		if g := w.table.find(w.id); g != nil && now >= g.share().askAgainAt {
			if limit := w.table.limitOf(w.id, g, now); limit.Shape() != 0 {
				p.draws = append(p.draws, store.Draw{Key: w.table.key(w.id), Limit: limit})
				p.watching = append(p.watching, g.share())
			}
		}
	}
	return p
}

// look returns what the store would say to a claim. Its error is the context's,
// or an [*Error] with ErrStoreDown or budget.ErrStoreSetup.
func (l *link) look(ctx context.Context, draws ...store.Draw) (*store.Result, error) {
	p := &peek{draws: draws, done: make(chan struct{})}
	if l.usedAt = l.dest.lock(); l.down {
		p.failed(ErrStoreDown)
	} else {
		l.peeks = append(l.peeks, p)
	}
	l.dest.unlock()
	select {
	case <-p.done:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if p.err != nil {
		return nil, &Error{Err: p.err, Host: l.dest.host}
	}
	return p.result, nil
}

// sharedUsage returns what all the replicas have spent of one budget.
func (l *link) sharedUsage(ctx context.Context, key uint64, limit budget.Limit) (Usage, error) {
	r, err := l.look(ctx, store.Draw{Key: key, Limit: &limit})
	if err != nil {
		return Usage{}, err
	}
	u := Usage{Limit: limit, Spent: limit.Size() - r.Left[0], Left: max(0, r.Left[0])}
	if u.Spent > 0 && limit.Period() > 0 {
		if r, err = l.look(ctx, store.Draw{Key: key, Limit: &limit, Units: u.Left + 1}); err != nil {
			return Usage{}, err
		}
		u.NextRefill = time.Now().Add(r.Wait)
	}
	return u, nil
}
