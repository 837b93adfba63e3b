package calendar

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/throttle/throttle/budget"
)

const start = 1_900_000_000 * time.Second

// unspent returns a need of one unit, from a budget of which nothing is spent.
func unspent(limit budget.Limit) Need {
	return Need{Key: 1, Limit: limit, Units: 1, Room: limit.Size(), Look: func(amounts []int64, _ bool) Reading {
		return Reading{Left: limit.Size(), FreeAt: make([]instant, len(amounts))}
	}}
}

func bookOn(c *calendar, n Need, notBefore instant) instant {
	return book(&Request{Now: start, NotBefore: notBefore, Needs: []Need{n}}, &pages{byKey: map[uint64]page{n.Key: c}})
}

func TestScatteredBookingsStayInOrderAndSmall(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, limit := range []budget.Limit{
		budget.SlidingWindow(3, time.Second), budget.SlidingWindow(50, time.Minute), budget.OnClock(40, time.Hour, time.UTC),
		budget.TokenBucket(1, time.Second, 9), budget.SlidingCounter(7, time.Minute), budget.LeakyBucket(1, 3000*24*time.Hour),
	} {
		var c calendar
		for range 5000 {
			notBefore := start + 1 + time.Duration(random.Int64N(int64(10*time.Hour)))
			if at := bookOn(&c, unspent(limit), notBefore); at < notBefore {
				t.Fatalf("%v: a call was booked %v too early", limit, notBefore-at)
			}
			for i := 1; i < len(c.runs); i++ {
				if c.runs[i].from <= c.runs[i-1].from {
					t.Fatalf("%v: the runs are out of order: %v", limit, c.runs)
				}
			}
		}
		if saved := c.encode(); len(saved) > 2000 || !bytes.Equal(decode(saved).encode(), saved) {
			t.Errorf("%v: the calendar takes %d bytes, and is read back as %v", limit, len(saved), decode(saved))
		}
	}
}

// Replicas work out slightly different times for the same window.
func TestCallJustBeforeARunJoinsItsWindow(t *testing.T) {
	var c calendar
	limit, opens := budget.SlidingWindow(4, time.Hour), start+time.Hour
	bookOn(&c, unspent(limit), opens+2*time.Millisecond)
	for i := 2; i <= 5; i++ {
		if at := bookOn(&c, unspent(limit), opens); (at < opens+time.Hour) != (i <= 4) {
			t.Errorf("call %d was booked %v after the window opens", i, at-opens)
		}
	}
}

func TestGuessIsNotBelievedForLong(t *testing.T) {
	var (
		c    calendar
		last instant
	)
	for range 100_000 {
		n := unspent(budget.LeakyBucket(1, time.Minute))
		n.Guess = true
		last = bookOn(&c, n, start+1)
	}
	if days := (last - start).Hours() / 24; days > 3 {
		t.Errorf("a guess put a job off for %.0f days", days)
	}
}

func TestLocalKeepsABoundedNumberOfCalendars(t *testing.T) {
	var l Local
	defer l.Clear()
	for key := range uint64(2 * maxLocal) {
		n := unspent(budget.LeakyBucket(1, time.Hour))
		n.Key = key
		l.Book(&Request{Now: start, NotBefore: start + 1, Needs: []Need{n}})
	}
	if len(l.pages) > maxLocal {
		t.Errorf("%d calendars are kept", len(l.pages))
	}
}

func FuzzDecode(f *testing.F) {
	limits := []budget.Limit{budget.SlidingWindow(5, time.Hour), budget.TokenBucket(5, time.Second, 9), budget.Monthly(3, time.UTC)}
	for _, limit := range limits {
		var c calendar
		bookOn(&c, unspent(limit), start+1)
		bookOn(&c, unspent(limit), start+1000*time.Hour)
		f.Add(c.encode())
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, limit := range limits {
			if at := bookOn(decode(data), unspent(limit), start+1); at <= start {
				t.Errorf("%v: a call was booked in the past", limit)
			}
		}
	})
}

// A job that will not wait is refused even if it is only a nanosecond early.
func TestTurnsDoNotDriftAheadOfABucket(t *testing.T) {
	n := unspent(budget.TokenBucket(3, 4*time.Second, 6))
	if three := 3 * n.refill(1); three < 4*time.Second {
		t.Errorf("three turns take %v, and the bucket needs 4s", three)
	}
}
