package configfile

import (
	"cmp"
	"errors"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
)

type rule struct {
	throttle.Rule
	line int
}

func (d *decoder) rule(n *yaml.Node) rule {
	r := rule{line: n.Line}
	var cost int
	var limit countedLimit
	var at lines
	if !d.clean(func() { at = d.mapping(n, d.ruleFields(&r.Rule, &cost, &limit)) }) {
		return r
	}
	if limit.unit != "" && strings.HasPrefix(strings.ToLower(r.Unit), "request") {
		d.failf(at["unit"], "unit: the limit counts %s, not requests", limit.unit)
	}
	r.Limit, r.Unit = limit.Limit, cmp.Or(r.Unit, limit.unit)
	if at["cost"] != 0 {
		r.Cost = throttle.Flat(int64(cost))
	}
	if at["limit"] != 0 && int64(cost) > r.Limit.Size() && !r.Provisional {
		d.failf(at["cost"], "cost: %d is more than the limit ever holds, so every call would be refused", cost)
	}

	// throttle.New is the judge. Showing it one field at a time finds the line.
	valid := budget.Unlimited()
	if d.clean(func() {
		d.checkRule(at["per"], throttle.Rule{Limit: valid, Match: r.Match, Per: r.Per})
		d.checkRule(at["reserve"], throttle.Rule{Limit: valid, Reserve: r.Reserve})
		d.checkRule(at["alert"], throttle.Rule{Limit: valid, Alert: r.Alert})
	}) {
		d.checkRule(n.Line, r.Rule)
	}
	return r
}

func (d *decoder) ruleFields(r *throttle.Rule, cost *int, limit *countedLimit) fields {
	return fields{
		"name":        text(&r.Name),
		"plan":        text(&r.Plan),
		"during":      textForm(&r.During),
		"unit":        text(&r.Unit),
		"cost":        scalar(cost, atLeast(0)),
		"limit":       scalar(limit, parseCountedLimit),
		"provisional": scalar(&r.Provisional, parseBool),
		"reserve":     scalar(&r.Reserve, parseShare),
		"forbid":      scalar(&r.Forbid, parseBool),
		"exempt":      scalar(&r.Exempt, parseBool),
		"match": d.list("match", func(n *yaml.Node) error {
			r.Match = append(r.Match, "")
			return scalar(&r.Match[len(r.Match)-1], parsePattern)(n)
		}),
		"per": d.list("per", func(n *yaml.Node) error {
			r.Per = append(r.Per, throttle.Key{})
			return scalar(&r.Per[len(r.Per)-1], parseKey)(n)
		}),
		"alert": func(n *yaml.Node) error {
			d.mapping(n, fields{
				"spent":            scalar(&r.Alert.Spent, parseShare),
				"calls_per_minute": scalar(&r.Alert.CallsPerMinute, atLeast(1)),
			})
			return nil
		},
	}
}

// A countedLimit has the unit that its text names, as "30000 TPM" names tokens.
type countedLimit struct {
	budget.Limit
	unit string
}

func parseCountedLimit(s string) (l countedLimit, err error) {
	l.Limit, l.unit, err = budget.ParseWithUnit(s)
	return l, err
}

var errComma = errors.New(`a comma does not make a list; write ["first", "second"]`)

func parsePattern(s string) (string, error) {
	if strings.Contains(s, ", ") || strings.Contains(s, ",/") {
		return "", errComma
	}
	_, err := check(throttle.Destination{Host: "*", Rules: []throttle.Rule{{Match: []string{s}, Forbid: true}}})
	return s, err
}

func parseKey(s string) (key throttle.Key, err error) {
	if strings.Contains(s, ",") {
		return key, errComma
	}
	err = key.UnmarshalText([]byte(s))
	return key, err
}

// checkRule reports what is wrong with r on the given line, unless that is zero.
func (d *decoder) checkRule(line int, r throttle.Rule) {
	if line == 0 {
		return
	}
	if _, err := check(throttle.Destination{Host: "*", Plan: r.Plan, Rules: []throttle.Rule{r}}); err != nil {
		d.failf(line, "%w", err)
	}
}

// check returns the normal form of dest's host, or why throttle.New refuses dest.
func check(dest throttle.Destination) (host string, err error) {
	tr, err := throttle.New(throttle.Config{Destinations: []throttle.Destination{dest}})
	if err != nil {
		return "", inFileTerms{err}
	}
	return tr.Stats().Destinations[0].Host, nil
}

// inFileTerms is an error of throttle.New, for someone who is looking at the file.
type inFileTerms struct{ error }

var fieldNames = strings.NewReplacer(
	"Limit, Forbid and Exempt", "limit, forbid and exempt",
	"an Exempt rule needs Match, When or During", "an exempt rule needs match or during",
	"in Match", "in match",
)

func (e inFileTerms) Unwrap() error { return e.error }

func (e inFileTerms) Error() string {
	// The line says which destination and rule it is.
	cause := e.error
	for _, prefix := range []string{"throttle: destination ", "rule "} {
		if inner := errors.Unwrap(cause); inner != nil && strings.HasPrefix(cause.Error(), prefix) {
			cause = inner
		}
	}
	return fieldNames.Replace(cause.Error())
}
