package stored

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/wire"
	"github.com/throttle/throttle/store"
)

// This file recognises rules that have no name, after rules have been added,
// removed, reordered or edited. Redis's script has the same logic, in 2-rules.lua.
//
// Such a rule is taken to be the first of these that is known. Any other starts with nothing spent.
//
//  1. One with the same Match, Per, Unit and During, and the same size and period.
//  2. The same, with another size.
//  3. One at the same position that differs only in its limit, or only in its Match and During.

// firstSpare is the number after which rules are numbered whose own is taken.
const firstSpare = 1_000_000

// likenesses say when a rule is a known one, the surest first.
var likenesses = []func(known, r *store.Rule) bool{
	func(known, r *store.Rule) bool { return known.Calls == r.Calls && known.Limit == r.Limit },
	func(known, r *store.Rule) bool { return known.Calls == r.Calls && known.Period == r.Period },
	func(known, r *store.Rule) bool { // edited where it stands
		return known.Position == r.Position && (known.Calls == r.Calls || known.Limit == r.Limit)
	},
}

// NumberRules gives each rule the Number of the known rule that it is. A new rule keeps
// its own, unless that is taken. It returns the rules, and then the known ones
// that are not among them.
func NumberRules(known, rules []store.Rule) []store.Rule {
	taken, spare := map[int64]bool{}, int64(firstSpare)
	for _, k := range known {
		taken[k.Number], spare = true, max(spare, k.Number)
	}
	known, rules = slices.Clone(known), slices.Clone(rules)
	found := make([]bool, len(rules))
	for _, like := range likenesses {
		for i := range rules {
			r := &rules[i]
			if j := slices.IndexFunc(known, func(k store.Rule) bool { return like(&k, r) }); j >= 0 && !found[i] {
				r.Number, found[i] = known[j].Number, true
				known = slices.Delete(known, j, j+1)
			}
		}
	}
	for i := range rules {
		r := &rules[i]
		if !found[i] && taken[r.Number] {
			r.Number = spare + 1
		}
		taken[r.Number], spare = true, max(spare, r.Number)
	}
	return append(rules, known...)
}

// RuleName returns the default name that goes with a number: "rule-2" for 2, and for
// the second rule of a plan, which is numbered -2, "plan-rule-2".
func RuleName(number int64) string {
	if number < 0 {
		return fmt.Sprint("plan-rule-", -number)
	}
	return fmt.Sprint("rule-", number)
}

// ParseRuleName returns the number in a default name, and reports whether name is one.
func ParseRuleName(name string) (number int64, ok bool) {
	number, _ = strconv.ParseInt(name[strings.LastIndexByte(name, '-')+1:], 10, 32)
	if strings.HasPrefix(name, "plan-") {
		number = -number
	}
	return number, number != 0 && RuleName(number) == name
}

// RuleTraits are what a rule is recognised by.
type RuleTraits struct {
	Unit     string
	Keys     []string // in their text form
	Match    []string
	HasWhen  bool
	From, To time.Duration // its hours
	Limit    budget.Limit
}

// DescribeRule adds a rule to described, if it has a default name that no other plan has
// added. Stores keep these hashes, so they must be the same in every release.
func DescribeRule(described []store.Rule, name string, t RuleTraits) []store.Rule {
	position, ok := ParseRuleName(name)
	if !ok || slices.ContainsFunc(described, func(other store.Rule) bool { return other.Position == position }) {
		return described
	}
	counts := wire.StableHash(0, fmt.Sprintf("%t %q %q", position < 0, t.Unit, t.Keys))
	hash := func(format string, values ...any) uint32 {
		return uint32(wire.StableHash(counts, fmt.Sprintf(format, values...)))
	}
	return append(described, store.Rule{
		Calls:    hash("%q %t %d %d", slices.Sorted(slices.Values(t.Match)), t.HasWhen, t.From, t.To),
		Period:   hash("%d", t.Limit.Period()),
		Limit:    hash("%d %d", t.Limit.Period(), t.Limit.Size()),
		Position: position, Number: position,
	})
}
