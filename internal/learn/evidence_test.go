package learn

import (
	"strings"
	"testing"
)

// recordOf takes calls in the order of sending: x for one that was refused, and . for one that passed.
func recordOf(calls string) (r record) {
	for i, call := range calls {
		if call == 'x' {
			r.add(uint32(i + 1))
		}
	}
	return r
}

func TestRun(t *testing.T) {
	clean, noisy := strings.Repeat(".", 1000), strings.Repeat("x.........", 100)
	for name, c := range map[string]struct {
		calls string
		want  bool
	}{
		"one refusal":                      {clean + "x", false},
		"two after a clean history":        {clean + "xx", true},
		"four with no history":             {"xxxx", false},
		"six with no history":              {"xxxxxx", true},
		"four where strays are common":     {noisy + "xxxx", false},
		"six where strays are common":      {noisy + "xxxxxx", true},
		"every second call":                {clean + "x.x.x.x", true},
		"every fourth call, however long":  {clean + strings.Repeat("...x", 50), false},
		"a run that later calls have left": {"xxxxxx" + clean + "x", false},
	} {
		r := recordOf(c.calls)
		if _, got := r.run(2, 0); got != c.want {
			t.Errorf("%s: run is %v, want %v", name, got, c.want)
		}
	}
}

func TestRecordIgnoresTheOrderOfAnswers(t *testing.T) {
	var inOrder, mixed record
	for _, number := range []uint32{3, 70, 71, 200} {
		inOrder.add(number)
	}
	for _, number := range []uint32{71, 3, 200, 70} {
		mixed.add(number)
	}
	if inOrder != mixed {
		t.Errorf("got %+v, want %+v", mixed, inOrder)
	}
}
