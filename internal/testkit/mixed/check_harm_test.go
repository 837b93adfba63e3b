package mixed

import (
	"testing"

	"github.com/throttle/throttle"
)

// crowd returns a call that waits from 1m to 1m2s, and is refused for a queue of two.
// One other call waits throughout, and one more for the instant of 1m1s.
func (r *record) crowd() *call {
	r.maxQueue = 2
	r.addCall(60*sec).sent(70*sec, accepted)
	r.addCall(61*sec).sent(61*sec, accepted)
	c := r.addCall(60 * sec)
	c.to = 62 * sec
	c.refused(throttle.ErrQueueFull)
	return c
}

func TestAQueueMustBeFullWhenACallIsDropped(t *testing.T) {
	for _, test := range []struct {
		name     string
		entrance *Entrance
		drops    []drop
		maxQueue int
		founded  bool
	}{
		{"full at the drop", viaHTTP, []drop{{host, 61 * sec}}, 2, true},
		{"one short", viaHTTP, []drop{{host, 61 * sec}}, 3, false},
		{"full just before", viaHTTP, []drop{{host, 61*sec + ms}}, 2, false},
		{"another host's drop", viaHTTP, []drop{{stranger, 61 * sec}}, 2, false},
		{"one of its ways was dropped", viaPool, nil, 2, true},
		{"one short for each way", viaPool, nil, 3, false},
	} {
		r := cleanRecord()
		c := r.crowd()
		c.entrance = test.entrance
		r.drops = test.drops
		r.maxQueue = test.maxQueue
		if got := r.founded(c); got != test.founded {
			t.Errorf("%s: founded is %t", test.name, got)
		}
	}
}

func TestHeadroomAccountsOnlyForWhatWasReported(t *testing.T) {
	for _, test := range []struct {
		name     string
		headroom float64
		told     report
		founded  bool
	}{
		{"only the headroom is left", 0.1, report{100, 10, 2 * 60 * sec}, true},
		{"one more is left", 0.1, report{100, 11, 2 * 60 * sec}, false},
		{"it has been reset", 0.1, report{100, 10, 59 * sec}, false},
		{"no reset was named", 0.1, report{100, 10, 0}, false},
		{"no headroom", 0, report{100, 1, 2 * 60 * sec}, false},
	} {
		r := cleanRecord()
		r.headroom = test.headroom
		r.calls[1].attempts[0].reports = []report{test.told}
		c := r.addCall(60 * sec)
		c.refused(throttle.ErrWaitTooLong)
		if got := r.founded(c); got != test.founded {
			t.Errorf("%s: founded is %t", test.name, got)
		}
	}
}

func TestSpentQuotaAccountsForARefusalUntilACallPasses(t *testing.T) {
	r := cleanRecord()
	r.calls[1].attempts[0].reports = []report{{100, 0, 2 * 60 * sec}}
	c := r.addCall(60 * sec)
	c.refused(throttle.ErrWaitTooLong)
	if !r.founded(c) {
		t.Error("the report does not account for the refusal")
	}
	r.addCall(30*sec).sent(30*sec, accepted)
	if r.founded(c) {
		t.Error("the report still accounts for it after a call has passed")
	}
}
