package pause

import (
	"testing"
	"time"
)

const (
	start = Instant(1e18)
	sec   = time.Second
)

type call struct {
	who            Identity
	deadline, told Instant
}

func (c call) Identity() Identity { return c.who }
func (c call) Deadline() Instant  { return c.deadline }
func (c call) HasDeadline() bool  { return false }
func (c call) ToldUntil() Instant { return c.told }

// A rig is a Lane with a clock, whose calls are answered at once.
type rig struct {
	Lane
	now          Instant
	sent, passes uint32
}

// working returns a rig in which calls have been passing.
func working() *rig { return &rig{now: start, sent: 100, passes: 100} }

// call returns one that may wait for 10 s.
func (r *rig) call(caller, route, object uint64) call {
	who := Identity{Caller: caller, Route: caller<<8 + route, Target: caller<<32 + route<<16 + object}
	return call{who: who, deadline: r.now + 10*sec}
}

func (r *rig) send(c call) Sending {
	r.sent++
	return Sending{At: r.now, Number: r.sent, Sample: true, Probe: r.Sent(r.now, c)}
}

func (r *rig) refuse(c call, wait time.Duration) Verdict {
	s := r.send(c)
	r.ProbeLanded()
	return r.Refused(r.now, Refusal{Sending: s, Wait: wait, Passes: r.passes}, c)
}

func (r *rig) pass(c call) (Ending, bool) {
	s := r.send(c)
	r.ProbeLanded()
	r.passes++
	return r.Passed(r.now, s, c)
}

// try waits for the call's turn, and reports false if the pause refuses it.
func (r *rig) try(c call) bool {
	h := r.Hold(r.now, c)
	if h.StatedUntil > c.deadline {
		return false
	}
	r.now = max(r.now, h.Until)
	return true
}

func TestALongWaitBindsByLikeness(t *testing.T) {
	r := working()
	for object := uint64(0); r.try(r.call(1, 1, object)); object++ {
		r.refuse(r.call(1, 1, object), start+14*time.Hour-r.now)
	}
	for name, c := range map[string]struct {
		call call
		sent bool
	}{
		"another object": {r.call(1, 1, 99), false},
		"another route":  {r.call(1, 2, 0), true},
		"another caller": {r.call(2, 1, 0), true},
	} {
		if h := r.Hold(r.now, c.call); (h.StatedUntil <= r.now) != c.sent || h.PerCall == c.sent {
			t.Errorf("%s: got %+v, want it sent: %v", name, h, c.sent)
		}
	}
}

func TestProbesOfABanAreRationed(t *testing.T) {
	for _, c := range []struct {
		replicas, least, most int
		restarts              bool
	}{{1, 20, 26, false}, {10, 8, 14, false}, {1, 8, 12, true}} {
		r, refused := working(), 0
		for object := uint64(0); r.now < start+time.Hour-time.Minute; object++ {
			wait := start + time.Hour - r.now
			if c.restarts {
				wait = time.Hour
			}
			if next := r.call(1, 1, object); r.try(next) {
				r.refuse(next, wait)
				r.Share(c.replicas)
				refused++
			}
			r.now += sec / 10
		}
		if refused < c.least || refused > c.most {
			t.Errorf("%+v: %d calls were refused", c, refused)
		}
	}
}

func TestACallThatCanWaitDoesNotProbe(t *testing.T) {
	r := working()
	c := r.call(1, 1, 1)
	r.refuse(c, time.Minute)
	c.deadline = r.now + time.Hour
	if h := r.Hold(r.now+30*sec, c); h.StatedUntil != start+time.Minute {
		t.Errorf("got %+v", h)
	}
}

func TestAnEarlyPassNarrowsLaterWaits(t *testing.T) {
	r := working()
	r.refuse(r.call(1, 1, 1), time.Hour)
	r.now += sec
	if e, ended := r.pass(r.call(1, 1, 2)); !ended || e.Run {
		t.Fatalf("got %+v, %v", e, ended)
	}
	excused := 0
	for r.refuse(r.call(1, 1, uint64(10+excused)), time.Hour) == Excused {
		excused++
	}
	if excused != mostExcused {
		t.Errorf("%d long waits were excused, want %d", excused, mostExcused)
	}
}

func TestAURLThatFailsByItselfIsExcused(t *testing.T) {
	r := working()
	var verdicts [4]Verdict
	for i := range verdicts {
		verdicts[i] = r.refuse(r.call(1, 1, 7), sec)
		r.now += 2 * sec
		r.pass(r.call(1, 1, 8))
	}
	if want := [...]Verdict{Began, Noted, Excused, Excused}; verdicts != want {
		t.Errorf("got %v, want %v", verdicts, want)
	}
}

func TestACertainWaitIsNeverProbed(t *testing.T) {
	r := working()
	c := r.call(1, 1, 1)
	r.Refused(r.now, Refusal{Sending: r.send(c), Wait: time.Hour, Passes: r.passes, Certain: true}, c)
	r.now += 30 * time.Minute
	if r.try(r.call(1, 1, 1)) || r.try(r.call(2, 2, 2)) {
		t.Error("a call went")
	}
}

func TestHearsayBindsOnlyOnceItIsHeeded(t *testing.T) {
	for passes, wantHearsay := range map[uint32]Hearsay{0: Undated, 100: NoHearsay} {
		r := &rig{now: start}
		r.Adopt(r.now, Heard{Until: start + time.Hour, Passes: passes})
		if got := r.Hearsay(r.now); got != wantHearsay || !r.try(r.call(1, 1, 1)) {
			t.Errorf("after %d passes: it is %v, or it binds", passes, got)
		}
		r.Heed(r.now)
		if bound := !r.try(r.call(1, 1, 1)); bound != (passes == 0) {
			t.Errorf("after %d passes and Heed: bound is %v", passes, bound)
		}
	}
}

func TestAProbeThatWasNeverSentKeepsItsTurn(t *testing.T) {
	r := working()
	r.Adopt(r.now, Heard{Until: r.now + time.Hour})
	r.Heed(r.now)
	r.now += time.Minute
	c := r.call(1, 1, 1)
	probe := r.send(c)
	r.ProbeLanded()
	if h := r.Hold(r.now, c); h.Until <= r.now {
		t.Fatalf("the probe has not used a turn: %+v", h)
	}
	r.ProbeWithdrawn(probe, c)
	if h := r.Hold(r.now, c); h.Until > r.now {
		t.Errorf("the call is held for %v", h.Until-r.now)
	}
}
