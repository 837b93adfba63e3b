package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/throttle/throttle/budget"
)

// Details are what a person is shown of a destination, beside its [Figures].
type Details struct {
	History     []Interval
	Pauses      []ListedPause // the widest and longest
	MorePauses  int
	Budgets     []ListedBudget // the fullest of each rule and plan, the fullest first
	Lessons     []Lesson
	Tenants     map[string]string // by key, the name of the one tenant that uses it
	LastRefusal *Refusal
	StoreError  error // why the store does not answer
}

// A ListedBudget is a budget, as it was read.
type ListedBudget struct {
	At      Place
	Plan    string
	Usage   Usage
	Reserve int64 // the units that are kept for urgent calls

	budget   Budget
	usedHere bool
}

// A Lesson is something that the provider's responses have taught.
type Lesson struct {
	At       Place
	Source   Source
	Detail   string
	Until    Instant // zero if it has no end
	Forecast Forecast
}

func (v *Details) noteTenant(label uint64, g *gate) {
	if name := g.onlyTenant(); label != 0 && name != "" {
		v.Tenants[Shown(label)] = name
	}
}

// A ranking keeps the first few of the values that it is offered.
type ranking[T any] struct {
	most    int
	compare func(a, b T) int
	kept    []T
}

func (r *ranking[T]) offer(value T) {
	if len(r.kept) == r.most && r.compare(value, r.kept[r.most-1]) >= 0 {
		return
	}
	i, _ := slices.BinarySearchFunc(r.kept, value, r.compare)
	r.kept = slices.Insert(r.kept, i, value)
	r.kept = r.kept[:min(len(r.kept), r.most)]
}

// A candidate is a gate that may be shown.
type candidate struct {
	table    *table
	id       uint64
	gate     *gate
	label    uint64
	interest float64
}

// tieBreak is less than any real difference in interest.
const tieBreak = 1e-9

func byInterest(a, b candidate) int {
	if a.interest != b.interest {
		return cmp.Compare(b.interest, a.interest)
	}
	return cmp.Compare(a.label, b.label)
}

// Details returns so many budgets of each rule at most, as many pauses, and the lessons of
// as many gates. Given labels, it leaves out what concerns only other keys. It walks every
// gate, but holds the lock only for a batch at a time.
func (d *Destination) Details(ctx context.Context, labels []uint64, most int) *Details {
	v := &Details{Tenants: map[string]string{}}
	if d.link != nil {
		_, v.StoreError = d.look(ctx) // which brings the operator's pauses too
	}
	d.lock()
	v.History, v.LastRefusal = d.history.steps(&d.total.Counts), d.history.lastRefusal
	d.listPauses(v, labels, most)
	d.listGates(v, labels, most)
	d.unlock()

	if d.link != nil && v.StoreError == nil {
		readFromStore(ctx, v.Budgets)
	}
	v.Budgets = slices.DeleteFunc(v.Budgets, func(b ListedBudget) bool { return !b.usedHere && b.Usage.Spent <= 0 })
	return v
}

// listGates fills in the budgets and the lessons. It needs the lock, and gives it up between batches.
func (d *Destination) listGates(v *Details, wanted search, most int) {
	var chosen []candidate
	taught := ranking[candidate]{most: most, compare: byInterest}
	for _, t := range slices.Collect(maps.Values(d.tables)) {
		fullest := t.fullestBudgets(wanted, &taught)
		if t.isRule() {
			chosen = append(chosen, fullest...)
			chosen = append(chosen, t.usedElsewhere(wanted)...)
		}
	}
	for _, c := range taught.kept {
		v.Lessons = append(v.Lessons, c.table.lessons(c.gate, d.now)...)
		v.noteTenant(c.label, c.gate)
	}
	for step, c := range chosen {
		now := d.yieldLock(step)
		v.Budgets = append(v.Budgets, c.read(now))
		v.noteTenant(c.label, c.gate)
	}
}

func (c candidate) read(now Instant) ListedBudget {
	b := Budget{table: c.table, key: c.id}
	if c.gate == nil {
		b.label = c.label
	}
	usage := b.usage(now)
	return ListedBudget{
		At: b.dest.Place(b.scope()), Plan: b.plan, Usage: usage, Reserve: b.reserve(&usage.Limit),
		budget: b, usedHere: c.gate != nil,
	}
}

// readFromStore replaces this process's figures with those of all.
func readFromStore(ctx context.Context, listed []ListedBudget) {
	var asking sync.WaitGroup // so that the questions share their exchanges
	for i := range listed {
		asking.Go(func() {
			if u, err := listed[i].budget.Usage(ctx); err == nil {
				listed[i].Usage = u
			}
		})
	}
	asking.Wait()
}

// usedElsewhere returns the budgets with these labels that only other replicas may
// know of. With a store, a budget's key is its label.
func (t *table) usedElsewhere(labels []uint64) (unknown []candidate) {
	for _, label := range slices.Compact(slices.Sorted(slices.Values(labels))) {
		if t.dest.link != nil && t.keyed && t.find(label) == nil {
			unknown = append(unknown, candidate{table: t, id: label, label: label})
		}
	}
	return unknown
}

// isRule reports whether the table holds the budgets of a rule, and not lanes or hosts.
func (t *table) isRule() bool { return t.lastingName != "" && t.limit != nil }

// reserve returns the units of one of the table's budgets that are kept for urgent calls.
func (t *table) reserve(limit *budget.Limit) int64 {
	for _, r := range t.dest.policy.Rules {
		if r.table == t && r.Reserve > 0 && limit.Shape() != 0 {
			return r.reserveOf(limit)
		}
	}
	return 0
}

// fullestBudgets returns the table's fullest budgets, and offers the gates that have learned
// something to taught.
func (t *table) fullestBudgets(wanted search, taught *ranking[candidate]) []candidate {
	d, step := t.dest, 0
	fullest := ranking[candidate]{most: taught.most, compare: byInterest}
	hasOneBudget := t.isRule() && !t.keyed && t.plan == ""
	if hasOneBudget && t.keyless == nil {
		t.open(0, d.now) // a budget that no call has used yet is worth showing too
	}
	for id, g := range t.all() {
		step++
		now := d.yieldLock(step)
		c := candidate{table: t, id: id, gate: g, label: g.label}
		if !t.isRule() {
			c.label = t.placeOf(g).Key
		}
		if !wanted.finds(c.label, g) {
			continue
		}
		c.interest = float64(g.meter.Spent(now)) / float64(max(1, g.meter.Limit().Size()))
		if g.users > g.traffic.Flying { // calls wait for it
			c.interest += tieBreak
		}
		fullest.offer(c)
		if g.learned != nil && g.knowsSomething(now) {
			c.interest = float64(g.users)
			taught.offer(c)
		}
	}
	return fullest.kept
}

func (g *gate) knowsSomething(now Instant) bool {
	s := g.learned.Snapshot(now)
	isPaced := s.Pace > 0 || s.Gap > 0 || s.InFlight > 0
	return isPaced || len(s.Quotas) > 0 || now < g.learned.sizedUntil
}

func (t *table) lessons(g *gate, now Instant) (all []Lesson) {
	learned, d := g.learned, t.dest
	if learned == nil {
		return nil
	}
	at := d.Place(t.placeOf(g))
	add := func(source Source, detail string) {
		all = append(all, Lesson{At: at, Source: source, Detail: detail})
	}
	s := learned.Snapshot(now)
	if s.Pace > 0 {
		add(Guessed, fmt.Sprintf("a pace of %.3g calls a second", s.Pace))
	}
	if s.InFlight > 0 {
		add(Guessed, fmt.Sprintf("at most %d calls at a time", s.InFlight))
	}
	if s.Gap > 0 {
		add(Stated, fmt.Sprintf("a gap of %v between calls", s.Gap.Round(time.Millisecond)))
	}
	if now < learned.sizedUntil {
		add(Stated, "a limit of "+learned.sized.Describe(t.unit))
	}
	for _, q := range s.Quotas {
		unit := cmp.Or(q.Unit, "requests")
		detail := fmt.Sprintf("%d %s left", q.Left, unit)
		if q.Limit > 0 {
			detail = fmt.Sprintf("%d of %d %s left", q.Left, q.Limit, unit)
		}
		forecast := d.forecastStated(g.stated(q.Unit, q.Limit), 1, now)
		all = append(all, Lesson{At: at, Source: Stated, Detail: detail, Until: ifAhead(q.RefillAt, now), Forecast: forecast})
	}
	return all
}
