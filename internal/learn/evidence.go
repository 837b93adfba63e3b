package learn

import (
	"math"
	"math/bits"
)

// A record remembers which of the latest calls were refused, in the order in
// which they were sent. The order of the answers would mislead, since refusals
// come back sooner.
type record struct {
	latest  [4]uint64 // bit i is for the call numbered newest-i
	newest  uint32
	refused float64 // among calls
	calls   float64 // since the last restart, up to recordMemory
}

const (
	recordLength = 256
	recordMemory = 1000

	// runSurprise is the log of the odds against a run coming about by chance: 100,000 to 1.
	runSurprise = 11.5
)

func (r *record) add(number uint32) {
	if ahead := int32(number - r.newest); ahead > 0 {
		r.shift(int(ahead))
		r.newest, r.calls = number, r.calls+float64(ahead)
		if r.calls > recordMemory {
			r.refused, r.calls = r.refused*recordMemory/r.calls, recordMemory
		}
	}
	if age := r.newest - number; age < recordLength {
		r.latest[age/64] |= 1 << (age % 64)
		r.refused++
	}
}

// shift ages the record by so many calls.
func (r *record) shift(by int) {
	word := func(i int) uint64 {
		if i < 0 {
			return 0
		}
		return r.latest[i]
	}
	for i := len(r.latest) - 1; i >= 0; i-- {
		r.latest[i] = word(i-by/64)<<(by%64) | word(i-by/64-1)>>(64-by%64)
	}
}

// restart forgets the refusals so far, once they have been put down to a limit.
func (r *record) restart(t *Traffic) { *r = record{newest: t.sent} }

// chance returns how likely a call is to be refused for no shared reason, judging
// by all but the last calls, of which so many were refused. It starts at 10%, and
// stays between the noise and a quarter.
func (r *record) chance(refused, calls int, noise float64) float64 {
	return min(max((max(0, r.refused-float64(refused))+1)/(max(0, r.calls-float64(calls))+10), noise), 0.25)
}

// run reports whether at least half of some stretch of the latest calls were
// refused, and too many for chance. If so it gives that chance.
func (r *record) run(atLeast int, noise float64) (chance float64, found bool) {
	refused := 0
	for i, word := range r.latest {
		for ; word != 0; word &= word - 1 {
			calls := 64*i + bits.TrailingZeros64(word) + 1
			if refused++; refused < atLeast || 2*refused < calls {
				continue
			}
			if chance := r.chance(refused, calls, noise); surprise(refused, calls, chance) >= runSurprise {
				return chance, true
			}
		}
	}
	return r.chance(1, 1, noise), false
}

// surprise is the log of how much better k refusals in n calls fit their own
// share than the given one.
func surprise(k, n int, chance float64) float64 {
	share := float64(k) / float64(n)
	s := float64(k) * math.Log(share/chance)
	if k < n {
		s += float64(n-k) * math.Log((1-share)/(1-chance))
	}
	return s
}
