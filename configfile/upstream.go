package configfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/provider"
)

// These bound the work of throttle.New, which grows as rules times plans.
const (
	maxRules = 1000
	maxPlans = 32
)

// An upstream is what the file says about one API.
type upstream struct {
	Upstream
	at, hostsAt lines // of its fields, and of the hosts in host_plans

	profile         []throttle.Destination // one for each of the provider's hosts
	plan            string
	disableLearning bool
	figures         []figure
	rules           []rule

	destination throttle.Destination // what all that comes to
}

// A figure replaces the limit of one of a profile's rules, or else its reserve.
type figure struct {
	rule    string
	limit   budget.Limit
	reserve float64
	line    int
}

// figures reads a mapping from the names of rules to one of their figures.
func (d *decoder) figures(u *upstream, field string, read func(*figure) reader) reader {
	return func(n *yaml.Node) error {
		for _, e := range d.entries(n, fold) {
			f := figure{rule: fold(e.key.Value), line: e.key.Line}
			d.read(f.line, field, e.value, read(&f))
			d.checkRule(f.line, throttle.Rule{Limit: budget.Unlimited(), Reserve: f.reserve})
			u.figures = append(u.figures, f)
		}
		return nil
	}
}

func (d *decoder) upstreamFields(u *upstream, urlField string) fields {
	return fields{
		urlField:           scalar(&u.URL, parseURL),
		"profile":          scalar(&u.profile, provider.ByName),
		"plan":             text(&u.plan),
		"host_plans":       d.hostPlans(&u.Upstream, &u.hostsAt),
		"rewrite_links":    scalar(&u.Links, parseLinks),
		"disable_learning": scalar(&u.disableLearning, parseBool),
		"limits":           d.figures(u, "limit", func(f *figure) reader { return textForm(&f.limit) }),
		"reserves":         d.figures(u, "reserve", func(f *figure) reader { return scalar(&f.reserve, parseShare) }),
		"rules": func(n *yaml.Node) error {
			if d.rules += len(items(n)); d.rules > maxRules {
				return fmt.Errorf("the file has more than %d rules", maxRules)
			}
			for _, item := range items(n) {
				u.rules = append(u.rules, d.rule(item))
			}
			return nil
		},
	}
}

func (d *decoder) namedUpstream(n *yaml.Node, u *upstream) {
	known := d.upstreamFields(u, "url")
	known["name"] = scalar(&u.Name, parseName)
	if !d.clean(func() { u.at = d.mapping(n, known) }) {
		return
	}
	if u.Name == "" {
		d.failf(n.Line, "the upstream needs a name, by which requests choose it")
	}
	d.resolve(u, n.Line, "url")
}

// resolve makes the destination of an upstream whose fields are each valid.
func (d *decoder) resolve(u *upstream, line int, urlField string) {
	dest := &u.destination
	u.Line = cmp.Or(u.at[urlField], u.at["profile"], line)
	if len(u.profile) > 0 {
		*dest = u.profile[max(0, slices.IndexFunc(u.profile, u.isAt))]
	}
	if u.URL == nil {
		var err error
		if u.URL, err = parseURL(dest.Host); err != nil {
			d.failf(line, `the API's address is missing, as in "%s: https://api.example.com"`, urlField)
			return
		}
	}
	if u.at["rules"] == 0 && u.at["profile"] == 0 {
		d.failf(u.Line, `the upstream has no rules and no profile; write "rules: []" to follow only its throttles and headers`)
	}
	var err error
	if dest.Host, err = check(throttle.Destination{Host: u.URL.Host}); err != nil {
		d.failf(u.Line, "%s: %w", urlField, err)
		return
	}
	dest.DisableLearning = dest.DisableLearning || u.disableLearning
	dest.Plan = cmp.Or(u.plan, dest.Plan)
	if !d.clean(func() { d.changeFigures(u); d.addRules(u) }) {
		return
	}

	plans := namesOf(dest.Rules, func(r throttle.Rule) string { return r.Plan })
	d.checkHostPlans(&u.Upstream, u.hostsAt, plans)
	planLine := cmp.Or(u.at["plan"], u.Line)
	switch {
	case len(plans) > maxPlans:
		d.failf(u.at["rules"], "the rules name more than %d plans", maxPlans)
	case len(plans) == 0 && u.plan != "":
		d.failf(planLine, "plan: no rule names a plan, so %.40q would change nothing", u.plan)
	case len(plans) > 0 && dest.Plan == "":
		d.failf(planLine, "the upstream needs a plan, one of %s", strings.Join(plans, ", "))
	default:
		if _, err := check(*dest); err != nil {
			d.failf(planLine, "%w", err)
		}
	}
}

func (u *upstream) isAt(d throttle.Destination) bool {
	return u.URL != nil && u.URL.Hostname() == d.Host
}

func (d *decoder) changeFigures(u *upstream) {
	names := namesOf(u.destination.Rules, func(r throttle.Rule) string {
		if r.Forbid || r.Exempt {
			return ""
		}
		return r.Name
	})
	for _, f := range u.figures {
		switch {
		case u.at["profile"] == 0:
			d.failf(f.line, "limits and reserves change the figures of a profile, and there is none; write rules instead")
		case !slices.Contains(names, f.rule):
			d.failf(f.line, "the profile has no limit named %.40q; it has %s", f.rule, strings.Join(names, ", "))
		case f.limit == budget.Limit{}:
			u.destination = u.destination.WithReserve(f.rule, f.reserve)
		default:
			u.destination = u.destination.WithLimit(f.rule, f.limit)
		}
	}
}

func (d *decoder) addRules(u *upstream) {
	type id struct{ name, plan string }
	owners := map[id]string{}
	for _, r := range u.destination.Rules {
		owners[id{fold(r.Name), fold(r.Plan)}] = "a rule of the profile, whose figure you can change under limits"
	}
	for _, r := range u.rules {
		key := id{fold(r.Name), fold(r.Plan)}
		if owner := owners[key]; owner != "" && r.Name != "" {
			d.failf(r.line, "rule %.40q has the same name and plan as %s", r.Name, owner)
		}
		owners[key] = fmt.Sprint("the rule on line ", r.line)
		u.destination.Rules = append(u.destination.Rules, r.Rule)
	}
}

// namesOf returns the distinct names that rules have, in order, without "".
func namesOf(rules []throttle.Rule, name func(throttle.Rule) string) (names []string) {
	for _, r := range rules {
		if n := fold(name(r)); n != "" {
			names = append(names, n)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
