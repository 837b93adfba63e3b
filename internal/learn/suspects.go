package learn

import "slices"

// suspects are the targets and callers that were refused and have not passed
// since, the latest last.
type suspects []suspect

type suspect struct {
	id      uint64
	strikes int32  // times that it was refused again after others had passed
	passed  uint32 // the Traffic's count when it was last refused
}

const maxSuspects = 64

// blame notes a refusal. It reports whether the call's target or caller fails by
// itself: it keeps being refused while others pass.
func (s *suspects) blame(who Identity, t *Traffic) (known bool) {
	for _, id := range [...]uint64{who.Target, who.Caller} {
		entry := suspect{id: id, passed: t.passed}
		if i := slices.IndexFunc(*s, func(e suspect) bool { return e.id == id }); i >= 0 {
			entry = (*s)[i]
			if entry.passed != t.passed {
				entry.strikes, entry.passed = entry.strikes+1, t.passed
			}
			known = known || entry.strikes >= 2
			*s = slices.Delete(*s, i, i+1)
		} else if len(*s) == maxSuspects {
			*s = slices.Delete(*s, 0, 1)
		}
		*s = append(*s, entry)
	}
	return known
}

// clear acquits the target and the caller of a call that has passed.
func (s *suspects) clear(who Identity) {
	*s = slices.DeleteFunc(*s, func(e suspect) bool { return e.id == who.Target || e.id == who.Caller })
}
