package pace

import "time"

// Clients that never slow down take whatever a cut leaves them, so cuts bring no relief, and
// less gets through each time. Our own replicas look much the same for a while, and pushing
// back would cost them calls. So the pacer holds its ground only if yielding costs calls
// too, because more are asked for than get through. A plain limit can look like that after a
// burst, so it gives the ground up again if holding it lets little more through.

const (
	// It takes so many cuts in vain, over so long, in which what gets through falls to this share,
	contestCuts, contestTime, contestFall = 2, 30 * time.Second, 0.5
	// while calls are asked for at so many times that, and so many more.
	unservedFactor, unservedCalls = 1.3, 5
	// Each call that is asked for is then allowed so many attempts,
	groundAttempts = 4
	// for so many times as long as it took to find out.
	groundTime = 5

	// Each further cut in vain is evidence too, so the share rises by this, up to a limit.
	fallPerCut, slightestFall = 0.1, 0.7
	// A cycle with fewer calls than this may draw few throttles by luck, so the whole contest is judged instead.
	tellingCalls = 40

	// A stand is judged once so many calls would have passed without it, and after so many times the longest stall.
	trialCalls, trialStalls = 15, 3
	// It must let so many times more through than the last cut did, or this share of what was asked for.
	leastGain, enoughServed = 1.6, 0.9
)

// A contest is a series of cuts that have not stopped the throttles.
type contest struct {
	since      Instant
	cuts       int
	asked      float64 // calls
	most, last float64 // the calls a second that got through: at best, and after the last cut
	answers    tally   // of all its cycles
}

// add takes in a cycle that ended in an alarm, and reports whether the contest is being lost.
// paced says that the cycle followed a cut.
func (c *contest) add(now Instant, ended *cycle, paced bool) (losing bool) {
	span := max(now-ended.began, time.Millisecond)
	got := ended.passed() / span.Seconds()
	if !paced {
		// What passed before the first throttle may be a burst that was saved up, and the rate that follows is no fall from that.
		saved := ended.passed() - ended.refilled
		*c = contest{since: now, most: ended.refilled/span.Seconds() + saved/max(span, contestTime).Seconds()}
		return false
	}
	answers := tally{ended.calls + ended.wasted, ended.refused + ended.wasted}
	c.answers = c.answers.plus(answers)
	if answers.calls < tellingCalls {
		answers = c.answers
	}
	if answers.share() <= MostStrays {
		*c = contest{since: now, most: got}
		return false
	}
	c.cuts++
	c.most, c.last = max(c.most, got), got
	lasting := c.cuts >= contestCuts && now-c.since >= contestTime
	fall := min(contestFall+fallPerCut*float64(c.cuts-contestCuts), slightestFall)
	return lasting && got <= fall*c.most && c.asked > unservedFactor*c.answers.passed()+unservedCalls
}

// Asked counts a new call that has to wait.
func (p *Pacer) Asked() { p.contest.asked++ }

// A stand is a time in which the pacer holds its ground. The zero stand is over.
type stand struct {
	since, judgedFrom, until Instant
	passed                   float64 // calls
	needed                   float64 // calls a second
}

func (s *stand) isInVain(now Instant) bool {
	judged := now > s.judgedFrom && now < s.until
	return judged && s.passed < s.needed*(now-s.since).Seconds()
}

func (p *Pacer) holdGround(now Instant) {
	took := now - p.contest.since
	asked := p.contest.asked / took.Seconds()
	rate := groundAttempts * asked
	trial := max(seconds(trialCalls/p.contest.last), trialStalls*p.longest)
	p.stand = stand{since: now, judgedFrom: now + trial, needed: min(leastGain*p.contest.last, enoughServed*asked)}
	p.pace.begin(now, curve{low: rate, high: rate, doubling: usualDoubling})
	p.endStandAt(now + groundTime*took)
	p.noise = noise{}
	p.cuts, p.testUntil = 1, 0
}

// endStandAt sets the time from which the pace climbs, and throttles count towards a new contest.
func (p *Pacer) endStandAt(end Instant) {
	p.stand.until = end
	p.pace.climbFrom(end)
	p.contest = contest{since: end}
	p.cycle.restart(end)
}

// JudgeStand stops holding the ground if that has gained too little.
func (p *Pacer) JudgeStand(now Instant) {
	if p.stand.isInVain(now) {
		p.endStandAt(now)
	}
}

// HoldsGround reports whether a throttle that states this wait is put down to other
// clients, and should slow nothing down.
func (p *Pacer) HoldsGround(now Instant, wait time.Duration) bool {
	return now < p.stand.until && wait <= 2*p.longest+LongStall
}
