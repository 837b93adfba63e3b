package throttle

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/engine"
	"github.com/throttle/throttle/internal/link"
	"github.com/throttle/throttle/internal/link/stored"
	"github.com/throttle/throttle/internal/match"
	"github.com/throttle/throttle/store"
)

// Config describes a Transport. The zero Config sets no budgets, but still
// honours throttles and learns from them. [New] copies what it needs.
type Config struct {
	// Base sends the calls, to whatever host. Nil means http.DefaultTransport.
	// Credentials belong in [Destination.Base].
	Base http.RoundTripper

	// Destinations are the APIs whose limits are known.
	Destinations []Destination

	// MaxWait bounds the time that one call waits, over all its attempts.
	// Zero means 5 minutes, and a negative value means never to wait.
	MaxWait time.Duration

	// MaxQueue bounds the calls waiting for one destination, or for each host where
	// hosts share no budget. Zero means 10,000.
	MaxQueue int

	// MaxAttempts bounds how often a throttled call is sent. Zero means 5.
	MaxAttempts int

	// MaxBody bounds the bytes of a request body that are kept, to find a key in
	// it or to send it again without GetBody. Zero means 1 MiB.
	MaxBody int

	// RefuseAs429 sets [Destination.RefuseAs429] for every host.
	RefuseAs429 bool

	// Observe makes a dry run. Every call goes at once and only once, and its response is
	// untouched. Statistics, events and the status say what would have happened to it, and
	// are marked as observed. A Store's real budgets and pauses are left alone.
	Observe bool

	// Store, if set, shares budgets and pauses with other processes. See package
	// redisstore. Nil keeps them in this Transport.
	Store store.Store

	// Outage says what happens while the Store is unreachable.
	Outage Outage

	// OnEvent, if set, is told what the Transport does. It gets one event at a
	// time, in order, on a goroutine of its own. See [LogTo].
	OnEvent func(Event)
}

// Destination is one API and its limits.
type Destination struct {
	// Host is "api.example.com" (on any port), "api.example.com:8443",
	// "*.example.com", "api.*.example.com" (where the star is one label, such as a
	// region) or "*". The most specific destination gets a call. All the
	// hosts under a wildcard share its budgets, unless a rule is Per [Host].
	Host string

	// Base sends the calls to Host, in place of [Config.Base]. Authentication and
	// signing belong here: nothing expires while a call waits, and no call or redirect
	// to another destination gets the credential. Under a wildcard, every host does.
	Base http.RoundTripper

	// RefuseAs429 answers a refused call with a response, for an SDK that would
	// repeat an error or flatten it to text: a 429 with Retry-After where waiting
	// helps, and otherwise a status that says not to try again. Its Throttle-Reason
	// header says why, and tells it from the provider's own.
	RefuseAs429 bool

	// Plan is the plan of calls that do not choose one with [WithPlan]. It is
	// required if any rule names a plan.
	Plan string

	// Rules are the limits. A call is charged to all that match it, or to none.
	Rules []Rule

	// Classify says what a response means. Nil means [Classify]. It must be safe
	// for concurrent use.
	Classify func(*Reply) Verdict

	// Headroom is the share, from 0 to below 1, of each quota in the provider's
	// headers that is left to other programs. Once no more than that remains,
	// calls of every priority wait for the reset. It needs no rule.
	Headroom float64

	// DisableLearning keeps the Transport to the rules and to the pauses that
	// throttles ask for. It then ignores quota headers, never widens a pause,
	// and spaces calls only for a second or two after one.
	DisableLearning bool
}

// Rule is one limit that a provider publishes. It needs just one of Limit,
// Forbid and Exempt. Its functions must be safe for concurrent use.
type Rule struct {
	// Name stands for the rule in errors, events and verdicts. Rules with one
	// name are the same limit on different plans. The default is "rule-1" and so
	// on, or "plan-rule-1" and so on within each plan. An unnamed rule keeps what it
	// has spent when other rules come and go, and is recognised by what it counts.
	Name string

	// Plan is the plan on which the rule holds. Empty means every plan that has
	// no rule of this name.
	Plan string

	// Match lists http.ServeMux patterns without a host, such as
	// "POST /v1/channels/{channel}/messages". A wildcard may have literals around
	// it, as in "/bot{token}/". Empty means every call.
	Match []string

	// When narrows the rule to the calls for which it returns true.
	When func(*Call) bool

	// During narrows the rule to some hours of the day. Zero means all day.
	During Hours

	// Local reads During, and a Limit that resets by the clock, in the zone given to
	// [WithZone]. Their own zone is for calls that name none, and for the Usage of a key
	// that this process has not used. Such a Limit needs Per, with a key for each person.
	Local bool

	// Per gives each combination of these keys' values a budget of its own.
	// Calls that lack a key share one.
	Per []Key

	// Unit names what Limit counts, such as "tokens". Empty means requests.
	Unit string

	// Cost returns what a call costs in Unit, unless [WithCost] says. Nil means 1.
	Cost func(*Call) int64

	// CapCost lowers a Cost that the budget could never hold to all that it can,
	// where the call would otherwise get [ErrCostTooHigh]. It is for a cost that is
	// a guess, or for a batch that the provider accepts whole.
	CapCost bool

	// ExtraCost returns what a call will probably use beyond its Cost, such as the
	// tokens of an answer. It is reserved until the two come to half the budget,
	// so it never makes a call too costly to send. It is not asked if [WithCost]
	// gives the cost, and it is given back if [Verdict.AtEnd] finds no usage.
	ExtraCost func(*Call) int64

	// Limit is what the provider enforces.
	Limit budget.Limit

	// Cap says that Limit is your own, such as three codes a phone or $50 a day. A call
	// for which it has no room is refused at once with [ErrCapReached]. Only calls that
	// may have taken effect count, the provider's answers neither pause nor resize it,
	// and while the Store is down its calls are refused with [ErrStoreDown].
	Cap bool

	// Provisional says that Limit is a first guess. A [Quota] that Classify
	// reports for the rule then resizes that key's budget, up or down.
	Provisional bool

	// Reserve is the share of Limit, from 0 to below 1, that is kept for calls
	// with a priority above [Normal]. Others wait for as long as no more is left,
	// by our own count or by the provider's headers. It is on top of any Headroom.
	Reserve float64

	// Alert says when the rule raises [EventAlert].
	Alert Alert

	// NotIdempotent says that the calls take effect whatever their method, as when an API
	// sends a message for a GET. They are then never repeated, but after a throttle.
	NotIdempotent bool

	// Forbid refuses the calls with [ErrNotInPlan]. During and When are looked at again
	// just before a call is sent, so they hold for one that has waited too.
	Forbid bool

	// Exempt sends the calls at once and only once, past every budget and pause.
	Exempt bool
}

// Describe spells the rule out, as in "100 requests in any 1 minute, per tenant, for
// matching calls". It leaves out the patterns, since a path may be a secret.
func (r Rule) Describe() string {
	text := r.Limit.Describe(r.Unit)
	if r.Forbid {
		text = "forbidden"
	} else if r.Exempt {
		text = "exempt"
	}
	add := func(applies bool, clause string) {
		if applies {
			text += ", " + clause
		}
	}
	add(len(r.Per) > 0, "per "+strings.Join(keyTexts(r.Per), " and "))
	add(len(r.Match) > 0 || r.When != nil, "for matching calls")
	add(r.During != Hours{}, "during "+r.During.String())
	add(r.Local, "or in the call's own time zone")
	add(r.Plan != "", "on plan "+r.Plan)
	add(r.Reserve > 0, fmt.Sprintf("with %.4g%% kept for urgent calls", 100*r.Reserve))
	return text
}

// ForHost returns a Config that keeps all calls to host within the limits.
func ForHost(host string, limits ...budget.Limit) Config {
	d := Destination{Host: host}
	if len(limits) == 0 {
		limits = []budget.Limit{{}} // for New to report
	}
	for _, limit := range limits {
		d.Rules = append(d.Rules, Rule{Limit: limit})
	}
	return Config{Destinations: []Destination{d}}
}

// Flat returns a [Rule.Cost] of n for every call.
func Flat(n int64) func(*Call) int64 { return func(*Call) int64 { return n } }

// WithLimit returns a copy of d in which the named rule has the given limit on
// every plan, whatever the provider's headers say. It changes one figure of a
// profile. If d has no such rule, [New] reports it.
func (d Destination) WithLimit(rule string, limit budget.Limit) Destination {
	return d.edit(rule, func(r *Rule) { r.Limit, r.Provisional = limit, false })
}

// WithReserve is like [Destination.WithLimit], for [Rule.Reserve].
func (d Destination) WithReserve(rule string, share float64) Destination {
	return d.edit(rule, func(r *Rule) { r.Reserve = share })
}

func (d Destination) edit(name string, change func(*Rule)) Destination {
	found := false
	d.Rules = slices.Clone(d.Rules)
	for i := range d.Rules {
		if r := &d.Rules[i]; fold(r.Name) == fold(name) && r.limits() {
			change(r)
			found = true
		}
	}
	if !found { // add a rule that New will report
		d.Rules = append(d.Rules, Rule{Name: name, Per: []Key{{kind: noSuchRule}}, Limit: budget.Unlimited()})
	}
	return d
}

// Hours is a part of every day, by the clock in one time zone. The zero Hours
// is the whole day. Its text form is "01:00-06:00 Europe/Paris".
type Hours struct{ span match.Span }

// Between returns the hours from one clock reading up to another, each given as
// the time since 00:00. They may span midnight.
func Between(from, to time.Duration, zone *time.Location) Hours {
	return Hours{match.Span{From: from, To: to, Zone: zone}}
}

// String returns the text form.
func (h Hours) String() string { return h.span.String() }

// MarshalText returns the text form.
func (h Hours) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// UnmarshalText reads the text form.
func (h *Hours) UnmarshalText(text []byte) error {
	span, err := match.ParseSpan(string(text))
	if err == nil {
		h.span = span
	}
	return err
}

// Outage says what a Transport does while its [Config.Store] fails or hangs.
// It tries the store again every second, and goes back to it by itself.
//
// Under [KeepToShare], the shares can add up to more than the limit, since each process may:
//
//   - have one call in flight, even under Concurrent(1);
//   - send one call that costs more than its share, and then wait until that is repaid;
//   - send one call at once on a budget that it has not seen in the last 3 s.
//
// A call that its share cannot take within MaxWait waits until the outage is 5 s old, in
// case it is brief. It is then refused with both [ErrStoreDown] and [ErrWaitTooLong].
type Outage struct {
	Policy OutagePolicy

	// Timeout is how long the store may take to answer. Zero means 500 ms, or
	// what the store prefers.
	Timeout time.Duration

	// Replicas is how many processes to assume until the store has counted them,
	// which matters to one that starts during an outage. Zero means 4.
	Replicas int
}

// OutagePolicy says what becomes of calls during an [Outage].
type OutagePolicy uint8

// The policies.
const (
	// KeepToShare holds each process to its share of every limit, less its share
	// of what was already spent. It is the default, but for a store that prefers
	// Refuse, as sqlitestore does: there, set Replicas to choose it.
	KeepToShare OutagePolicy = iota
	// Refuse refuses calls with [ErrStoreDown].
	Refuse
	// LetThrough lets each process use the whole of every limit.
	LetThrough
)

const (
	defaultStoreTimeout = 500 * time.Millisecond
	longestStoreTimeout = 24 * time.Hour // so that adding it to a time is safe
	defaultReplicas     = 4
)

func (o Outage) withDefaults(s store.Store) (Outage, error) {
	if o.Policy > LetThrough || o.Timeout < 0 || o.Replicas < 0 {
		return o, mistake("Outage", fmt.Errorf("the Outage %+v has an unknown policy or a negative value", o))
	}
	if preferring, ok := s.(store.OutageDefaulter); ok {
		refuse, timeout := preferring.OutageDefaults()
		if refuse && o.Policy == KeepToShare && o.Replicas == 0 {
			o.Policy = Refuse
		}
		o.Timeout = cmp.Or(o.Timeout, timeout)
	}
	o.Timeout = min(cmp.Or(o.Timeout, defaultStoreTimeout), longestStoreTimeout)
	o.Replicas = cmp.Or(o.Replicas, defaultReplicas)
	return o, nil
}

func (o Outage) linkTo(s store.Store) link.Config {
	return link.Config{Store: s, Refuse: o.Policy == Refuse, LetThrough: o.Policy == LetThrough, Timeout: o.Timeout, Replicas: o.Replicas}
}

// ConfigError is a mistake in a [Config], and where it is.
type ConfigError struct {
	// Destination and Rule are indexes into Config.Destinations and that
	// destination's Rules. Each is -1 if the mistake is not in one.
	Destination, Rule int
	// Field is the name of the Go field, such as "Host" or "Reserve".
	Field string
	Err   error

	host, rule string
}

func (e *ConfigError) Error() string {
	text := "throttle: "
	if e.Destination >= 0 {
		text += fmt.Sprintf("destination %q: ", e.host)
	}
	if e.Rule >= 0 {
		text += fmt.Sprintf("rule %q: ", e.rule)
	}
	return fmt.Sprint(text, e.Err)
}

// Unwrap returns Err.
func (e *ConfigError) Unwrap() error { return e.Err }

// Check returns the [*ConfigError] that [New] would, or nil.
func (cfg Config) Check() error {
	if _, err := cfg.Outage.withDefaults(cfg.Store); err != nil {
		return err
	}
	_, err := newPolicies(cfg)
	return err
}

// Check is [Config.Check], for a Config that has only d.
func (d Destination) Check() error { return Config{Destinations: []Destination{d}}.Check() }

func mistake(field string, err error) *ConfigError {
	return &ConfigError{Destination: -1, Rule: -1, Field: field, Err: err}
}

func (e *ConfigError) inRule(i int, r *Rule) *ConfigError {
	e.Rule, e.rule = i, r.Name
	return e
}

// normalizeRules returns checked copies of the rules, each with a name.
func normalizeRules(rules []Rule) ([]Rule, *ConfigError) {
	rules = slices.Clone(rules)
	type ruleID struct{ name, plan string }
	seen := map[ruleID]bool{}
	inPlan := map[string]int64{} // how many rules each has had so far
	for i := range rules {
		r := &rules[i]
		r.Name = fold(r.Name)
		r.Plan = fold(r.Plan)
		r.Unit = foldUnit(r.Unit)
		r.Match, r.Per = slices.Clone(r.Match), slices.Clone(r.Per)
		inPlan[r.Plan]++
		switch {
		case r.Name == "" && r.Plan == "":
			r.Name = stored.RuleName(inPlan[r.Plan])
		case r.Name == "":
			r.Name = stored.RuleName(-inPlan[r.Plan])
		}
		id := ruleID{r.Name, r.Plan}
		if seen[id] {
			return nil, mistake("Name", errors.New("another rule has the same name and plan")).inRule(i, r)
		}
		seen[id] = true
		if field, err := r.check(); err != nil {
			return nil, mistake(field, err).inRule(i, r)
		}
	}
	return rules, nil
}

// limits reports whether r has a budget.
func (r *Rule) limits() bool { return !r.Forbid && !r.Exempt }

// check returns the rule's first mistake, and the field that has it.
func (r *Rule) check() (field string, err error) {
	hasLimit, hasHours := r.Limit != budget.Limit{}, r.During != Hours{}
	isTwoKinds := r.Forbid && r.Exempt || !r.limits() && hasLimit
	isForAllCalls := len(r.Match) == 0 && r.When == nil && !hasHours
	resetsLocally := r.Local && r.Limit.ByClock()
	switch {
	case isTwoKinds:
		return "Limit", errors.New("set only one of limit, forbid and exempt")
	case r.Cap && (r.Provisional || !r.limits()):
		return "Cap", errors.New("a cap is a limit of your own, so it cannot be provisional, forbid or exempt")
	case r.Exempt && isForAllCalls:
		return "Exempt", errors.New("an exempt rule needs a pattern, a condition or hours, or it would switch throttling off")
	case r.Local && !hasHours && !resetsLocally:
		return "Local", errors.New("a local rule needs hours, or a limit that resets by the clock")
	case resetsLocally && len(r.Per) == 0:
		return "Local", errors.New("one budget cannot reset in every zone: give the rule a key for each person")
	case resetsLocally && r.Provisional:
		return "Local", errors.New("a limit on the call's own clock cannot be provisional")
	case !isShareBelowOne(r.Reserve):
		return "Reserve", fmt.Errorf("the reserve is %v, and must be a share from 0 to below 1", r.Reserve)
	}
	if err := r.checkAlert(); err != nil {
		return "Alert", err
	}
	if err := r.During.span.Check(); err != nil {
		return "During", err
	}
	if !r.limits() {
		return "", nil
	}
	if err := r.Limit.Check(); err != nil {
		return "Limit", err
	}
	isOneAtATime := r.Limit.Size() == 1 && !r.Provisional
	if r.Reserve > 0 && isOneAtATime {
		return "Reserve", fmt.Errorf("%v allows one call at a time, so none can be kept in reserve; urgent calls go first without one", r.Limit)
	}
	return "", nil
}

func (r *Rule) checkAlert() error {
	a := r.Alert
	isShare := a.Spent == 1 || isShareBelowOne(a.Spent)
	mayHaveForecast := r.Limit.Period() >= engine.LongQuota || r.Provisional
	switch {
	case !isShare || a.CallsPerMinute < 0:
		return fmt.Errorf("the alert is %+v: want a share from 0 to 1, and calls that are not negative", a)
	case a.RunsOut < 0:
		return errors.New("the alert's time before the budget runs out is negative")
	case a.RunsOut > 0 && !mayHaveForecast:
		return fmt.Errorf("only a limit over %v or more has a forecast of when it runs out", engine.LongQuota)
	}
	return nil
}

// isShareBelowOne is false for NaN too.
func isShareBelowOne(x float64) bool { return x >= 0 && x < 1 }
