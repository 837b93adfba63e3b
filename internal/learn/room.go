package learn

import "time"

const (
	longestRoom = 5 * time.Second
	// headStart keeps the calls that follow from reaching the provider first.
	headStart = 100 * time.Millisecond
)

// room is a short hold on a lane around one of a call's last attempts, so that
// others do not take its chance. It is a guess.
type room struct {
	from, until Instant
	awaited     bool    // the attempt has yet to go
	nextTry     Instant // with no sign of a limit; lifted when a call passes late
}

// MakeRoom takes in a call that will be sent again at the given time.
func (s *State) MakeRoom(now, attemptAt Instant, r Retry) {
	switch {
	case r.Left == 1 && s.limited(now):
		s.room.before(attemptAt, min(max(r.Wait, time.Second), longestRoom))
	case r.Left <= 2 && r.Refusals > 1 && r.Wait > 0 && now >= s.room.nextTry:
		// A wait that is rounded up brings a call back just after others have filled the next
		// window, every time. It then looks as if it failed by itself, and only room can tell.
		s.room.before(attemptAt, time.Second)
		s.room.nextTry = attemptAt + time.Minute
	}
}

func (r *room) before(attemptAt Instant, length time.Duration) {
	r.from, r.until, r.awaited = attemptAt-length, attemptAt, true
}

func (r *room) readyAt(now Instant) Instant {
	if now < r.from {
		return 0
	}
	return r.until
}

func (r *room) sent(now Instant) {
	if r.awaited && now >= r.until {
		r.until, r.awaited = now+headStart, false
	}
}
