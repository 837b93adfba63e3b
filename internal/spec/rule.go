package spec

import (
	"cmp"
	"errors"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/route"
	"github.com/throttle/throttle/internal/yamlfile"
)

// A Rule is a rule on one plan, with what only its documentation needs.
type Rule struct {
	throttle.Rule
	Description string
	KeyNames    []string // Per, as the file has it

	line int
}

// readRule adds a rule for each plan that n names.
func (u *Upstream) readRule(n *yaml.Node) {
	d := u.decoder
	var plans []string
	if !d.Clean(func() { plans = u.plansOf(n) }) {
		return
	}
	for _, plan := range plans {
		if d.rules++; d.rules == maxRules+1 {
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
	for _, e := range d.Entries(n, yamlfile.Fold) {
		switch field := yamlfile.Fold(e.Key.Value); {
		case field == "plan":
			d.Read(e.Key.Line, field, e.Value, yamlfile.Each(d.Decoder, field, &plans, func(s string) (string, error) { return s, nil }))
		case field == "limit" && e.Value.Kind == yaml.MappingNode:
			for _, limit := range d.Entries(e.Value, yamlfile.Fold) {
				plans = append(plans, strings.TrimSpace(limit.Key.Value))
			}
		default:
			continue
		}
		if lines++; lines > 1 {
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
	d, in := u.decoder, &scope{Upstream: u, plan: yamlfile.Fold(plan)}
	r := Rule{Rule: throttle.Rule{Plan: plan}, line: n.Line}
	var only condition
	var cost, extra cost
	var limit CountedLimit
	var at yamlfile.Lines
	if !d.Clean(func() { at = d.Mapping(n, in.addCondition(in.ruleFields(&r, &cost, &extra, &limit), &only)) }) {
		return r
	}
	if limit.Unit != "" && strings.HasPrefix(yamlfile.Fold(r.Unit), "request") {
		d.Failf(at["unit"], "unit: the limit counts %s, not requests", limit.Unit)
	}
	r.Limit, r.Unit = limit.Limit, cmp.Or(r.Unit, limit.Unit)
	r.Cost, r.ExtraCost = cost.function(1), extra.function(0)
	if !only.isEmpty() {
		r.When = func(c *throttle.Call) bool { return only.holds(c, nil) }
	}
	if at["limit"] != 0 && cost.most() > r.Limit.Size() && !r.Provisional && !r.CapCost {
		d.Failf(at["cost"], "cost: %d is more than the limit ever holds, so every call would be refused", cost.most())
	}
	if d.Clean(func() { in.checkKeys(r.Match) }) {
		d.checkRule(r.Rule, at, n.Line)
	}
	return r
}

func (s *scope) ruleFields(r *Rule, cost, extra *cost, limit *CountedLimit) yamlfile.Fields {
	d := s.decoder
	return yamlfile.Fields{
		"name":        yamlfile.Text(&r.Name),
		"description": yamlfile.Text(&r.Description),
		"plan":        func(*yaml.Node) error { return nil }, // plansOf has read it
		"match":       yamlfile.Each(d.Decoder, "match", &r.Match, parsePattern),
		"during":      yamlfile.TextForm(&r.During),
		"unit":        yamlfile.Text(&r.Unit),
		"cost":        s.readCost("cost", cost),
		"extra_cost":  s.readCost("extra_cost", extra),
		"cap_cost":    yamlfile.Scalar(&r.CapCost, yamlfile.Bool),
		"limit":       s.readLimit(limit),
		"provisional": yamlfile.Scalar(&r.Provisional, yamlfile.Bool),
		"reserve":     yamlfile.Scalar(&r.Reserve, ParseReserve),
		"forbid":      yamlfile.Scalar(&r.Forbid, yamlfile.Bool),
		"exempt":      yamlfile.Scalar(&r.Exempt, yamlfile.Bool),
		"per": d.List("per", func(n *yaml.Node) error {
			var key throttle.Key
			err := yamlfile.Scalar(&key, func(text string) (throttle.Key, error) { return s.key(text, s.plan) })(n)
			r.Per, r.KeyNames = append(r.Per, key), append(r.KeyNames, n.Value)
			s.use(key, n.Line)
			return err
		}),
		"alert": func(n *yaml.Node) error {
			d.Mapping(n, yamlfile.Fields{
				"spent":            yamlfile.Scalar(&r.Alert.Spent, yamlfile.Share),
				"calls_per_minute": yamlfile.Scalar(&r.Alert.CallsPerMinute, yamlfile.AtLeast(1)),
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
func (s *scope) readLimit(to *CountedLimit) yamlfile.Reader {
	read := yamlfile.Scalar(to, ParseLimit)
	return func(n *yaml.Node) error {
		if n.Kind != yaml.MappingNode {
			return read(n)
		}
		for _, e := range s.decoder.Entries(n, yamlfile.Fold) {
			if yamlfile.Fold(e.Key.Value) == s.plan {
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
	_, err := route.Parse(s)
	return s, err
}

// ParseReserve reads a [throttle.Rule.Reserve].
func ParseReserve(s string) (float64, error) {
	share, err := yamlfile.Share(s)
	if err == nil && share == 1 {
		err = errors.New("want a share below 100%, or ordinary calls would never go")
	}
	return share, err
}
