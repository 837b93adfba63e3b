package config

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/match"
)

// A Rule is a rule on one plan, with what only its documentation needs.
type Rule struct {
	throttle.Rule
	Description string
	KeyNames    []string // Per, as the file has it

	line int
}

// A ruleSource is all of a file that the meaning of one rule depends on.
type ruleSource struct{ rule, keys *yaml.Node }

// readRule adds a rule for each plan that n names.
func (u *Upstream) readRule(n *yaml.Node) {
	d := u.decoder
	source := ruleSource{n, u.keysNode}
	if read, ok := d.rulesRead[source]; ok && d.rules+len(read) <= maxRules {
		d.rules += len(read)
		for _, r := range read {
			r.Match = slices.Clone(r.Match) // so that a change to one destination stays there
			r.Per = slices.Clone(r.Per)
			u.Rules = append(u.Rules, r)
		}
		return
	}
	first := len(u.Rules)
	if d.Clean(func() { u.readNewRule(n) }) {
		d.rulesRead[source] = u.Rules[first:]
	}
}

func (u *Upstream) readNewRule(n *yaml.Node) {
	d := u.decoder
	var plans []string
	if !d.Clean(func() { plans = u.plansOf(n) }) {
		return
	}
	for _, plan := range plans {
		d.rules++
		if d.rules == maxRules+1 {
			d.Failf(n.Line, "the file has more than %d rules", maxRules)
		}
		if d.rules > maxRules || !d.Clean(func() { u.Rules = append(u.Rules, u.ruleOnPlan(n, plan)) }) {
			return
		}
	}
}

// plansOf returns the plans that a rule names in "plan" or in "limit", or else "".
func (u *Upstream) plansOf(n *yaml.Node) (plans []string) {
	d, lines := u.decoder, 0
	for _, e := range d.Entries(n, Fold) {
		switch field := Fold(e.Key.Value); {
		case field == "plan":
			d.Read(e.Key.Line, field, e.Value, Each(d.Document, field, &plans, func(s string) (string, error) { return s, nil }))
		case field == "limit" && e.Value.Kind == yaml.MappingNode:
			for _, limit := range d.Entries(e.Value, Fold) {
				plans = append(plans, strings.TrimSpace(limit.Key.Value))
			}
		default:
			continue
		}
		lines++
		if lines > 1 {
			d.Failf(e.Key.Line, "name the plans under either plan or limit, not both")
		}
	}
	if len(plans) > maxPlans {
		d.Failf(n.Line, "the rule names more than %d plans", maxPlans)
	}
	if len(plans) == 0 {
		return []string{""}
	}
	return plans
}

func (u *Upstream) ruleOnPlan(n *yaml.Node, plan string) Rule {
	d, in := u.decoder, &scope{Upstream: u, plan: Fold(plan)}
	r := Rule{Rule: throttle.Rule{Plan: plan}, line: n.Line}
	var only condition
	var cost, extra cost
	var limit CountedLimit
	var at Lines
	if !d.Clean(func() { at = d.Mapping(n, in.addCondition(in.ruleFields(&r, &cost, &extra, &limit), &only)) }) {
		return r
	}
	if limit.Unit != "" && strings.HasPrefix(Fold(r.Unit), "request") {
		d.Failf(at["unit"], "unit: the limit counts %s, not requests", limit.Unit)
	}
	r.Limit, r.Unit = limit.Limit, cmp.Or(r.Unit, limit.Unit)
	r.Cost, r.ExtraCost = cost.function(1), extra.function(0)
	if !only.isEmpty() {
		r.When = func(c *throttle.Call) bool { return only.holds(c, nil) }
	}
	mustFit := at["limit"] != 0 && !r.Provisional && !r.CapCost
	if mustFit && cost.most() > r.Limit.Size() {
		d.Failf(at["cost"], "cost: %d is more than the limit ever holds, so every call would be refused", cost.most())
	}
	if d.Clean(func() { in.checkKeys(r.Match) }) {
		d.checkRule(r.Rule, at, n.Line)
	}
	return r
}

func (s *scope) ruleFields(r *Rule, cost, extra *cost, limit *CountedLimit) Fields {
	d := s.decoder
	return Fields{
		"name":           Text(&r.Name),
		"description":    Text(&r.Description),
		"plan":           func(*yaml.Node) error { return nil }, // plansOf has read it
		"match":          Each(d.Document, "match", &r.Match, parsePattern),
		"during":         TextForm(&r.During),
		"unit":           Text(&r.Unit),
		"cost":           s.readCost("cost", cost),
		"extra_cost":     s.readCost("extra_cost", extra),
		"cap":            Scalar(&r.Cap, Bool),
		"local":          Scalar(&r.Local, Bool),
		"cap_cost":       Scalar(&r.CapCost, Bool),
		"limit":          s.readLimit(limit),
		"provisional":    Scalar(&r.Provisional, Bool),
		"reserve":        Scalar(&r.Reserve, ParseReserve),
		"not_idempotent": Scalar(&r.NotIdempotent, Bool),
		"forbid":         Scalar(&r.Forbid, Bool),
		"exempt":         Scalar(&r.Exempt, Bool),
		"per": d.List("per", func(n *yaml.Node) error {
			var key throttle.Key
			err := Scalar(&key, func(text string) (throttle.Key, error) { return s.key(text, s.plan) })(n)
			r.Per, r.KeyNames = append(r.Per, key), append(r.KeyNames, n.Value)
			s.use(key, n.Line)
			return err
		}),
		"alert": func(n *yaml.Node) error {
			d.Mapping(n, Fields{
				"spent":            Scalar(&r.Alert.Spent, Share),
				"runs_out":         Scalar(&r.Alert.RunsOut, Duration),
				"calls_per_minute": Scalar(&r.Alert.CallsPerMinute, AtLeast(1)),
			})
			return nil
		},
	}
}

// A CountedLimit has the unit that its text names, as "30000 TPM" names tokens.
type CountedLimit struct {
	budget.Limit
	Unit string
}

// ParseLimit reads a limit and its unit.
func ParseLimit(text string) (l CountedLimit, err error) {
	l.Limit, l.Unit, err = budget.ParseWithUnit(text)
	return l, err
}

// readLimit reads a limit, or this plan's from a mapping of plans to limits.
func (s *scope) readLimit(to *CountedLimit) Reader {
	read := Scalar(to, ParseLimit)
	return func(n *yaml.Node) error {
		if n.Kind != yaml.MappingNode {
			return read(n)
		}
		for _, e := range s.decoder.Entries(n, Fold) {
			if Fold(e.Key.Value) == s.plan {
				s.decoder.Read(e.Key.Line, "limit", e.Value, read)
			}
		}
		return nil
	}
}

func parsePattern(s string) (string, error) {
	if strings.Contains(s, ", ") || strings.Contains(s, ",/") {
		return "", errComma
	}
	_, err := match.ParsePattern(s)
	return s, err
}

// ParseReserve reads a [throttle.Rule.Reserve].
func ParseReserve(s string) (float64, error) {
	share, err := Share(s)
	if err == nil && share == 1 {
		err = errors.New("want a share below 100%, or ordinary calls would never go")
	}
	return share, err
}
