package engine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/calendar"
	"github.com/throttle/throttle/internal/match"
	"github.com/throttle/throttle/internal/wire"
)

// This file turns a job's first call into a question to package calendar.

// noTimeout stands for the timeout of a job that has none.
const noTimeout = 365 * day

// A question is a calendar.Job, with what the engine knows about it.
type question struct {
	calendar.Job
	keeper   *Destination // of its lines
	budgets  []budgetID   // of its claims
	rules    []*Rule      // likewise
	ruled    bool         // a rule sets a rate for some claim
	guessed  bool         // its calls meet a limit whose rate no rule states
	unstated bool         // that limit is the provider's, and has held calls back
	known    bool         // how much the job needs
	tooLarge *Refusal     // if it can never fit
}

type budgetID struct {
	table *table
	id    uint64
}

// question returns what to ask about the call's job. The job's turn must be held.
func (c *Call) question(forbidden []match.Span) *question {
	job := c.options.Job
	q := &question{keeper: c.dest, known: c.options.JobCalls > 0 || job.kind == nil}
	q.Job = calendar.Job{
		Now: Instant(time.Now().UnixNano()), DueAt: job.dueAt, Timeout: noTimeout,
		Tenant: c.dest.hash(0, c.options.Tenant), Ticket: job.ticket, Forbidden: forbidden,
	}
	if deadline, ok := c.ctx.Deadline(); ok {
		q.Timeout = max(0, time.Until(deadline))
	}
	var lessons []lesson
	if job.kind != nil {
		var learned bool
		lessons, learned = job.kind.lessons(c.options.Tenant)
		q.known = q.known || learned
	}
	c.claimOwnBudgets(q, lessons)
	for _, l := range lessons {
		ownRule := slices.ContainsFunc(c.charges, func(ch charge) bool { return ch.rule.table == l.rule.table })
		if !ownRule && !l.anyKey {
			c.claimLaterBudget(q, l)
		}
	}
	if !q.known && q.ruled && c.options.Priority <= 0 {
		q.Kind = c.dest.hash(1, job.name)
	}
	return q
}

// claimOwnBudgets adds a claim for each of the call's gates.
func (c *Call) claimOwnBudgets(q *question, lessons []lesson) {
	d := c.dest
	now := d.lock()
	defer d.unlock()
	c.prepare(now)
	defer c.close()
	by, _ := c.deadline(now)
	q.By = q.Now + by - now

	for i := range c.charges {
		ch := &c.charges[i]
		need, limited := c.needOf(ch, c.host)
		_, unstated := c.unstatedLimit(ch.gate, now)
		q.guessed = q.guessed || need.Guess || unstated
		q.unstated = q.unstated || unstated
		ruled := limited && !need.Guess && ch.counts(now)
		if ruled {
			c.claim(q, ch, need, lessonFor(ch.rule, lessons))
		}
		if i == c.lane || !ruled && ch.rule != d.whole { // a line for when it is paused
			pause := c.guessed(ch, budget.Limit{})
			pause.Key = wire.Mix(pause.Key, 1)
			pause.Look = ch.realBudget(c.host).read
			q.add(ch, calendar.Claim{Need: pause, Total: 1})
		}
	}
}

func lessonFor(r *Rule, lessons []lesson) lesson {
	for _, l := range lessons {
		if l.rule.table == r.table {
			return l
		}
	}
	return lesson{}
}

// claimLaterBudget adds a claim for a budget that only the job's later calls draw on.
func (c *Call) claimLaterBudget(q *question, l lesson) {
	d := l.rule.dest
	now := d.lock()
	defer d.unlock()
	ch := &charge{rule: l.rule, id: l.id, units: l.units / l.calls}
	ch.open(l.host, now)
	defer ch.close()
	need, limited := c.needOf(ch, l.host)
	if !limited || need.Guess || !ch.counts(now) {
		return
	}
	if !q.ruled {
		q.keeper = d
	}
	c.claim(q, ch, need, l)
}

// claim adds what the whole job will take from a rule's budget.
func (c *Call) claim(q *question, ch *charge, need calendar.Need, l lesson) {
	need.Key = c.lineKey(ch, q.keeper)
	total, certain := ch.units, max(l.least, q.Ticket.Needs(need.Key))
	if l.calls > 1 {
		total = max(total, l.units)
	}
	if calls := int64(c.options.JobCalls); calls > 0 && c.drawsOn(ch.budgetID()) {
		total = min(calls, budget.MaxUnits/ch.units) * ch.units
		if !ch.rule.keyed || ch.id == q.Tenant { // or its calls may each have another key
			certain = total
		}
	}
	expected := ch.rule.dest.backlog.expected
	// An http.Client's Timeout, which comes with a Cancel, begins anew for each call.
	eachCallFits := c.Cancel != nil && need.Fits(need.Room+1, q.Timeout)
	fits := eachCallFits || need.Fits(expected(ch.rule, certain), q.Timeout)
	if !fits && ch.units <= need.Room {
		why := fmt.Errorf("%w: the job needs %d %s or more, which %v cannot give in the %v that it has left",
			ErrCostTooHigh, certain, cmp.Or(ch.rule.Unit, "calls"), need.Limit, q.Timeout.Round(time.Second))
		q.tooLarge = &Refusal{Reason: why, Host: c.host, Rule: ch.rule.Name}
	}
	q.ruled = true
	total = max(need.Units, expected(ch.rule, max(total, certain)))
	q.add(ch, calendar.Claim{Need: need, Total: total, Rule: ch.rule.salt, Later: !c.drawsOn(ch.budgetID()), Scope: ch.id})
}

func (ch *charge) budgetID() budgetID { return budgetID{ch.rule.table, ch.id} }

// lineKey names the line for a rule's budget. It outlasts a change of the limit.
func (c *Call) lineKey(ch *charge, keeper *Destination) uint64 {
	key := wire.Mix(c.calendarKey(ch), 0)
	if d := ch.rule.dest; d != keeper {
		return wire.StableHash(key, d.host)
	}
	return key
}

func (q *question) add(ch *charge, claim calendar.Claim) {
	q.Claims = append(q.Claims, claim)
	q.budgets = append(q.budgets, ch.budgetID())
	q.rules = append(q.rules, ch.rule)
}
