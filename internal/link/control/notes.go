package control

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/store"
)

// This file is the stored form of the list and the journal. Later releases must read it.

const (
	version = 1 // of both notes; the list has it
	// maxResumes is how many are kept for replicas that have yet to read them.
	maxResumes = 1000
)

var errUnreadable = fmt.Errorf("%w: its list of pauses is damaged, or from a later release", budget.ErrStoreSetup)

// An entry is a pause with its end, or a resume with its time, by the store's clock.
type entry struct {
	Scope
	Micros store.Stamp `json:"micros"`
	Resume bool        `json:"resume,omitempty"`
}

type storedList struct {
	Version int     `json:"version"`
	Pauses  []entry `json:"pauses"`
	Resumes []entry `json:"resumes"`
}

// A clock is one moment, by the store's clock and by the replica's.
type clock struct {
	stamp store.Stamp
	now   budget.Instant
}

func (c clock) pause(s Scope, until budget.Instant) entry {
	return entry{Scope: s, Micros: c.stamp + store.Stamp((until - c.now).Microseconds())}
}

// entries returns the commands as they are stored. Each resume is later than the last.
func (c clock) entries(commands []Command, lastResume store.Stamp) []entry {
	entries := make([]entry, len(commands))
	for i, command := range commands {
		if command.Resumes() {
			lastResume = max(c.stamp, lastResume+1)
			entries[i] = entry{Scope: command.Scope, Micros: lastResume, Resume: true}
		} else {
			entries[i] = c.pause(command.Scope, command.Until)
		}
	}
	return entries
}

func (c clock) command(e entry) Command {
	if e.Resume {
		return Command{Scope: e.Scope}
	}
	return Command{e.Scope, c.now + time.Duration(e.Micros-c.stamp)*time.Microsecond}
}

// A list is the pauses, and the latest resumes.
type list struct {
	pauses Pauses
	// Each replica must hear of the resumes, since they also end the pauses that it
	// has only guessed at, and never shared. The oldest is first.
	resumes []entry
}

// read returns the copy's list with its journal applied, and the journal's length.
func (c *Copy) read() (l *list, journaled int, err error) {
	stored := storedList{Version: version}
	if len(c.list) > 0 {
		stored.Version = 0
		err = json.Unmarshal(c.list, &stored)
	}
	if err != nil || stored.Version != version {
		return nil, 0, errUnreadable
	}
	_, lines, _ := bytes.Cut(c.journal, []byte("\n"))
	journal, err := readJournal(lines)
	if err != nil {
		return nil, 0, err
	}
	l = &list{resumes: stored.Resumes}
	l.apply(c.clock, stored.Pauses...)
	l.apply(c.clock, journal...)
	return l, len(journal), nil
}

func (l *list) apply(c clock, entries ...entry) {
	for _, e := range entries {
		l.pauses.Apply(c.now, c.command(e))
		if e.Resume {
			l.resumes = slices.DeleteFunc(l.resumes, func(earlier entry) bool { return e.Includes(earlier.Scope) })
			l.resumes = append(l.resumes, entry{Scope: e.Scope, Micros: e.Micros})
		}
	}
}

func (l *list) lastResume() store.Stamp {
	if len(l.resumes) == 0 {
		return 0
	}
	return l.resumes[len(l.resumes)-1].Micros
}

func (l *list) resumesAfter(t store.Stamp) (resumes []Command) {
	for _, e := range l.resumes {
		if e.Micros > t {
			resumes = append(resumes, Command{Scope: e.Scope})
		}
	}
	return resumes
}

func (l *list) encode(c clock) []byte {
	stored := storedList{Version: version, Resumes: l.resumes[max(0, len(l.resumes)-maxResumes):]}
	for s, until := range l.pauses.All() {
		stored.Pauses = append(stored.Pauses, c.pause(s, until))
	}
	text, _ := json.Marshal(stored) // strings and numbers cannot fail
	return text
}

// newJournal returns the first line of a journal, which tells it from every other.
// Each further line is an entry.
func newJournal() []byte { return []byte(rand.Text() + "\n") }

func appendJournal(journal []byte, entries []entry) []byte {
	for _, e := range entries {
		line, _ := json.Marshal(e) // strings and numbers cannot fail
		journal = append(append(journal, line...), '\n')
	}
	return journal
}

func readJournal(lines []byte) ([]entry, error) {
	var entries []entry
	for line := range bytes.Lines(lines) {
		var e entry
		if err := json.Unmarshal(line, &e); err != nil {
			return nil, errUnreadable
		}
		entries = append(entries, e)
	}
	return entries, nil
}
