package calendar

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/wire"
	"github.com/throttle/throttle/store"
)

const (
	maxBatch = 256
	// maxRounds bounds the tries at one batch. Each round is won by some replica.
	maxRounds = 200
	// clearedKey is the note that says when the pages were last cleared.
	clearedKey = 0
	// lineExchanges is for how many exchanges' timeouts work on a line may take. It waits
	// for the batch before it, reads its budgets, and may lose rounds to other replicas.
	lineExchanges = 8
)

var errContended = errors.New("other replicas kept changing the calendars")

// Shared keeps a destination's calendars and lines in a store, as notes. It reads them,
// does all the work that has gathered, and writes them back unless they have changed.
// It is safe for concurrent use.
type Shared struct {
	store   store.Store
	scope   uint64
	timeout time.Duration

	mu      sync.Mutex
	pending []*task
	running bool

	// The rest belongs to the goroutine that is running.
	writer uint64
	seen   map[uint64][]byte // the notes of the last batch, which the next probably needs
}

// A task is some work on the pages. It may be done several times, of which the last counts.
type task struct {
	do       func(*pages)
	exact    bool // it needs readings that are no older than the pages
	giveUpAt time.Time
	err      error
	done     chan struct{}
}

// NewShared returns the pages of the destination whose hash is scope.
func NewShared(s store.Store, scope uint64, timeout time.Duration) *Shared {
	return &Shared{store: s, scope: scope, timeout: timeout, writer: rand.Uint64()}
}

// Book returns r's time, or an error if the store gives none within the timeout.
// It takes r over.
func (s *Shared) Book(ctx context.Context, r *Request) (budget.Instant, error) {
	var at instant
	t := &task{do: func(p *pages) { at = book(r, p) }}
	if err := s.add(t, s.timeout).wait(ctx); err != nil {
		return 0, err
	}
	return at, nil
}

// Ask returns the answer to j, or an error if the store gives none in time. It takes j over.
func (s *Shared) Ask(ctx context.Context, j *Job) (Answer, error) {
	var a Answer
	t := &task{do: func(p *pages) { a = j.answer(p) }}
	t.exact = j.Kind != 0 || slices.ContainsFunc(j.Claims, func(c Claim) bool { return c.Total > c.Units || c.Later })
	if err := s.add(t, lineExchanges*s.timeout).wait(ctx); err != nil {
		return Answer{}, err
	}
	return a, nil
}

// Tell applies news in the background. A line outgrows news that is lost.
func (s *Shared) Tell(n News) { s.add(&task{do: n.apply}, lineExchanges*s.timeout) }

func (s *Shared) add(t *task, timeout time.Duration) *task {
	t.giveUpAt = time.Now().Add(timeout)
	t.done = make(chan struct{})
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.pending) > 0 && time.Now().After(s.pending[0].giveUpAt) { // they gather while a store's client hangs
		s.pending = s.pending[1:]
	}
	s.pending = append(s.pending, t)
	if !s.running {
		s.running = true
		go s.run()
	}
	return t
}

func (t *task) wait(ctx context.Context) error {
	ctx, cancel := context.WithDeadline(ctx, t.giveUpAt)
	defer cancel()
	select {
	case <-t.done:
		return t.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Shared) run() {
	for batch := s.take(); len(batch) > 0; batch = s.take() {
		err := s.doAll(batch)
		for _, t := range batch {
			t.err = err
			close(t.done)
		}
	}
}

func (s *Shared) take() []*task {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := min(len(s.pending), maxBatch)
	batch := s.pending[:n:n]
	s.pending = s.pending[n:]
	s.running = n > 0
	return batch
}

func (s *Shared) doAll(batch []*task) error {
	ctx, cancel := context.WithDeadline(context.Background(), batch[len(batch)-1].giveUpAt)
	defer cancel()
	exact := slices.ContainsFunc(batch, func(t *task) bool { return t.exact })
	readings := map[uint64]*Reading{}
	for range maxRounds {
		if exact {
			clear(readings)
		}
		notes := s.draft(ctx, batch, readings)
		if err := ctx.Err(); err != nil {
			return err
		}
		held, err := s.swap(ctx, notes)
		if err != nil {
			return err
		}
		written := true
		s.seen = make(map[uint64][]byte, len(notes))
		for i, note := range notes {
			s.seen[note.Key] = held[i]
			written = written && bytes.Equal(held[i], valueAfter(note))
		}
		if written {
			return nil
		}
	}
	return errContended
}

func valueAfter(note store.Note) []byte {
	if note.New != nil {
		return note.New
	}
	return note.Old
}

// draft does the batch on the notes as last seen, and returns those that it used.
func (s *Shared) draft(ctx context.Context, batch []*task, readings map[uint64]*Reading) []store.Note {
	p := pages{shared: true, byKey: map[uint64]page{}, saved: s.seen, readings: readings}
	p.clearedAt = instant(wire.NewNumberReader(s.seen[clearedKey]).Next())
	for _, t := range batch {
		if ctx.Err() == nil { // or each reading would wait for the store in turn
			t.do(&p)
		}
	}
	s.writer++
	now := instant(time.Now().UnixNano())
	notes := []store.Note{{Key: clearedKey, Old: s.seen[clearedKey]}}
	for key, used := range p.byKey {
		note, stamp := store.Note{Key: key, Old: s.seen[key]}, used.stamped()
		if stamp.KeptTill > now && !bytes.Equal(used.encode(), note.Old) {
			stamp.Writer = s.writer
			note.New = used.encode()
			note.Keep = min(max(stamp.KeptTill-now, time.Second), longestKeep)
		}
		notes = append(notes, note)
	}
	return notes
}

func (s *Shared) swap(ctx context.Context, notes []store.Note) ([][]byte, error) {
	answer, err := s.store.Exchange(ctx, &store.Batch{Scope: s.scope, Notes: notes})
	if err == nil && len(answer.Notes) != len(notes) {
		err = fmt.Errorf("%w: it does not keep notes", budget.ErrStoreSetup)
	}
	return answer.Notes, err
}

// Clear voids every booking and every place so far, for all the replicas.
func (s *Shared) Clear(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	note := store.Note{Key: clearedKey, New: wire.AppendNumbers(nil, time.Now().UnixNano()), Keep: longestKeep}
	for range maxRounds {
		held, err := s.swap(ctx, []store.Note{note})
		if err != nil || bytes.Equal(held[0], note.New) {
			return err
		}
		note.Old = held[0]
	}
	return errContended
}
