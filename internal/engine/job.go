package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/throttle/throttle/internal/calendar"
	"github.com/throttle/throttle/internal/match"
)

// askAgainAfter is how often a job asks whether the first of its kind has ended elsewhere.
const askAgainAfter = 100 * time.Millisecond

var errNotItsTurn = fmt.Errorf("%w: the job's turn has not come", ErrWaitTooLong)

// Job is one run of a job that carries a ticket. It is safe for concurrent use.
type Job struct {
	name  string
	dueAt Instant

	// turn is held by the call that asks for the job, and guards the next group.
	turn   chan struct{}
	kind   *kind // nil until its first call, or if it has no name
	ticket calendar.Ticket
	passed *Destination // whose lines have let it through, with no rule's among them

	mu      sync.Mutex
	started bool        // a rule's line has let it through, and the call has gone
	alone   *time.Timer // set while the others of its kind wait for it
	refusal *Refusal    // the latest of a call that would have started it
	answer  calendar.Answer
	tooSoon bool     // the answer's turn leaves out a limit that no rule states
	heldBy  budgetID // if it has been put off
	// lesson is where to say what it has needed, if it started with that unknown.
	lesson   func(units map[uint64]int64)
	wake     uint64
	stakes   []stake
	lineKeys map[budgetID]uint64
	uses     map[budgetID]use
	run      run
	waiting  int  // calls that have asked, and not been admitted or refused
	sent     bool // a call has been admitted
	ended    bool
}

// A stake is a started job's part in the line of one budget.
type stake struct {
	calendar.Stake
	budget budgetID
	tell   func(calendar.News)
}

// NewJob begins a run. With a name, what the job needs is learned from others of that
// name. A ticket that cannot be read is a new job's. dueAt may be zero.
func NewJob(name, ticket string, dueAt time.Time) *Job {
	j := &Job{name: name, turn: make(chan struct{}, 1), uses: map[budgetID]use{}}
	j.ticket, _ = calendar.ParseTicket(ticket)
	if !dueAt.IsZero() {
		j.dueAt = Instant(dueAt.UnixNano())
	}
	return j
}

// AdmitForJob is for the first attempt of a call whose job can still be put off. It calls
// admit once it is the job's turn, and there is room for all its calls, or once another
// of them has gone and the job may no longer come back.
func (c *Call) AdmitForJob(forbidden []match.Span, mayComeBack func() bool, admit func() error) error {
	j := c.options.Job
	j.mu.Lock()
	started, earlier := j.started || j.ended, j.refusal
	j.mu.Unlock()
	if started {
		return admit()
	}
	select {
	case j.turn <- struct{}{}:
	case <-c.ctx.Done():
		return c.ctx.Err()
	}
	j.mu.Lock()
	started, latest := j.started || j.passed == c.dest, j.refusal
	stillHeld := latest != nil && c.drawsOn(j.heldBy) && time.Until(bookedTime(j.answer.Turn)) > 0
	j.mu.Unlock()
	if started || !mayComeBack() {
		<-j.turn
		return admit()
	}
	defer func() { <-j.turn }()
	if latest != earlier || stillHeld { // calls that begin together all go, or none does
		return c.refuseForJob(*latest)
	}
	err := c.startJob(forbidden, admit)
	if refusal, ok := errors.AsType[*Refusal](err); ok && !refusal.RetryAt.IsZero() {
		j.mu.Lock()
		j.refusal = refusal
		j.mu.Unlock()
	}
	return err
}

// refuseForJob counts and returns a refusal whose rule may be that of another of the job's calls.
func (c *Call) refuseForJob(refusal Refusal) *Refusal {
	refusal.Sent = c.SentBefore
	counted := refusal
	if !slices.ContainsFunc(c.charges, func(ch charge) bool { return ch.isNamed(refusal.Rule) }) {
		counted.Rule = ""
	}
	counted.Host = c.host
	c.Count(&counted)
	return &refusal
}

func (c *Call) drawsOn(b budgetID) bool {
	return slices.ContainsFunc(c.charges, func(ch charge) bool { return b == ch.budgetID() })
}

func (c *Call) startJob(forbidden []match.Span, admit func() error) error {
	j := c.options.Job
	q, err := c.awaitLines(forbidden)
	if err == nil {
		err = admit()
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case err != nil:
		j.release()
	case q.ruled:
		j.started = true
	default:
		j.passed = c.dest
	}
	return err
}

// awaitLines returns the question that the job's lines have let it through on, or why they do not.
func (c *Call) awaitLines(forbidden []match.Span) (*question, error) {
	j := c.options.Job
	if j.kind == nil && j.name != "" {
		j.kind = c.dest.backlog.kinds.named(j.name)
	}
	waitsForFirst := j.kind != nil && c.options.Priority <= 0 && c.options.JobCalls == 0
	for {
		if waitsForFirst {
			if err := j.kind.awaitFirst(c.ctx); err != nil {
				return nil, err
			}
		}
		q := c.question(forbidden)
		if q.tooLarge != nil {
			return nil, c.refuseForJob(*q.tooLarge)
		}
		a, err := c.ask(q)
		if err != nil {
			return nil, err
		}
		if a.Wait {
			if err := sleep(c.ctx, askAgainAfter); err != nil {
				return nil, err
			}
			continue
		}
		if !a.Start {
			rule, reason := q.whyPutOff(a)
			return nil, c.refuseForJob(Refusal{Reason: reason, Host: c.host, Rule: rule.Name, RetryAt: bookedTime(a.Turn)})
		}
		if q.Kind == 0 || j.startUnknown() {
			return q, nil
		}
	}
}

// whyPutOff blames a cap only if it is spent, since a job may be dropped for that.
func (q *question) whyPutOff(a calendar.Answer) (*Rule, error) {
	for _, i := range a.Spent {
		if q.rules[i].Cap {
			return q.rules[i], ErrCapReached
		}
	}
	return q.rules[a.Claim], errNotItsTurn
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// startUnknown reports whether a job whose needs were unknown may start. If not, it must ask again.
func (j *Job) startUnknown() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	if !j.kind.startAlone() {
		j.lesson = nil // another job is the first
		j.release()
		return false
	}
	j.alone = time.AfterFunc(calendar.LongestAlone, j.teachSoFar)
	return true
}

// ask puts a question to the job's lines, and has the job keep the answer.
func (c *Call) ask(q *question) (calendar.Answer, error) {
	j, b := c.options.Job, &q.keeper.backlog
	var a calendar.Answer
	tell, answered := b.local.Tell, false
	if q.keeper.reachesStore() {
		var err error
		a, err = b.shared.Ask(c.ctx, &q.Job)
		if err != nil && c.ctx.Err() != nil {
			return a, c.ctx.Err()
		}
		answered = err == nil
	}
	if answered {
		tell = b.shared.Tell
	} else {
		a = b.local.Ask(&q.Job)
	}
	if a.Wait {
		return a, nil
	}
	if !answered && b.shared != nil { // the real lines are out of reach, and the job keeps its places there
		a.Ticket = j.ticket.Postponed(a.Ticket)
		a.Wake = 0
	}

	j.mu.Lock()
	defer j.mu.Unlock()
	j.answer = a
	j.tooSoon = q.unstated && !q.Refused
	j.ticket = a.Ticket
	if !a.Start {
		j.heldBy = q.budgets[a.Claim]
	}
	if a.Start && q.Kind != 0 {
		j.lesson = func(units map[uint64]int64) {
			tell(calendar.Lesson{Now: Instant(time.Now().UnixNano()), Kind: q.Kind, Units: units})
		}
	}
	if a.Wake != 0 {
		j.wake = a.Wake
	}
	for _, s := range a.Stakes {
		j.stakes = append(j.stakes, stake{s, q.budgets[s.Claim], tell})
	}
	j.lineKeys = map[budgetID]uint64{}
	for i, claim := range q.Claims {
		if !claim.Guess {
			j.lineKeys[q.budgets[i]] = claim.Key
		}
	}
	return a, nil
}

// putOffJob returns the turn of a job whose call was refused, or zero if its context ends first.
func (c *Call) putOffJob(retryAt time.Time, forbidden []match.Span) time.Time {
	j := c.options.Job
	select {
	case j.turn <- struct{}{}:
	case <-c.ctx.Done():
		return time.Time{}
	}
	defer func() { <-j.turn }()
	now := time.Now()
	if !retryAt.After(now) {
		retryAt = now.Add(leastDelay)
	}
	j.mu.Lock()
	turn, tooSoon := bookedTime(j.answer.Turn), j.tooSoon
	j.mu.Unlock()
	if !turn.Before(retryAt) && !tooSoon {
		return turn
	}
	q := c.question(forbidden)
	q.Refused = true
	q.RetryAt = Instant(retryAt.UnixNano())
	if q.guessed { // a line would be no truer than the guess, and would hold jobs to it
		q.BookedAt = Instant(max(0, c.bookInCalendars(retryAt, forbidden).UnixNano()))
	}
	a, err := c.ask(q)
	if err != nil {
		return time.Time{}
	}
	return bookedTime(a.Turn)
}
