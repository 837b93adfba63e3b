package control

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/store"
)

const (
	// Longest is the longest pause. A store keeps the record for longer than that.
	Longest = 366 * 24 * time.Hour

	version = 1
	// recordKey names the note, and the budget whose pause announces a change.
	recordKey = 1
	// maxResumes is how many are kept for replicas that have yet to read them.
	maxResumes = 1000
	// maxRounds bounds the tries at one write. Each round is won by some replica.
	maxRounds = 100
)

var errContended = errors.New("other replicas kept changing the pauses")

// A record is what the store keeps, as a note. Its times are the store's.
type record struct {
	Version int     `json:"version"`
	Pauses  []entry `json:"pauses"` // with their ends
	// Resumes are the latest, oldest first. Each replica must hear of them, since
	// they also end the pauses that it has only guessed at, and never shared.
	Resumes []entry `json:"resumes"`
}

type entry struct {
	Scope
	Micros store.Stamp `json:"micros"`
}

// Copy is what one replica has read of the store's record.
type Copy struct {
	Pauses Pauses
	note   []byte
	// LastResume is the time of the latest resume that needs no more attention.
	LastResume store.Stamp
}

// Store is one destination's part of a store.
type Store struct {
	store.Store
	Scope uint64
	// Stamp and Now are one moment, by the store's clock and by the replica's.
	Stamp store.Stamp
	Now   budget.Instant
}

// Sync applies the commands to the store's record, and writes the known pauses back
// if the store has lost it. It returns the new copy, and the scopes that other
// replicas have resumed since the known one.
func (s Store) Sync(ctx context.Context, known Copy, commands []Command) (_ Copy, resumed []Scope, _ error) {
	note := store.Note{Key: recordKey, Keep: store.RulesLife}
	var next Copy
	for range maxRounds {
		answer, err := s.Exchange(ctx, &store.Batch{Scope: s.Scope, Notes: []store.Note{note}})
		switch {
		case err != nil:
			return Copy{}, nil, err
		case len(answer.Notes) != 1:
			return Copy{}, nil, fmt.Errorf("%w: it does not keep notes", budget.ErrStoreSetup)
		case note.New != nil && bytes.Equal(answer.Notes[0], note.New):
			return next, resumed, s.announce(ctx, next.Pauses)
		case len(commands) == 0 && len(known.note) > 0 && bytes.Equal(answer.Notes[0], known.note):
			return known, nil, nil
		}
		note.Old, next, resumed = answer.Notes[0], known, nil
		var r record
		if len(note.Old) > 0 {
			if json.Unmarshal(note.Old, &r) != nil || r.Version != version {
				return Copy{}, nil, fmt.Errorf("%w: its list of pauses is damaged, or from a later release", budget.ErrStoreSetup)
			}
			resumed = s.read(&r, &next)
		}
		next.Pauses, next.note = next.Pauses.After(s.Now, commands...), note.Old
		if lost := len(note.Old) == 0 && len(next.Pauses) > 0; len(commands) == 0 && !lost {
			return next, resumed, nil
		}
		s.write(&r, &next, commands)
		note.New = next.note
	}
	return Copy{}, nil, errContended
}

func (s Store) read(r *record, c *Copy) (resumed []Scope) {
	c.Pauses = make(Pauses, len(r.Pauses))
	for _, p := range r.Pauses {
		c.Pauses[p.Scope] = s.Now + time.Duration(p.Micros-s.Stamp)*time.Microsecond
	}
	for _, resume := range r.Resumes {
		if resume.Micros > c.LastResume {
			resumed, c.LastResume = append(resumed, resume.Scope), resume.Micros
		}
	}
	return resumed
}

func (s Store) write(r *record, c *Copy, commands []Command) {
	r.Version, r.Pauses = version, nil
	for scope, until := range c.Pauses {
		r.Pauses = append(r.Pauses, entry{scope, s.Stamp + store.Stamp((until - s.Now).Microseconds())})
	}
	for _, command := range commands {
		if command.Until == 0 {
			c.LastResume = max(s.Stamp, c.LastResume+1)
			r.Resumes = slices.DeleteFunc(r.Resumes, func(e entry) bool { return command.Includes(e.Scope) })
			r.Resumes = append(r.Resumes, entry{command.Scope, c.LastResume})
		}
	}
	r.Resumes = r.Resumes[max(0, len(r.Resumes)-maxResumes):]
	c.note, _ = json.Marshal(r) // strings and numbers cannot fail
}

// announce changes [store.Answer.Lifts], on which every replica reads the record.
// It does so by ending a pause that is as long as any of ours, since a store keeps
// its count of lifts for that long.
func (s Store) announce(ctx context.Context, p Pauses) error {
	_, err := s.Exchange(ctx, &store.Batch{Scope: s.Scope, Replica: rand.Uint64(), Serial: 1, Updates: []store.Update{
		{Op: store.Pause, Key: recordKey, To: max(time.Second, p.LastEnd()-s.Now)},
		{Op: store.Pause, Key: recordKey},
	}})
	return err
}
