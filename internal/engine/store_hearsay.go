package engine

import (
	"slices"
	"time"

	"github.com/throttle/throttle/internal/learn/pause"
	"github.com/throttle/throttle/internal/link"
)

// A process that has just started may find a doubtful pause in the store, and has no calls of
// its own to judge it by. If it always obeyed, one bad URL would stop a cron job for a day. If
// it always probed, every new process would call into a real ban. So it probes only if no
// replica has been throttled in that pause for a while.
//
// To tell that, a long pause has two marks beside it. Each is stored as the pause of a key that
// no call draws on.

// staleAfter is how long after the last throttle a replica that has only heard of a pause may probe it.
const staleAfter = 4 * time.Minute

// A mark is XORed with the ID of a paused budget, to make the mark's key. The values must never change.
type mark uint64

const (
	noMark mark = 0
	// datedMark outlasts the pause. It says that whoever paused also keeps recentMark, which
	// earlier releases do not.
	datedMark mark = 0x9d3c_51a7_0e84_b26f
	// recentMark lasts for staleAfter from the last throttle.
	recentMark mark = 0x47e1_c8b9_3a5d_f012
)

func (ch *charge) markKey(m mark) link.Key { return ch.rule.key(ch.id ^ uint64(m)) }

// datePause notes in the store that a call has just been throttled, in a pause that ends at until.
func (a *attempt) datePause(ch *charge, until, now Instant) {
	if until-now > staleAfter {
		a.dest.link.Pause(ch.markKey(datedMark), until+time.Minute, true, now)
		a.dest.link.Pause(ch.markKey(recentMark), now+staleAfter, true, now)
	}
}

// undatePause removes the marks of a pause that is over.
func (a *attempt) undatePause(ch *charge, now Instant) {
	for _, m := range [...]mark{datedMark, recentMark} {
		if a.dest.link.Paused(ch.markKey(m), now) {
			a.dest.link.Unpause(ch.markKey(m), now)
		}
	}
}

// inquiry returns the mark that a call must ask the store about, before it may probe the charge's pause.
func (c *Call) inquiry(ch *charge, now Instant) mark {
	l := ch.gate.learned
	probes := c.held && ch.sending.Probe
	if !probes || l == nil {
		return noMark
	}
	switch l.Hearsay(now) {
	case pause.Undated:
		return datedMark
	case pause.Dated:
		return recentMark
	default:
		return noMark
	}
}

// addInquiries adds a stake for each inquiry. A store names the longest pause that denies a claim.
func (c *Call) addInquiries(now Instant) {
	for i := range c.charges {
		ch := &c.charges[i]
		if m := c.inquiry(ch, now); m != noMark {
			c.stakes = append(c.stakes, link.Stake{Key: ch.markKey(m)})
		}
	}
}

// heardOfPause takes in that a pause in the store has denied the call's claim.
func (c *Call) heardOfPause(why link.Setback, now Instant) {
	key := c.stakes[why.Stake].Key
	for i := range c.charges {
		ch := &c.charges[i]
		switch key {
		case ch.key():
			c.adoptPause(ch, why, now)
			if c.inquiredAbout(ch) { // it has no datedMark, or the store would have named that longer pause
				c.heedPause(ch, now)
			}
		case ch.markKey(datedMark):
			ch.gate.learn().DatePause()
		case ch.markKey(recentMark):
			c.heedPause(ch, now)
		}
	}
}

// inquiredAbout reports whether the call's claim asked for a mark of the charge's pause.
func (c *Call) inquiredAbout(ch *charge) bool {
	return slices.ContainsFunc(c.stakes[len(c.charges):], func(s link.Stake) bool {
		return s.Key == ch.markKey(datedMark) || s.Key == ch.markKey(recentMark)
	})
}

func (c *Call) heedPause(ch *charge, now Instant) {
	ch.gate.learn().Heed(now)
	c.paused(ch, false, now)
}
