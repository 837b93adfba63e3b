// Package simulate runs traffic against limits in virtual time: first as it
// comes, against each algorithm that a provider might use, and then through the
// SDK's budgets.
package simulate

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/engine"
)

const (
	maxRules     = 32
	maxRoundTrip = time.Hour
	day          = 24 * time.Hour
	year         = 365 * day
	// horizon is the latest instant, well short of where a Duration overflows.
	horizon = 150 * year
)

// Rule is one budget that every call spends from.
type Rule struct {
	Name    string // empty if it has none
	Limit   budget.Limit
	Unit    string  // empty means requests
	Cost    int64   // of each call; zero means 1
	Reserve float64 // the share that is kept for urgent calls, which these are not
	Spent   int64   // just before the first call
}

func (r Rule) String() string { return cmp.Or(r.Name, r.Limit.String()) }

func (r Rule) cost() int64 { return max(1, r.Cost) }

// need returns the units that must be free before a call goes.
func (r Rule) need() int64 { return r.cost() + int64(r.Reserve*float64(r.Limit.Size())) }

// Setup is a provider's limits, the round trip to it, and when the calls begin.
type Setup struct {
	Rules []Rule
	Notes []string // what a reader should know about how the rules were chosen

	RoundTrip time.Duration
	MaxWait   time.Duration // as in throttle.Config
	MaxQueue  int           // as in throttle.Config

	// Start is when the traffic begins. Zero means now; but if nothing is spent and
	// there are limits on the clock, when the longest of them next resets.
	Start time.Time
	// Zone is the zone in which dates are shown. Nil means that of the first
	// limit on the clock, or else the local one.
	Zone *time.Location
}

// DateZone returns Zone, or its default.
func (s Setup) DateZone() *time.Location {
	zone := s.Zone
	for _, r := range s.Rules {
		zone = cmp.Or(zone, r.Limit.Zone())
	}
	return cmp.Or(zone, time.Local)
}

// SetCost gives a cost to the rules that have the given name or unit. An empty
// name means every rule that counts something other than requests.
func (s *Setup) SetCost(name string, cost int64) error {
	found := false
	for i, r := range s.Rules {
		countsUnit := r.Unit != "" && (name == "" || strings.EqualFold(name, r.Unit))
		if s.isNamed(i, name) || countsUnit {
			s.Rules[i].Cost, found = cost, true
		}
	}
	switch {
	case cost < 1:
		return errors.New("a cost must be at least 1")
	case !found && name == "":
		return fmt.Errorf("every limit counts requests; name the one that has a cost, as in 1=%d", cost)
	case !found:
		return s.noSuchRule(name)
	}
	return nil
}

// SetSpent says what is already spent of the named rule. An empty name means the
// rule with the longest period.
func (s *Setup) SetSpent(name string, spent int64) error {
	for i, r := range s.Rules {
		if s.isNamed(i, name) || name == "" && r.Limit.Period() == s.longest().Period() {
			if spent < 0 || spent > r.Limit.Size() || r.Limit.Period() == 0 {
				return fmt.Errorf("%s cannot have %s spent", r, comma(int(spent)))
			}
			s.Rules[i].Spent = spent
			return nil
		}
	}
	return s.noSuchRule(name)
}

// isNamed reports whether name is a rule's name, or its place in the list.
func (s *Setup) isNamed(i int, name string) bool {
	return name != "" && strings.EqualFold(name, s.Rules[i].Name) || name == strconv.Itoa(i+1)
}

func (s *Setup) noSuchRule(name string) error {
	var names []string
	for i, r := range s.Rules {
		names = append(names, fmt.Sprintf("%d (%s)", i+1, r))
	}
	return fmt.Errorf("no limit is called %q; they are %s", name, strings.Join(names, ", "))
}

func (s *Setup) longest() budget.Limit {
	return slices.MaxFunc(s.Rules, byPeriod).Limit
}

func byPeriod(a, b Rule) int { return cmp.Compare(a.Limit.Period(), b.Limit.Period()) }

// Scenario is a Setup that has been checked.
type Scenario struct {
	Setup
	compared      Rule // the first that has a rate
	startGiven    bool
	startsAtReset bool
}

// New checks a Setup, and fills in its defaults.
func New(setup Setup) (*Scenario, error) {
	first := slices.IndexFunc(setup.Rules, func(r Rule) bool { return r.Limit.Period() > 0 })
	switch {
	case len(setup.Rules) == 0 || len(setup.Rules) > maxRules:
		return nil, fmt.Errorf("give from 1 to %d limits", maxRules)
	case first < 0:
		return nil, fmt.Errorf("one limit must be a rate such as 5/60s, and %q is not", setup.Rules[0].Limit)
	case setup.RoundTrip < 0 || setup.RoundTrip > maxRoundTrip:
		return nil, errors.New("the round trip must be from 0s to 1h")
	}
	s := &Scenario{Setup: setup, compared: setup.Rules[first], startGiven: !setup.Start.IsZero()}
	s.Rules = slices.DeleteFunc(slices.Clone(s.Rules), func(r Rule) bool { return r.Limit == budget.Unlimited() })
	s.Zone = setup.DateZone()
	s.MaxWait = max(0, cmp.Or(s.MaxWait, engine.DefaultMaxWait))
	s.MaxQueue = cmp.Or(s.MaxQueue, engine.DefaultMaxQueue)
	var onClock []Rule
	for _, r := range s.Rules {
		if r.cost() > r.Limit.Size() {
			return nil, fmt.Errorf("a call costs %s, which is more than %s ever holds, so each would be refused", comma(int(r.Cost)), r)
		}
		if r.Limit.ByClock() {
			onClock = append(onClock, r)
		}
	}
	if !s.startGiven {
		s.Start = time.Now().Truncate(time.Second)
		// What is spent is spent now, and would be gone after a reset.
		if onClock != nil && !slices.ContainsFunc(s.Rules, func(r Rule) bool { return r.Spent > 0 }) {
			_, s.Start = windowOf(slices.MaxFunc(onClock, byPeriod).Limit, s.Start)
			s.startsAtReset = true
		}
	}
	return s, nil
}

// Window returns the period of the limit on which the algorithms are compared.
func (s *Scenario) Window() time.Duration {
	limit := s.compared.Limit
	if limit.ByClock() && limit.Period() > day {
		begins, ends := windowOf(limit, s.Start)
		return ends.Sub(begins).Round(day)
	}
	return limit.Period()
}

// allowance returns the units that limit allows for each period.
func allowance(limit budget.Limit) int {
	return int(math.Round(limit.Rate() * limit.Period().Seconds()))
}

// Run returns what becomes of the traffic.
func (s *Scenario) Run(traffic Traffic) (*Report, error) {
	calls, err := s.place(traffic)
	if err != nil {
		return nil, err
	}
	r := &Report{
		Allowance: allowance(s.compared.Limit), Burst: s.burst(), Window: Seconds(s.Window()), RoundTrip: Seconds(s.RoundTrip),
		Traffic: TrafficReport{traffic.description, len(calls.times), calls.axis(calls.last(), s.Window()).of(calls.times)},
		Notes:   slices.Clone(s.Notes),
	}
	for _, rule := range s.Rules {
		r.Limits = append(r.Limits, rule.Limit.String())
		r.Rules = append(r.Rules, RuleReport{rule.Name, rule.Limit.Describe(rule.Unit), rule.Unit, rule.cost(), rule.Reserve, rule.Spent})
		if rule.Unit != "" && rule.Cost == 0 {
			r.Notes = append(r.Notes, fmt.Sprintf("Each call is taken to cost 1 in %s. Give --cost %[1]s=N.", rule.Unit))
		}
	}
	if s.startsAtReset && traffic.notation == offset {
		r.Notes = append(r.Notes, "The traffic starts at the next reset. Give --start now, or a date.")
	}
	var sdkErr error
	var wg sync.WaitGroup
	wg.Go(func() { r.SDK, r.Advice, sdkErr = s.throughSDK(calls) })
	r.Algorithms, err = s.compareAlgorithms(calls)
	wg.Wait()
	return r, errors.Join(err, sdkErr)
}
