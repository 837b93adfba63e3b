package quota

import (
	"testing"
	"time"

	"github.com/throttle/throttle/retryafter"
)

const (
	start = Instant(1e18)
	reset = start + time.Minute
)

type call struct {
	route  uint64
	leaves int64
}

func (call) Cost(string) int64                    { return 1 }
func (c call) RouteHash() uint64                  { return c.route + 1 }
func (c call) Leaves(string, string, int64) int64 { return c.leaves }

// answer sends a call, and takes in a report of 100 a minute.
func answer(ms *Meters, now Instant, c call, r Report) Result {
	ms.Sent(now, c)
	ms.Landed(c, r.Flying == 0)
	r.Limit, r.Reset, r.SentAt = 100, reset-now, now
	result := ms.Read(now, &r, c)
	if !r.Throttled {
		ms.Passed(now, c)
	}
	return result
}

func left(n int64) Report { return Report{Quota: retryafter.Quota{Remaining: n}} }

func spent(ms *Meters, c call) bool { return max(ms.SpentUntil(start+10*time.Second, c)) == reset }

func TestTrust(t *testing.T) {
	throttle, crowded := Report{Throttled: true}, Report{Throttled: true, Flying: 15}
	for name, c := range map[string]struct {
		answers []Report
		spent   bool
	}{
		"untested":                         {[]Report{left(0)}, false},
		"a throttle agrees":                {[]Report{left(0), throttle}, true},
		"a call passes against it":         {[]Report{left(0), left(0)}, false},
		"and then a throttle agrees":       {[]Report{left(0), left(0), throttle}, true},
		"tied to a rule":                   {[]Report{{Rule: "core"}}, true},
		"a rule does its work":             {[]Report{{Covered: true}, {Covered: true, Throttled: true}}, false},
		"a throttle among calls that pass": {[]Report{left(90), crowded}, false},
		"the same, when it was low":        {[]Report{left(3), crowded}, true},
	} {
		var ms Meters
		for i, r := range c.answers {
			answer(&ms, start+time.Duration(i)*time.Second, call{}, r)
		}
		if got := spent(&ms, call{}); got != c.spent {
			t.Errorf("%s: spent is %v", name, got)
		}
	}
}

func TestAMeterBindsTheRoutesThatReportIt(t *testing.T) {
	var ms Meters
	for route := range uint64(3) {
		if spent(&ms, call{route: 9}) {
			t.Errorf("after %d routes it binds another", route)
		}
		answer(&ms, start, call{route: route}, Report{Throttled: true})
	}
	if !spent(&ms, call{route: 9}) {
		t.Error("three routes share it, and it does not bind a fourth")
	}
}

func TestNoMoreFlyThanRemain(t *testing.T) {
	for leaves, want := range map[int64]int{0: 30, 20: 10} {
		var ms Meters
		c := call{leaves: leaves}
		answer(&ms, start, c, left(30))
		flying := 0
		for ; flying < 100; flying++ {
			if at, _ := ms.ReadyAt(start, c); at > start {
				break
			}
			ms.Sent(start, c)
		}
		if flying != want {
			t.Errorf("leaving %d, %d calls went, want %d", leaves, flying, want)
		}
	}
}

func TestWhatMustBeLeftNeedsNoTestAndHoldsNoOtherCall(t *testing.T) {
	var ms Meters
	answer(&ms, start, call{}, left(20))
	all, own := ms.SpentUntil(start, call{leaves: 20})
	if all != 0 || own != reset || spent(&ms, call{leaves: 19}) {
		t.Errorf("it holds all until %v, and the call until %v", all, own-start)
	}
}

func TestABucketRefills(t *testing.T) {
	var ms Meters
	r := Report{Quota: retryafter.Quota{Limit: 60, Reset: time.Minute, Refills: true}, SentAt: start}
	ms.Read(start, &r, call{})
	for leaves, want := range map[int64]time.Duration{0: time.Second, 9: 10 * time.Second} {
		if at, _ := ms.ReadyAt(start, call{leaves: leaves}); at != start+want {
			t.Errorf("leaving %d, a call may go after %v, want %v", leaves, at-start, want)
		}
	}
}
