package calendar

import (
	"cmp"
	"slices"
	"time"

	"github.com/throttle/throttle/internal/match"
)

const (
	// A scout comes back before its turn, to see whether the line has moved up: after
	// leastNap, and then after twice its age. One job in scoutEvery is a scout, and so is
	// one that joins after a lull, since the others may have been deleted.
	scoutEvery, lull = 128, time.Minute
	leastNap         = 10 * time.Minute
	// watchers is how many of a paused line's first jobs come back after every leastNap.
	watchers = 2
)

// afterMiss is how soon a job that has just missed a window looks again, each time.
var afterMiss = [...]time.Duration{2 * time.Second, grace}

// Job asks whether a job with a ticket may start, or else when it should come back.
type Job struct {
	Now     instant
	By      instant       // until when its first call can wait
	DueAt   instant       // when its queue was to run it; zero if only its ticket says
	Timeout time.Duration // for all its calls
	Tenant  uint64        // a hash
	Ticket  Ticket
	// Kind is a hash of its name, if this process does not know what such jobs need.
	Kind uint64

	Claims    []Claim
	Forbidden []match.Span

	// Refused says that the Transport has turned its call away, until RetryAt.
	Refused bool
	RetryAt instant
	// BookedAt, if not zero, is its time in the calendars of the limits that are only guessed.
	BookedAt instant
}

// Claim is what a job will take from one budget. The Need is its first call's. If that
// is a Guess, it has no Limit and stands for a pause. A job has at least one such claim.
type Claim struct {
	Need
	Total int64  // for all its calls
	Rule  uint64 // a hash
	Later bool   // its first call does not draw on the budget
	Scope uint64 // a hash of the budget's key, or zero
}

// Fits reports whether the budget could ever give so many units within the timeout.
func (n *Need) Fits(units int64, timeout time.Duration) bool {
	f := forecast{Need: n, perUnit: n.perUnit()}
	return units <= f.most(timeout)
}

// Answer is the reply to a [Job].
type Answer struct {
	Wait   bool // for the first job of its kind to end, and ask again
	Start  bool
	Stakes []Stake // of a job that starts, in the lines that must hear of it

	// These are for a job that is put off.
	Turn  instant
	At    instant // when to run it again, which for a scout is before its Turn
	Claim int     // the index of the one that holds it longest
	Spent []int   // the indexes of those whose budgets have no room for its call, whoever's turn it is

	Ticket Ticket
	Wake   uint64 // if not zero, a series whose jobs should all run again now
}

// cameForTurn reports whether the job is back at the time when it was to start.
func (j *Job) cameForTurn() bool { return j.cameAsTold() && !j.Ticket.early }

func (j *Job) cameAsTold() bool { return j.Ticket.at != 0 && j.Ticket.at <= max(j.By, j.Now+grace) }

// safelyBy returns by when the job's turn must be forecast. That leaves time to spare,
// since one that the Transport refuses after all goes back less exactly than it left.
func (j *Job) safelyBy() instant { return j.By - (j.By-j.Now)/3 }

// queueIsBehind reports whether jobs that are due have to wait for a worker.
func (j *Job) queueIsBehind() bool {
	const usualDelay = 2 * time.Second
	return j.Now > j.DueAt+usualDelay
}

// answer lets the job start, or gives it a place and a time.
func (j Job) answer(p *pages) (a Answer) {
	if j.DueAt == 0 && j.cameAsTold() {
		j.DueAt = j.Ticket.at
	}
	j.DueAt = min(cmp.Or(j.DueAt, j.Now), j.Now)
	if j.Kind != 0 && !j.learn(p) && !j.Refused {
		return Answer{Wait: true}
	}
	spots := make([]*spot, len(j.Claims))
	for i := range spots {
		spots[i] = newSpot(&j, &j.Claims[i], p)
		if a.Wake == 0 {
			a.Wake = spots[i].toWake()
		}
	}
	if a.Wake == 0 && j.wasOverlooked(spots) {
		a.Wake = j.Ticket.series
	}
	a.Ticket = j.Ticket
	a.Start = !j.Refused && j.Ticket.notBefore <= j.By
	for _, s := range spots {
		a.Start = a.Start && s.admits()
	}
	if a.Start {
		first := j.Kind != 0 && j.startAlone(p)
		j.start(spots, first, &a)
	} else {
		j.putOff(spots, &a)
	}
	return a
}

// wasOverlooked reports whether the job's series has ended and nobody woke it, as when
// a process was killed before it could, or the line was lost or reset.
func (j *Job) wasOverlooked(spots []*spot) bool {
	replaced := j.Ticket.early
	for _, s := range spots {
		if s.line.Series == j.Ticket.series {
			return false
		}
		replaced = replaced || s.line.Series != 0 && j.Ticket.place(s.Key).line != 0
	}
	notWoken := j.Ticket.at <= j.DueAt+grace
	return replaced && notWoken
}

// putOff finds the job's turn, and puts it in the lines whose budgets it will use about then.
func (j *Job) putOff(spots []*spot, a *Answer) {
	turns := make([]instant, len(spots))
	for i, s := range spots {
		if s.standing == passed {
			s.rejoinAtHead()
		}
		turns[i] = s.turn()
		if s.Guess {
			turns[i] = max(turns[i], j.BookedAt)
		} else if s.forecast().Left < s.Units {
			a.Spent = append(a.Spent, i)
		}
	}
	a.Turn = slices.Max(turns)
	a.Claim = slices.Index(turns, a.Turn)
	longest := spots[a.Claim]

	t := &a.Ticket
	if j.RetryAt > longest.timeOf(longest.first())+time.Second { // no line explains it
		t.notBefore = j.RetryAt
	}
	t.misses = 0
	if longest.justMissed() && j.Ticket.misses < len(afterMiss) {
		a.Turn = min(a.Turn, j.Now+afterMiss[j.Ticket.misses])
		t.misses = j.Ticket.misses + 1
	}
	a.Turn = allowedFrom(max(a.Turn, j.RetryAt, t.notBefore), j.Forbidden)
	for i, s := range spots {
		if s == longest || s.standing == waiting || a.Turn-turns[i] < s.Limit.Period() {
			j.standIn(s, t, a.Turn)
		}
	}
	j.promise(longest, a)
}

func (j *Job) standIn(s *spot, t *Ticket, turn instant) {
	s.join(t)
	s.keepUntil(turn)
	if next := s.timeOf(s.first()); s.standing != newcomer && j.cameForTurn() && next > j.Now {
		s.line.expect(next) // the jobs do come, and find the units gone
	}
}

// promise says when the job is to run again, and notes that in the line that holds it longest.
func (j *Job) promise(s *spot, a *Answer) {
	l, t := s.line, &a.Ticket
	if s.standing == newcomer || t.since == 0 {
		t.scout = l.Joined%scoutEvery == 0 || j.Now > l.JoinedAt+lull
		l.Joined++
		l.JoinedAt = j.Now
	}
	promised := s.opening()
	if !s.Guess {
		promised = s.forecast().free(s.ahead+s.first(), promised)
	}
	l.Promised = max(l.Promised, promised)
	t.since = cmp.Or(t.since, j.Now)
	a.At = a.Turn
	switch {
	case s.held() && s.ahead < watchers*s.total:
		a.At = s.nextWatch()
	case t.scout && (s.held() || !s.Guess):
		a.At = j.Now + max(leastNap, 2*(j.Now-t.since))
	}
	a.At = min(max(a.At, t.notBefore), a.Turn)
	t.series, t.at = l.Series, a.At
	t.early = a.At < a.Turn
}

// nextWatch returns when a watcher is to look again. They take turns at even intervals, so
// that the end of a pause is seen sooner for the same number of runs.
func (s *spot) nextWatch() instant {
	phase := time.Duration(s.Key%uint64(leastNap)) + time.Duration(s.ahead/s.total)*leastNap/watchers
	soonest := s.job.Now + time.Minute // a job that is run a little early must not get the same time again
	return soonest + leastNap - (soonest-phase)%leastNap
}
