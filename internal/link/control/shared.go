package control

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/store"
)

// A store keeps the pauses in two notes: a list of them all, and a journal of the
// commands since the list was written. While the list is short, each command
// rewrites it. Once it is long, commands are added to the journal, and that is folded
// into the list when it is full or a second old.
const (
	listKey    = 1 // also of the budget whose pause announces a change
	journalKey = 2

	shortList      = 64  // entries
	longestJournal = 256 // commands
	foldAfter      = time.Second
)

const (
	// Longest is the longest pause. A store keeps the notes for longer than that.
	Longest = 366 * 24 * time.Hour

	// maxRounds bounds the tries at one write. Each round is won by some replica.
	maxRounds = 100
)

var (
	errContended = errors.New("other replicas kept changing the pauses")
	errNeedsList = errors.New("the journal is full, or has been folded")
)

// Copy is what one replica has read of the store's notes.
type Copy struct {
	// LastResume is the time of the latest resume that needs no more attention.
	LastResume store.Stamp
	// LastEnd is a time from which nothing is paused.
	LastEnd budget.Instant

	list, journal     []byte
	listed, journaled int            // their entries
	clock             clock          // by which their times were read
	listDue           budget.Instant // when the list must be read again, or zero
}

// Due reports whether it is time for [Store.Sync], even if nothing was announced.
func (c *Copy) Due(now budget.Instant) bool { return c.listDue != 0 && now >= c.listDue }

// News is what other replicas have changed.
type News struct {
	// Heard are their commands, in order. With All, it has only their resumes.
	Heard []Command
	// All, if set, is every pause that there now is.
	All *Pauses
}

// Store is one destination's part of a store.
type Store struct {
	store.Store
	Scope uint64
	// Stamp and Now are one moment, by the store's clock and by the replica's.
	Stamp store.Stamp
	Now   budget.Instant
}

func (s Store) clock() clock { return clock{s.Stamp, s.Now} }

// Sync applies the commands to the store's notes, and writes the known pauses back
// if the store has lost them. It returns the new copy, and the news since the known one.
func (s Store) Sync(ctx context.Context, known Copy, commands []Command) (Copy, News, error) {
	usesJournal := known.listed > shortList && len(known.journal) > 0
	if usesJournal && !known.Due(s.Now) {
		next, news, err := s.syncJournal(ctx, known, commands)
		if !errors.Is(err, errNeedsList) {
			return next, news, err
		}
	}
	return s.syncList(ctx, known, commands)
}

// syncJournal is Sync without the list.
func (s Store) syncJournal(ctx context.Context, c Copy, commands []Command) (Copy, News, error) {
	// The list is read again soon in any case, since an earlier release changes only that.
	if c.listDue == 0 {
		c.listDue = s.Now + foldAfter
	}
	var news News
	for range maxRounds {
		if c.journaled+len(commands) > longestJournal {
			return Copy{}, News{}, errNeedsList
		}
		own := s.clock().entries(commands, c.LastResume)
		wanted := appendJournal(slices.Clip(c.journal), own)
		note := store.Note{Key: journalKey, Old: c.journal, Keep: store.RulesLife}
		if len(own) > 0 {
			note.New = wanted
		}
		found, err := s.swap(ctx, note)
		if err != nil {
			return Copy{}, News{}, err
		}
		added, continues := bytes.CutPrefix(found[0], c.journal)
		if !continues {
			return Copy{}, News{}, errNeedsList
		}
		entries, err := readJournal(added)
		if err != nil {
			return Copy{}, News{}, err
		}
		c.journal = found[0]
		c.journaled += len(entries)
		written := bytes.Equal(c.journal, wanted)
		for _, e := range entries {
			command := s.clock().command(e)
			c.LastEnd = max(c.LastEnd, command.Until)
			if e.Resume {
				c.LastResume = max(c.LastResume, e.Micros)
			}
			if !written {
				news.Heard = append(news.Heard, command)
			}
		}
		if len(own) == 0 {
			return c, news, nil
		}
		if written {
			return c, news, s.announce(ctx, c.LastEnd)
		}
	}
	return Copy{}, News{}, errContended
}

// syncList is Sync with both notes. It folds the journal and the commands into the list.
func (s Store) syncList(ctx context.Context, known Copy, commands []Command) (Copy, News, error) {
	found, err := s.swap(ctx, store.Note{Key: listKey}, store.Note{Key: journalKey})
	if err != nil {
		return Copy{}, News{}, err
	}
	unchanged := bytes.Equal(found[0], known.list) && bytes.Equal(found[1], known.journal)
	if unchanged && known.journaled+len(commands) == 0 {
		known.listDue = 0
		return known, News{}, nil
	}
	for range maxRounds {
		lost := len(found[0]) == 0 && known.LastEnd > s.Now
		source := Copy{list: found[0], journal: found[1], clock: s.clock()}
		if lost {
			source = known
		}
		l, journaled, err := source.read()
		if err != nil {
			return Copy{}, News{}, err
		}
		news := News{All: &l.pauses, Heard: l.resumesAfter(known.LastResume)}
		own := s.clock().entries(commands, max(known.LastResume, l.lastResume()))
		l.apply(s.clock(), own...)
		l.pauses.prune(s.Now)
		next := Copy{
			LastResume: max(known.LastResume, l.lastResume()), LastEnd: l.pauses.LastEnd(),
			list: found[0], journal: found[1], listed: len(l.pauses.ends) + len(l.resumes), clock: s.clock(),
		}
		if !lost && journaled+len(commands) == 0 {
			return next, news, nil
		}

		next.list, next.journal = l.encode(s.clock()), newJournal()
		found, err = s.swap(ctx,
			store.Note{Key: listKey, Old: found[0], New: next.list, Keep: store.RulesLife},
			store.Note{Key: journalKey, Old: found[1], New: next.journal, Keep: store.RulesLife})
		if err != nil {
			return Copy{}, News{}, err
		}
		if bytes.Equal(found[1], next.journal) {
			return next, news, s.announce(ctx, next.LastEnd)
		}
	}
	return Copy{}, News{}, errContended
}

// swap applies the notes, and returns their values.
func (s Store) swap(ctx context.Context, notes ...store.Note) ([][]byte, error) {
	answer, err := s.Exchange(ctx, &store.Batch{Scope: s.Scope, Notes: notes})
	if err == nil && len(answer.Notes) != len(notes) {
		return nil, fmt.Errorf("%w: it does not keep notes", budget.ErrStoreSetup)
	}
	return answer.Notes, err
}

// announce changes [store.Answer.Lifts], on which every replica reads the notes.
// It does so by ending a pause that is as long as any of ours, since a store keeps
// its count of lifts for that long.
func (s Store) announce(ctx context.Context, lastEnd budget.Instant) error {
	_, err := s.Exchange(ctx, &store.Batch{Scope: s.Scope, Replica: rand.Uint64(), Serial: 1, Updates: []store.Update{
		{Op: store.Pause, Key: listKey, To: max(time.Second, lastEnd-s.Now)},
		{Op: store.Pause, Key: listKey},
	}})
	return err
}
