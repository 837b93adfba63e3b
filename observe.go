package throttle

import (
	"bytes"
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/throttle/throttle/internal/engine"
	"github.com/throttle/throttle/internal/httpbody"
)

// This file is Config.Observe. The real call goes at once, like one that is exempt. Its
// shadow goes through the queue in its place, and once that is let through, it does
// what the real call did, as much later as it had to wait.

// A shadow stands for one real call. It has no goroutine while it waits. Its amend,
// fail, cancel and end do nothing on a nil shadow.
type shadow struct {
	began time.Time
	// spending is what the real call has taken from the budgets.
	spending *engine.Spending

	mu       sync.Mutex
	call     *call           // nil once it has ended
	settled  *engine.Settled // its answer
	admitted bool
	held     bool          // it has been queued or refused
	lag      time.Duration // how much later than the real call it was admitted
	steps    []step        // what the real call has done, and the shadow has not
	timer    *time.Timer   // set while a step is not yet due
}

// A step is something that the real call did, so long after it began.
type step struct {
	after time.Duration
	do    func() (done bool) // if not, it is taken again when it is next due
}

// observe starts the shadow of a routed call, which is then free to go.
func (c *call) observe() {
	if c.exempt && c.forbidden() == nil { // enforcing would change nothing
		return
	}
	c.exempt = true
	c.shadow = c.options.permit.takeShadow(c)
	if c.shadow != nil {
		return
	}
	s := &shadow{began: time.Now(), spending: c.engine.Spend(), call: c.clone()}
	c.shadow = s
	s.mu.Lock()
	defer s.mu.Unlock()
	message, _ := s.call.Message.(*recordedMessage)
	s.admit() // which routes it, and so records the fields that rules ask for
	if message != nil {
		message.source = nil
	}
}

// clone returns a call with the same budgets, which outlives c and its caller's data.
func (c *call) clone() *call {
	own := c.options
	o := options{Options: own.Options, plan: own.plan, account: own.account, zone: own.zone, member: own.member}
	o.Job, o.Amendable = nil, false
	ctx := context.WithValue(deadlineOnly(c.Request.Context()), optionsKey{}, &o)
	req := c.Request.Clone(ctx)
	req.Body, req.GetBody = nil, nil
	req.Cancel = nil //nolint:staticcheck // deprecated, but still part of the contract

	clone := calls.Get().(*call)
	clone.begin(c.transport, req)
	clone.op, clone.safe = c.op, c.safe
	clone.membersToken = c.membersToken
	clone.engine.DeadlineIsForWait = c.engine.DeadlineIsForWait
	if c.body.Looked() {
		clone.body.Set(bytes.Clone(c.Body()))
	}
	if c.Message != nil {
		clone.Message = &recordedMessage{source: c.Message, fields: map[string]string{}}
	}
	return clone
}

// admit is call.admit, without waiting.
func (s *shadow) admit() {
	c := s.call
	s.admitted = false
	refusal := c.route()
	switch {
	case !c.destination.Observing():
		s.finish()
	case refusal != nil:
		c.engine.Count(refusal)
		s.entered(refusal)
	case c.exempt:
		s.finish()
	default:
		waits, err := c.engine.Queue(s.woken)
		if !waits {
			s.entered(err)
		}
	}
}

func (s *shadow) woken() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.entered(s.call.engine.Await())
	s.catchUp()
}

// entered acts on the end of the shadow's wait.
func (s *shadow) entered(err error) {
	c := s.call
	if c.startsOver(err) {
		s.admit()
		return
	}
	if err != nil {
		s.held = true
		s.finish()
		return
	}
	c.engine.Send()
	s.admitted, s.held = true, c.engine.WasQueued()
	if s.held {
		s.lag = time.Since(s.began)
	}
}

func (s *shadow) finish() {
	s.settled.FreeSlots()
	s.call.finish()
	s.call, s.steps = nil, nil
}

// follow has the shadow do what the real call does now.
func (s *shadow) follow(do func() (done bool)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.call != nil {
		s.steps = append(s.steps, step{time.Since(s.began), do})
		s.catchUp()
	}
}

// catchUp takes the steps that are due.
func (s *shadow) catchUp() {
	for s.admitted && s.timer == nil && len(s.steps) > 0 {
		next := s.steps[0]
		if wait := s.lag + next.after - time.Since(s.began); wait > 0 {
			s.timer = time.AfterFunc(wait, s.due)
			return
		}
		done := next.do()
		if done && s.call != nil { // or the shadow has ended, and has no steps left
			s.steps = s.steps[1:]
		}
	}
}

func (s *shadow) due() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.timer = nil
	s.catchUp()
}

// A realAnswer is what the real call got, as its shadow is to get it.
type realAnswer struct {
	outcome engine.Outcome
	reprice bool
	took    time.Duration
	// tooQuick says that a throttle has been replaced by a pass, which would have taken longer.
	tooQuick bool
}

// assumePass takes the shadow's attempt to have passed, although the real call was throttled.
func (a *realAnswer) assumePass() {
	a.outcome = engine.Outcome{}
	a.tooQuick = true
}

// answer takes in the real call's verdict. status is zero for an Op.
func (s *shadow) answer(v *Verdict, status int) {
	a := &realAnswer{reprice: v.Reprice}
	v.copyTo(&a.outcome)
	a.outcome.Status = status

	s.mu.Lock()
	held := s.held || !s.admitted
	s.mu.Unlock()
	prevented := s.spending.Answer(&a.outcome, held)
	switch {
	case prevented:
		a.assumePass()
	case held: // what the answer says of the quota is old by the time that the shadow goes
		a.outcome.Quotas, a.outcome.Slowdowns = nil, nil
	}
	a.took = time.Since(s.began)
	s.follow(func() bool { return s.settle(a) })
}

// settle is the step in which the shadow is answered. If it would have been sent
// again, it goes back to the queue, and that attempt is taken to pass.
func (s *shadow) settle(a *realAnswer) (done bool) {
	if a.tooQuick {
		s.lag += max(0, s.spending.UsualTime()-a.took)
		a.tooQuick = false
		return false
	}
	c := s.call
	if a.reprice {
		c.engine.Reprice()
	}
	c.settleCaps(&a.outcome)
	s.settled = c.engine.Settle(&a.outcome)
	if !c.mayRepeat(Kind(a.outcome.Kind)) {
		return true
	}
	a.assumePass()
	s.settled.FreeSlots()
	s.admit()
	return false
}

// amend takes in the usage, or the throttle, that came after the answer.
func (s *shadow) amend(v Verdict) {
	if s == nil {
		return
	}
	var outcome engine.Outcome
	v.copyTo(&outcome)
	later := Verdict{Used: slices.Clone(v.Used), Reprice: v.Reprice}
	prevented := s.spending.Amend(&outcome)
	if !prevented {
		later.Kind, later.Wait = v.Kind, v.Wait
		later.Rules = slices.Clone(v.Rules)
	}
	s.follow(func() bool {
		amend(s.settled, later)
		return true
	})
}

// fail takes in a network fault.
func (s *shadow) fail(neverLeft bool) {
	if s == nil {
		return
	}
	if neverLeft {
		s.spending.Cancel()
	}
	s.follow(func() bool {
		s.call.engine.Fail(neverLeft)
		return true
	})
}

// cancel says that the real call was not made after all.
func (s *shadow) cancel() {
	if s == nil {
		return
	}
	s.spending.Cancel()
	s.follow(func() bool {
		s.call.engine.Withdraw()
		return true
	})
}

// end says that the real call is over, body and all.
func (s *shadow) end() {
	if s == nil {
		return
	}
	s.follow(func() bool {
		s.finish()
		return true
	})
}

// observeResponse hands the response to the caller as it came, and tells the shadow of it.
func (c *call) observeResponse(resp *http.Response) *http.Response {
	var v Verdict
	c.classify(resp, &v)
	resp, c.reply.response = c.reply.response, nil
	c.shadow.answer(&v, resp.StatusCode)
	if !httpbody.Present(resp.Body) {
		return resp
	}
	return c.watchBody(resp, nil, v.AtEnd)
}

// takeShadow returns the shadow of a permit that pays for c, or nil. p may be nil.
func (p *Permit) takeShadow(c *call) *shadow {
	if p == nil {
		return nil
	}
	state := p.state
	state.mu.Lock()
	defer state.mu.Unlock()
	s := state.shadow
	if s == nil || state.call == nil || !c.engine.SameHost(&state.call.engine) {
		return nil
	}
	state.call.finish()
	state.call, state.shadow = nil, nil
	return s
}

// deadlineOnly returns a context with the values and the deadline of ctx, which never ends.
func deadlineOnly(ctx context.Context) context.Context {
	deadline, has := ctx.Deadline()
	return endless{context.WithoutCancel(ctx), deadline, has}
}

type endless struct {
	context.Context
	deadline    time.Time
	hasDeadline bool
}

func (e endless) Deadline() (time.Time, bool) { return e.deadline, e.hasDeadline }

// A recordedMessage keeps the fields that rules have asked of a Message, since its owner
// may change it while the shadow waits.
type recordedMessage struct {
	source Message // nil once the real call has gone
	fields map[string]string
}

func (m *recordedMessage) Field(path string) string {
	if m.source != nil {
		m.fields[path] = m.source.Field(path)
	}
	return m.fields[path]
}

func (m *recordedMessage) Body() []byte {
	if m.source == nil {
		return nil
	}
	return m.source.Body()
}
