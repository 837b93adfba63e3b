package control_test

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/link/control"
	"github.com/throttle/throttle/internal/testkit/fleettest"
	"github.com/throttle/throttle/store"
)

func holding(t *testing.T, note string) control.Store {
	s := control.Store{Store: fleettest.InMemory(t, time.Now), Scope: 7, Stamp: 1_000_000, Now: time.Hour}
	if _, err := s.Exchange(t.Context(), &store.Batch{Scope: 7, Notes: []store.Note{{Key: 1, New: []byte(note), Keep: time.Hour}}}); err != nil {
		t.Fatal(err)
	}
	return s
}

// Stores hold such records, so every later release must read this one.
func TestVersion1(t *testing.T) {
	s := holding(t, `{"version":1,"pauses":[{"host":"a.example","rule":"r","key":18446744073709551615,"micros":3000000},{"micros":5}],`+
		`"resumes":[{"rule":"q","micros":9}]}`)
	got, news, err := s.Sync(t.Context(), control.Copy{}, nil)
	if err != nil {
		t.Fatal(err)
	}
	want := map[control.Scope]budget.Instant{{Host: "a.example", Rule: "r", Key: 1<<64 - 1}: time.Hour + 2*time.Second}
	if !maps.Equal(maps.Collect(news.All.All()), want) || !slices.Equal(news.Heard, []control.Command{{Scope: control.Scope{Rule: "q"}}}) {
		t.Errorf("%v, %v", news.All, news.Heard)
	}
	_, news, err = s.Sync(t.Context(), got, []control.Command{{Until: 2 * time.Hour}})
	if err != nil || news.Heard != nil {
		t.Errorf("the second time: %v, %v", news.Heard, err)
	}
}

func TestAnotherVersionIsNotOverwritten(t *testing.T) {
	for _, note := range []string{`{"version":2}`, "\x00"} {
		if _, _, err := holding(t, note).Sync(t.Context(), control.Copy{}, []control.Command{{}}); !errors.Is(err, budget.ErrStoreSetup) {
			t.Errorf("%q: %v", note, err)
		}
	}
}

// The release 34d35eb reads only the list.
func TestJournalReachesTheListWithinASecond(t *testing.T) {
	s := control.Store{Store: fleettest.InMemory(t, time.Now), Scope: 7, Stamp: 1_000_000, Now: time.Hour}
	var known control.Copy
	sync := func(commands ...control.Command) (listed int) {
		var err error
		known, _, err = s.Sync(t.Context(), known, commands)
		if err != nil {
			t.Fatal(err)
		}
		answer, _ := s.Exchange(t.Context(), &store.Batch{Scope: 7, Notes: []store.Note{{Key: 1}}})
		return bytes.Count(answer.Notes[0], []byte(`"key"`))
	}
	listed := 0
	for key := range uint64(100) {
		listed = sync(control.Command{Scope: control.Scope{Rule: "r", Key: key + 1}, Until: 2 * time.Hour})
	}
	if listed < 50 || listed == 100 {
		t.Errorf("%d of 100 pauses went straight to the list", listed)
	}
	s.Now += time.Second
	if !known.Due(s.Now) || sync() != 100 {
		t.Error("the rest did not follow")
	}
}
