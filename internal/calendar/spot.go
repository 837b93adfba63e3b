package calendar

import (
	"math"
	"time"

	"github.com/throttle/throttle/internal/wire"
)

// A standing is how a job comes to a line.
type standing uint8

const (
	newcomer standing = iota // it has no place
	waiting                  // it has one
	passed                   // it had one, and now goes before the rest
)

// A spot is where a job stands, or would stand, in the line for one of its budgets.
type spot struct {
	*Claim
	job   *Job
	pages *pages
	line  *line

	standing standing
	tag      float64
	total    int64 // what the job needs, as far as it can have it in time
	ahead    int64 // what the jobs before it need
	seen     *forecast
}

// newSpot brings the claim's line up to date, and finds the job's place in it.
func newSpot(j *Job, c *Claim, p *pages) *spot {
	s := &spot{Claim: c, job: j, pages: p, line: p.line(c.Key, j.Now)}
	s.line.expire(j.Now)
	s.total = min(c.Total, max(c.Units, s.limits().most(j.Timeout)))
	s.dropAbsent()
	s.findPlace()
	return s
}

// limits returns a forecast that knows the limit, and nothing of what is spent.
func (s *spot) limits() *forecast {
	f := &forecast{Need: &s.Need, now: s.job.Now, perUnit: s.perUnit(), grain: 1}
	if s.line.Cost.scale() == 1 {
		f.grain = gcd(s.line.Grain, s.total)
	}
	return f
}

// single reports whether the job's first call is all that it needs of the budget.
func (s *spot) single() bool { return s.total == s.Units && !s.Later }

// forecast reads the real budget, which may take an exchange with a store.
func (s *spot) forecast() *forecast {
	if s.seen == nil {
		s.seen = s.limits()
		s.seen.Reading = s.pages.read(&s.Need)
	}
	return s.seen
}

// opening returns when any pause is over.
func (s *spot) opening() instant { return max(s.job.Now, s.forecast().HeldUntil) }

func (s *spot) held() bool { return s.opening() > s.job.Now }

// first returns the units that must be there before the job starts.
func (s *spot) first() int64 { return min(s.total, s.Room) }

// real returns what units in the line will take from the budget, in whole jobs.
func (s *spot) real(booked float64) int64 {
	const tolerance = 1e-3
	grain := float64(max(1, s.line.Grain))
	return int64(math.Round(math.Floor(booked/grain+tolerance) * grain * s.line.Cost.scale()))
}

// dropAbsent takes out of the line the units that the budget has offered in vain, beyond
// those that it keeps. It counts up to when the job was due, since the job queue has run
// everything that was due before.
func (s *spot) dropAbsent() {
	l, j := s.line, s.job
	if l.Order.empty() || j.DueAt <= l.Due {
		return
	}
	if s.held() || allowedFrom(j.Now, j.Forbidden) > j.Now {
		l.expect(s.timeOf(s.first()))
		return
	}
	each, scale := float64(max(1, l.Grain)), l.Cost.scale()
	jobs := math.Round(s.limits().wasted(l.Due, j.DueAt)/each/scale - nothing)
	lost := jobs*each - l.Absent
	if own := j.Ticket.place(s.Key); own.line == l.ID && j.cameForTurn() {
		lost = min(lost, l.Order.upTo(own.tag)-float64(own.units))
	} else if jobs >= lapseJobs && j.DueAt-l.Due >= lapseTime {
		l.lapse()
		return
	}
	if lost > 0 {
		l.Absent += lost
		l.Cost.Missing += l.Order.drop(lost)
	}
}

func (s *spot) findPlace() {
	l, own := s.line, s.job.Ticket.place(s.Key)
	inThisLine := own.line != 0 && own.line == l.ID
	switch {
	case inThisLine && own.tag > l.Order.Head:
		s.standing, s.tag = waiting, own.tag
		s.ahead = s.real(max(0, l.Order.upTo(own.tag)-float64(own.units)))
	case inThisLine || own.line != 0 && s.job.cameForTurn():
		s.standing = passed
	case !l.Order.empty():
		s.tag, _ = s.nextTag()
		s.ahead = s.real(l.Order.upTo(s.tag))
	}
}

func (s *spot) lastTag() *lastTag {
	return s.pages.lastTag(wire.Mix(s.Key, s.job.Tenant+1), s.job.Now)
}

// nextTag returns the tag for the tenant's next job: behind its others, or else, if the
// tenant is new, just before the next job of those that have many.
func (s *spot) nextTag() (tag float64, isNew bool) {
	const justBefore = 0.99
	l, step := s.line, float64(s.total)
	if last := s.lastTag(); last.Line == l.ID && last.Tag > l.Order.Head {
		return last.Tag + step, false
	}
	return max(l.Order.Head+justBefore*step, after(l.LastNew, step)), true
}

// after returns a tag that follows another closely.
func after(tag, step float64) float64 { return max(tag+hair*step, math.Nextafter(tag, math.Inf(1))) }

// takeTag gives the job its tenant's next tag.
func (s *spot) takeTag() {
	l, last := s.line, s.lastTag()
	tag, isNew := s.nextTag()
	s.tag, last.Tag = tag, tag
	if isNew {
		// Spread the tenants over each later round, so that an order can tell them apart.
		_, phase := math.Modf(float64(l.Newcomers) * math.Phi)
		last.Tag += phase * float64(s.total)
		l.LastNew = tag
		l.Newcomers++
	}
	last.Line = l.ID
}

// unattended reports whether the first job has not come for its turn, or cannot.
func (s *spot) unattended() bool {
	j, due := s.job, s.line.Due
	if j.queueIsBehind() {
		return j.Now >= due
	}
	saves := !s.windowed() && s.limits().wasted(due, j.Now) <= 0 // so its units can wait
	return j.Now > due+grace && !saves
}

// admits reports whether the job may start, as far as this budget goes. It leaves a
// pause, and the last word on one call, to the Transport's queue.
func (s *spot) admits() bool {
	ahead, owed := s.ahead, s.line.owed()
	if s.Guess || s.unattended() {
		ahead = 0
	}
	if ahead == 0 && owed == 0 && s.single() {
		return true
	}
	return s.hasRoom(ahead, s.job.safelyBy()) && s.hasRoom(ahead+owed, s.patience())
}

func (s *spot) hasRoom(behind int64, by instant) bool {
	return s.forecast().free(behind+s.first(), s.job.Now) <= by
}

// lateness returns by how much a job can come after one that is behind it in the line.
// A window's units keep, and its jobs were told their times from different forecasts.
func (s *spot) lateness() time.Duration {
	if s.windowed() {
		return max(grace, s.Limit.Period()/2)
	}
	return grace
}

// patience returns until when the job's calls can wait for those of jobs that have started.
func (s *spot) patience() instant {
	const longest = 30 * time.Second
	j := s.job
	if s.single() {
		return j.safelyBy()
	}
	perUnit := s.limits().perUnit
	spare := j.Timeout - times(s.total-s.first(), perUnit)
	// In another process its calls may all go first, which a job that has started must be able to bear.
	couldStarve := !s.windowed() && times(s.total, perUnit) > spare/2
	if couldStarve && s.line.owed() > 0 {
		return j.Now
	}
	return max(j.By, j.Now+min(spare/2, longest))
}

// timeOf returns when a job should come for the nth unit.
func (s *spot) timeOf(n int64) instant {
	f, forbidden := s.forecast(), s.job.Forbidden
	from := allowedFrom(s.opening(), forbidden)
	at := f.spaced(n, from, s.gap())
	switch {
	case len(forbidden) == 0:
		return at
	case f.windowed() && s.Limit.Period() > time.Hour: // its units keep until the morning
		free := min(at, f.free(n, from))
		return afterAllowed(free, at-free, forbidden)
	}
	return afterAllowed(from, at-from, forbidden)
}

// gap returns the nanoseconds between a window's units: enough to spread them out, and
// for the quicker limits on the same calls.
func (s *spot) gap() float64 {
	gap := float64(spread) / float64(s.Room)
	for i := range s.job.Claims {
		other := &s.job.Claims[i]
		sameCalls := other.Scope == 0 || other.Scope == s.Scope
		if other.Guess || !sameCalls || other.Limit.Period() >= s.Limit.Period() {
			continue
		}
		gap = max(gap, other.perUnit()*float64(other.Total)/float64(s.Total))
	}
	return min(gap, s.limits().perUnit)
}

// turn returns when the job should come back, as far as this budget goes.
func (s *spot) turn() instant {
	owed := s.line.owed()
	// A call that was owed is counted twice for a moment. Coming a window too soon
	// costs a run, but coming one too late leaves units unused.
	if s.windowed() && s.ahead >= s.Room/2 {
		owed -= min(owed, s.Room/doubtfulPart)
	}
	return s.timeOf(s.ahead + owed + s.first())
}

// One part in doubtfulPart of a window may have been counted twice.
const doubtfulPart = 10

// justMissed reports whether the job may yet get into a window that has room for it. A call
// that was owed is counted twice for a moment, and those before it may never come.
func (s *spot) justMissed() bool {
	j := s.job
	atFront := s.ahead == 0 || j.cameForTurn() && s.ahead < s.Room
	if j.Refused || !s.windowed() {
		return false
	}
	fitsButForDebts := s.line.owed() > 0 && s.hasRoom(s.ahead, j.By)
	return fitsButForDebts || atFront && s.hasRoom(0, j.By)
}

// rejoinAtHead puts a job that was passed behind only those that were passed before it.
func (s *spot) rejoinAtHead() {
	l := s.line
	s.tag = after(max(l.Order.Head, l.LastLate), float64(s.total))
	s.ahead = s.real(l.Order.upTo(s.tag))
}

// join gives the job a place in the line, if it has none.
func (s *spot) join(t *Ticket) {
	l := s.line
	l.begin()
	if s.standing != newcomer { // it has come, so it is not to be passed
		l.Reached = min(l.Reached, max(l.Order.Head, s.tag-float64(s.total)))
	}
	switch s.standing {
	case waiting:
		return
	case passed:
		l.LastLate = s.tag
		l.Cost.Missing = max(0, l.Cost.Missing-float64(s.total))
	case newcomer:
		s.takeTag()
	}
	if l.Order.empty() {
		l.Grain = 0
		l.expect(s.timeOf(s.first()))
	}
	l.Grain = gcd(l.Grain, s.total)
	l.Order.add(s.tag, float64(s.total))
	t.put(place{key: s.Key, line: l.ID, tag: s.tag, units: s.total})
}

// keepUntil keeps the notes about the job for long enough after its turn.
func (s *spot) keepUntil(turn instant) {
	until := turn + (turn - s.job.Now) + max(2*s.Limit.Period(), lapseTime)
	s.line.keep(until)
	if s.standing == newcomer {
		s.lastTag().keep(until)
	}
}

// toWake returns a series whose times have turned out to be much too late, or zero.
func (s *spot) toWake() uint64 {
	const leastGain = 15 * time.Second
	l, now := s.line, s.job.Now
	if stale := l.Stale; stale != 0 && now > l.WokenAt+grace { // for jobs that were being put off at the time
		l.Stale = 0
		return stale
	}
	if l.Promised < now+leastGain || now < l.WokenAt+wakeEvery {
		return 0
	}
	// In windows, the end of a line moves by a whole period when it moves by one job.
	const worthwhile = 1.1
	end := s.opening()
	if !s.Guess {
		all := s.real(l.Order.total()) + l.owed() + s.first()
		end = s.forecast().free(int64(worthwhile*float64(all)), end)
	}
	margins := (l.Promised - now) / 50 // which forecasts lose as their time comes closer
	if l.Promised < end+max(leastGain, margins) {
		return 0
	}
	l.Stale, l.Series = l.Series, newName()
	l.Promised, l.WokenAt = 0, now
	l.expect(s.timeOf(s.first()))
	return l.Stale
}
