package throttle

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/throttle/throttle/internal/engine"
)

// A mismatch is destinations whose rules have limited no call, and the calls that
// were probably meant for them.
type mismatch struct {
	destinations []*DestinationStats
	evidence     string
}

// mismatches finds those in s. A destination is not suspect for being idle: other
// calls must have gone unlimited, to its own host or to one that could be meant.
func (t *Transport) mismatches(s *Stats) (found []mismatch) {
	hosts := *t.hosts.Load()
	var idle []*DestinationStats
	inUse := map[string]bool{} // the domains in which a rule has matched, and "" for any
	for i := range s.Destinations {
		switch d := &s.Destinations[i]; {
		case slices.ContainsFunc(d.Rules, func(r RuleStats) bool { return r.Counts != Counts{} || r.Keys > 0 }):
			inUse[""], inUse[domainOf(d.Host)] = true, true
		case hosts[d.Host] == nil || !slices.ContainsFunc(hosts[d.Host].policy.Load().source.Rules, func(r Rule) bool { return r.limits() }):
		case d.Unruled >= engine.ManyUnruled:
			found = append(found, mismatch{[]*DestinationStats{d}, fmt.Sprintf("%d calls to that host have other paths or methods", d.Unruled)})
		default:
			idle = append(idle, d)
		}
	}

	strays := map[string][]string{} // unmatched hosts by domain, and under "" all of them
	for _, host := range slices.Sorted(maps.Keys(s.Unmatched)) {
		if d, _ := hosts.Find(host); d == hosts["*"] { // a Reload may have given it a destination
			strays[""], strays[domainOf(host)] = append(strays[""], host), append(strays[domainOf(host)], host)
		}
	}
	for _, domain := range slices.Backward(slices.Sorted(maps.Keys(strays))) { // "" comes last, as the vaguest
		calls, busiest := int64(0), strays[domain][0]
		for _, host := range strays[domain] {
			if calls += s.Unmatched[host]; s.Unmatched[host] > s.Unmatched[busiest] {
				busiest = host
			}
		}
		meant := slices.DeleteFunc(slices.Clone(idle), func(d *DestinationStats) bool { return domain != "" && domainOf(d.Host) != domain })
		if calls >= engine.ManyUnruled && !inUse[domain] && len(meant) > 0 {
			found = append(found, mismatch{meant, fmt.Sprintf("%d calls have gone to hosts with no destination, such as %s", calls, busiest)})
			inUse[""] = true // these calls are explained, and say nothing about other domains
		}
	}
	return found
}

// domainOf returns the last two labels of a host, without its port.
func domainOf(host string) string {
	if i := strings.LastIndexByte(host, ':'); i > strings.LastIndexByte(host, ']') {
		host = host[:i]
	}
	labels := strings.Split(host, ".")
	return "." + strings.Join(labels[max(0, len(labels)-2):], ".")
}

// reportMismatches raises one event for each mismatch that has a host not yet reported.
func (t *Transport) reportMismatches(hook func(Event), reported map[string]bool) {
	s := t.counted()
	for _, m := range t.mismatches(&s) {
		var hosts []string
		for _, d := range m.destinations {
			if !reported[d.Host] {
				hosts, reported[d.Host] = append(hosts, d.Host), true
			}
		}
		if len(hosts) > 0 {
			hook(Event{
				Kind: EventNoMatch, Time: time.Now(), Host: hosts[0],
				Detail: fmt.Sprintf("no rule for %s has limited a call; %s", strings.Join(hosts, " or "), m.evidence),
			})
		}
	}
}
