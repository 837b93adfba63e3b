package config

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/internal/match"
)

// An Upstream is what a file says about one API.
type Upstream struct {
	Name        string
	URL         *url.URL
	Line        int // of the URL
	Rules       []Rule
	Destination throttle.Destination // what it all comes to
	Extension   Extension
	// LinkFields and DataFields are for the proxy. Package configfile describes them.
	LinkFields, DataFields []string
	Readings               []string // its signs and quotas, in words

	decoder  *Decoder
	at       Lines
	urlField string
	later    []func() // read the fields that may use keys, wherever those stand

	plan            string
	disableLearning bool
	headroom        float64
	keys            map[string]string // the text of each named key
	keysNode        *yaml.Node        // where they were read
	classifier      classifier
}

func (d *Decoder) newUpstream(urlField string, extension Extension) *Upstream {
	return &Upstream{Extension: extension, decoder: d, urlField: urlField, keys: map[string]string{}}
}

func (u *Upstream) fields() Fields {
	known := Fields{
		u.urlField:         Scalar(&u.URL, ParseURL),
		"plan":             Text(&u.plan),
		"disable_learning": Scalar(&u.disableLearning, Bool),
		"headroom":         Scalar(&u.headroom, ParseReserve),
		"link_fields":      Each(u.decoder.Document, "link_fields", &u.LinkFields, parseFieldPath),
		"data_fields":      Each(u.decoder.Document, "data_fields", &u.DataFields, parseFieldPath),
		"keys":             u.readKeys,
		"rules":            u.afterKeys(u.readRule),
		"signs":            u.afterKeys(u.readSign),
		"quotas":           u.afterKeys(u.readQuota),
		"classify": Each(u.decoder.Document, "classify", &u.classifier.amendments, func(s string) (amendment, error) {
			return findFunc(u.decoder.funcs.Classifiers, s)
		}),
	}
	maps.Copy(known, u.Extension.Fields())
	return known
}

func (u *Upstream) afterKeys(readItem func(*yaml.Node)) Reader {
	return func(n *yaml.Node) error {
		u.later = append(u.later, func() {
			for _, item := range Items(n) {
				readItem(item)
			}
		})
		return nil
	}
}

// finish reads the remaining fields of the upstream that begins on line. If all
// are valid, it makes the Destination.
func (u *Upstream) finish(line int, valid bool) {
	for _, read := range u.later {
		valid = u.decoder.Clean(read) && valid
	}
	for _, step := range []func(){func() { u.takeBase(line) }, u.addRules, u.checkPlans, u.addClassifier} {
		valid = valid && u.decoder.Clean(step)
	}
}

func (u *Upstream) takeBase(line int) {
	d, dest := u.decoder, &u.Destination
	u.Line = cmp.Or(u.at[u.urlField], u.at["profile"], line)
	var host string
	if u.URL != nil {
		host = u.URL.Hostname()
	}
	base := u.Extension.Base(host)
	*dest = base.Destination
	u.Readings = base.Readings
	u.LinkFields = slices.Concat(base.LinkFields, u.LinkFields)
	u.DataFields = slices.Concat(base.DataFields, u.DataFields)
	var err error
	if u.URL == nil {
		u.URL, err = ParseURL(dest.Host)
		if err != nil {
			d.Failf(line, `the API's address is missing, as in "%s: https://api.example.com"`, u.urlField)
			return
		}
	}
	if u.at["rules"]+u.at["profile"]+u.at["signs"] == 0 {
		d.Failf(u.Line, `the upstream has no rules and no profile; write "rules: []" to follow only its throttles and headers`)
	}
	dest.Host, err = match.ParseHost(u.URL.Host)
	if err != nil {
		d.Failf(u.Line, "%s: %w", u.urlField, err)
	}
	dest.DisableLearning = dest.DisableLearning || u.disableLearning
	dest.Headroom = cmp.Or(u.headroom, dest.Headroom)
	if dest.Headroom > 0 && dest.DisableLearning {
		d.Failf(u.at["headroom"], "headroom needs the quota headers, which disable_learning ignores")
	}
	dest.Plan = cmp.Or(u.plan, dest.Plan)
}

func (u *Upstream) addRules() {
	type id struct{ name, plan string }
	owners := map[id]string{}
	for _, r := range u.Destination.Rules {
		owners[id{Fold(r.Name), Fold(r.Plan)}] = "a rule of the profile, whose figure you can change under limits"
	}
	for _, r := range u.Rules {
		key := id{Fold(r.Name), Fold(r.Plan)}
		if owner := owners[key]; owner != "" && r.Name != "" {
			u.decoder.Failf(r.line, "rule %.40q has the same name and plan as %s", r.Name, owner)
		}
		owners[key] = fmt.Sprint("the rule on line ", r.line)
		u.Destination.Rules = append(u.Destination.Rules, r.Rule)
	}
}

func (u *Upstream) checkPlans() {
	d, dest := u.decoder, u.Destination
	plans := PlanNames(dest.Rules)
	line := cmp.Or(u.at["plan"], u.Line)
	switch {
	case len(plans) > maxPlans:
		d.Failf(u.at["rules"], "the rules name more than %d plans", maxPlans)
	case len(plans) == 0 && u.plan != "":
		d.Failf(line, "plan: no rule names a plan, so %.40q would change nothing", u.plan)
	case len(plans) > 0 && dest.Plan == "":
		d.Failf(line, "the upstream needs a plan, one of %s", strings.Join(plans, ", "))
	default:
		d.check(dest, u.at, line)
	}
}

// addClassifier comes last, since signs may speak of a profile's rules.
func (u *Upstream) addClassifier() {
	c, rules := &u.classifier, u.Destination.Rules
	names := LimitNames(rules)
	units := append(namesOf(rules, func(r throttle.Rule) string { return r.Unit }), "requests")
	for _, s := range c.signs {
		u.checkNames(s.at["pause"], "pause", "rule", s.pause, names)
		for _, cost := range s.used {
			u.checkNames(s.at["used"], "used", "unit", []string{cost.Unit}, units)
		}
	}
	for _, q := range c.quotas {
		u.checkNames(q.at["rule"], "rule", "rule", []string{q.rule}, names)
	}
	u.Readings = slices.Concat(u.Readings, c.describe())
	if len(c.signs)+len(c.quotas)+len(c.amendments) == 0 {
		return
	}
	c.base = u.Destination.Classify
	if c.base == nil {
		c.base = throttle.Classify
	}
	u.Destination.Classify = new(*c).classify // a copy, which does not keep the file in memory
}

func (u *Upstream) checkNames(line int, field, what string, names, known []string) {
	for _, name := range names {
		if !slices.Contains(known, name) {
			u.decoder.Failf(line, "%s: there is no %s named %.40q; the %[2]ss with names are: %[4]s", field, what, name, cmp.Or(strings.Join(known, ", "), "none"))
		}
	}
}

// LimitNames returns the names of the rules that have a budget, in order.
func LimitNames(rules []throttle.Rule) []string {
	return namesOf(rules, func(r throttle.Rule) string {
		if r.Forbid || r.Exempt {
			return ""
		}
		return r.Name
	})
}

// PlanNames returns the plans that the rules name, in order.
func PlanNames(rules []throttle.Rule) []string {
	return namesOf(rules, func(r throttle.Rule) string { return r.Plan })
}

// namesOf returns the distinct names that rules have, in order, without "".
func namesOf(rules []throttle.Rule, name func(throttle.Rule) string) (names []string) {
	for _, r := range rules {
		if n := Fold(name(r)); n != "" {
			names = append(names, n)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// parseFieldPath reads the path of a JSON field, with or without the "body:" of a key.
func parseFieldPath(text string) (string, error) {
	path := strings.TrimSpace(text)
	if kind, rest, _ := strings.Cut(path, ":"); Fold(kind) == "body" {
		path = strings.TrimSpace(rest)
	}
	if path == "" || strings.ContainsAny(path, ",[]") {
		return "", fmt.Errorf(`want the path of a field, such as links.self or "items.*.url", or a list of them, not %.40q`, text)
	}
	return path, nil
}

func folded(name string) (string, error) { return Fold(name), nil }
