package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

// Status is a destination in detail.
type Status struct {
	Budgets    []BudgetStatus // the fullest first within each rule
	Pauses     []Hold
	Lessons    []Lesson
	History    []Interval
	StoreError error
}

// BudgetStatus is one budget.
type BudgetStatus struct {
	Host, Rule, Plan, Key string
	Usage                 Usage
}

// Lesson is something learned. Its fields are throttle.Lesson's.
type Lesson struct {
	Host, Rule, Key string
	Source          Source
	Detail          string
	Until           time.Time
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

func byInterest(a, b candidate) int {
	if a.interest != b.interest {
		return cmp.Compare(b.interest, a.interest)
	}
	return cmp.Compare(a.label, b.label)
}

// Status returns the destination's, with at most so many entries in each list, and
// budgets for each rule. Given labels, it leaves out what concerns only other keys.
// It walks every gate, but holds the lock only for a batch at a time.
func (d *Destination) Status(ctx context.Context, labels []uint64, most int) (s Status) {
	if d.link != nil {
		_, s.StoreError = d.look(ctx) // which brings the operator's pauses too
	}
	wanted := func(label uint64) bool { return len(labels) == 0 || label == 0 || slices.Contains(labels, label) }
	d.lock()
	s.History = d.history.intervals(&d.total.Counts)
	s.Pauses = d.longestPauses(wanted, most)

	var shown []candidate
	taught := ranking[candidate]{most: most, compare: byInterest}
	for _, t := range slices.Collect(maps.Values(d.tables)) {
		fullest := t.fullestBudgets(wanted, &taught)
		if t.lastingName != "" && t.limit != nil {
			shown = append(append(shown, fullest...), t.usedElsewhere(labels)...)
		}
	}
	for _, c := range taught.kept {
		s.Lessons = append(s.Lessons, c.table.lessonsAt(c.gate, d.now)...)
	}
	s.Lessons = s.Lessons[:min(len(s.Lessons), most)]
	s.Budgets = make([]BudgetStatus, len(shown))
	budgets := make([]Budget, len(shown))
	for i, c := range shown {
		budgets[i] = Budget{table: c.table, key: c.id}
		if c.gate == nil {
			budgets[i].label = c.label
		}
		h := d.holdOn(budgets[i].scope())
		s.Budgets[i] = BudgetStatus{h.Host, h.Rule, c.table.plan, h.Key, budgets[i].usage(d.yieldLock(i))}
	}
	d.unlock()

	if d.link != nil && s.StoreError == nil {
		var asking sync.WaitGroup // so that the questions share their exchanges
		for i, b := range budgets {
			asking.Go(func() {
				if u, err := b.Usage(ctx); err == nil {
					s.Budgets[i].Usage = u
				}
			})
		}
		asking.Wait()
	}
	for i, c := range slices.Backward(shown) {
		if c.gate == nil && s.Budgets[i].Usage.Spent == 0 {
			s.Budgets = slices.Delete(s.Budgets, i, i+1)
		}
	}
	return s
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

// longestPauses returns the operator's pauses first, and wider ones before those of a key.
func (d *Destination) longestPauses(wanted func(label uint64) bool, most int) (pauses []Hold) {
	rank := func(h hold) (n int) {
		if h.at.Key != 0 {
			n += 2
		}
		if h.source != Configured {
			n++
		}
		return n
	}
	longest := ranking[hold]{most: most, compare: func(a, b hold) int {
		return cmp.Or(rank(a)-rank(b), cmp.Compare(b.until, a.until), cmp.Compare(a.at.Key, b.at.Key))
	}}
	d.eachPause(func(h hold) {
		if wanted(h.at.Key) {
			longest.offer(h)
		}
	})
	for _, h := range longest.kept {
		pauses = append(pauses, d.export(h, d.now))
	}
	return pauses
}

// fullestBudgets returns the table's fullest budgets, and offers the gates that have learned
// something to taught.
func (t *table) fullestBudgets(wanted func(label uint64) bool, taught *ranking[candidate]) []candidate {
	d, step := t.dest, 0
	fullest := ranking[candidate]{most: taught.most, compare: byInterest}
	if t.keyless == nil && !t.keyed && t.lastingName != "" && t.limit != nil && t.plan == "" {
		t.open(0, d.now) // a budget that no call has used yet is worth showing too
	}
	for id, g := range t.all() {
		step++
		now := d.yieldLock(step)
		c := candidate{table: t, id: id, gate: g, label: t.placeOf(g).Key}
		if !wanted(c.label) {
			continue
		}
		c.interest = float64(g.meter.Spent(now)) / float64(max(1, g.meter.Limit().Size()))
		if g.users > g.traffic.Flying { // calls wait for it
			c.interest += 1e-9
		}
		if fullest.offer(c); g.learned != nil && g.knowsSomething(now) {
			c.interest = float64(g.users)
			taught.offer(c)
		}
	}
	return fullest.kept
}

func (g *gate) knowsSomething(now Instant) bool {
	s := g.learned.Snapshot(now)
	return s.Pace > 0 || s.Gap > 0 || s.InFlight > 0 || len(s.Quotas) > 0 || now < g.learned.sizedUntil
}

func (t *table) lessonsAt(g *gate, now Instant) (lessons []Lesson) {
	if g.learned == nil {
		return nil
	}
	at, s := t.dest.holdOn(t.placeOf(g)), g.learned.Snapshot(now)
	add := func(known bool, source Source, until Instant, detail string) {
		if l := (Lesson{Host: at.Host, Rule: at.Rule, Key: at.Key, Source: source, Detail: detail}); known {
			if until > now {
				l.Until = t.dest.clock.timeOf(until)
			}
			lessons = append(lessons, l)
		}
	}
	add(s.Pace > 0, Guessed, 0, fmt.Sprintf("a pace of %.3g calls a second", s.Pace))
	add(s.InFlight > 0, Guessed, 0, fmt.Sprintf("at most %d calls at a time", s.InFlight))
	add(s.Gap > 0, Stated, 0, fmt.Sprintf("a gap of %v between calls", s.Gap.Round(time.Millisecond)))
	if l := g.learned; now < l.sizedUntil {
		add(true, Stated, 0, "a limit of "+l.sized.Describe(t.unit))
	}
	for _, q := range s.Quotas {
		unit := cmp.Or(q.Unit, "requests")
		add(q.Limit > 0, Stated, q.RefillAt, fmt.Sprintf("%d of %d %s left", q.Left, q.Limit, unit))
		add(q.Limit <= 0, Stated, q.RefillAt, fmt.Sprintf("%d %s left", q.Left, unit))
	}
	return lessons
}
