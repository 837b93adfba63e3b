package engine

import (
	"cmp"
	"iter"
	"runtime"
	"time"
	"unique"
	"weak"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/learn"
	"github.com/throttle/throttle/internal/link"
	"github.com/throttle/throttle/internal/link/control"
	"github.com/throttle/throttle/internal/wire"
	"github.com/throttle/throttle/queue"
)

const (
	// linger is how long an unused gate is kept even if it knows nothing.
	linger = 10 * time.Second
	// sweepBatch is how many gates a sweep looks at before it lets calls through.
	sweepBatch = 512
)

// tableID is a [Rule]'s Name and Plan.
type tableID struct{ rule, plan string }

// A table is a rule's budgets on one plan, one for each key.
type table struct {
	dest *Destination
	// lastingName is the rule's name, but that of an unnamed rule stays as others come and go.
	lastingName, plan, unit string
	keyed                   bool
	inStore                 link.Rule
	limit                   *budget.Limit
	hostLimits              map[string]*budget.Limit // in place of limit, for hosts on a plan of their own
	overrides               map[uint64]*budget.Limit // from SetLimit
	tally                   *tally
	traits                  traits
	// Some call has cost less than its estimate; and some was refunded after its answer.
	refunds, refundsLate bool
	// unfinished counts the answered attempts whose usage is still to come.
	unfinished int

	keyless *gate // the gate with id 0, which is never forgotten
	// A sweep moves the gates that it keeps from swept to a new map, since a map
	// never gives memory back.
	gates, swept map[uint64]*gate
	sweeper      *time.Timer      // set while there are gates
	paused       map[uint64]*gate // those that the provider may have paused
}

// A gate is one budget, or one lane that has none. There can be millions, so what
// few of them need belongs in seen.
type gate struct {
	queue.Gate
	meter   budget.Meter
	learned *learned     // nil until a response teaches something
	shared  *link.Budget // nil without a store
	callers unique.Handle[callers]
	trend   *trend // nil unless it is a long quota's
	seen    *seen  // see evidence.go
	label   uint64 // see label.go

	traffic learn.Traffic
	users   int32 // calls that are waiting or in flight, which keep the gate alive
	alerted bool  // Alert.Spent has been raised for this episode
}

// callers says whose calls have come to a gate. Many gates have the same, and share it.
type callers struct {
	host, tenant string      // see host and onlyTenant
	local        *localLimit // nil unless they name a time zone
}

var noCallers unique.Handle[callers]

func (g *gate) calledBy() callers {
	if g.callers == noCallers {
		return callers{}
	}
	return g.callers.Value()
}

const severalHosts = "*"

// host returns the one host under a wildcard that has used g, or severalHosts, or "".
func (g *gate) host() string {
	if g.callers == noCallers {
		return ""
	}
	return g.callers.Value().host
}

func (g *gate) serve(host string) {
	switch g.host() {
	case host, severalHosts:
		return
	case "":
	default:
		host = severalHosts
	}
	known := g.calledBy()
	known.host = host
	g.callers = unique.Make(known)
}

// servesOnly reports whether g is for no host but this one. "" stands for all.
func (g *gate) servesOnly(host string) bool { return host == "" || g.host() == host }

type learned struct {
	learn.State
	drawsOn     []control.Scope // for a lane, the budgets of its calls
	resetAt     Instant         // of a fixed window, as the headers last gave it
	sharedUntil Instant         // the end of the pause that we have told the store of

	stated []statedQuota

	sized      *budget.Limit // a Provisional limit, as the provider has sized it
	sizedFrom  budget.Limit
	sizedUntil Instant // so that a wrong size, which may refuse every call, does not last
}

func (g *gate) learn() *learned {
	if g.learned == nil {
		g.learned = &learned{State: learn.New(&g.traffic)}
	}
	return g.learned
}

// state returns what has been learned, or nil.
func (g *gate) state() *learn.State {
	if g.learned == nil {
		return nil
	}
	return &g.learned.State
}

// idle reports whether forgetting g would change nothing.
func (g *gate) idle(now Instant) bool {
	if g.users > 0 || g.Busy() || now-g.traffic.LastUsed < linger {
		return false
	}
	unspent := g.meter.Idle(now) && g.shared.Idle(now) && g.seen.idle(now)
	untaught := g.learned == nil || g.learned.Idle(now) && now >= g.learned.sizedUntil
	lane := g.lane()
	laneUntaught := lane == nil || lane.learned == nil || lane.learned.Idle(now)
	return unspent && untaught && laneUntaught
}

// bind gives r its table, and the table r's limit.
func (d *Destination) bind(r *Rule) {
	if d.tallies[r.Name] == nil {
		d.tallies[r.Name] = new(tally)
	}
	r.table = d.tables[r.id()]
	if r.table == nil {
		r.table = &table{dest: d, tally: d.tallies[r.Name]}
		r.inStore.SetName(r.Name, r.Plan)
		d.tables[r.id()] = r.table
	}
	r.salt, r.During.clock = wire.StableHash(wire.StableHash(0, r.Name), r.Plan), &d.clock
	r.plain = r.onlyCounts()
	t := r.table
	t.lastingName, t.plan = r.Name, r.Plan
	if !r.limits() {
		return
	}
	t.unit, t.keyed = r.Unit, r.Narrowness > 1
	r.limit = &r.Limit
	if r.HostPlan == "" || t.limit == nil {
		t.limit = r.limit
	}
	if r.HostPlan != "" {
		if t.hostLimits == nil {
			t.hostLimits = map[string]*budget.Limit{}
		}
		t.hostLimits[r.HostPlan] = r.limit
	}
}

// key returns the name of a budget in a store.
func (t *table) key(id uint64) link.Key { return link.Key{Rule: &t.inStore, ID: id} }

func (t *table) len() int {
	if t.keyless != nil {
		return len(t.gates) + len(t.swept) + 1
	}
	return len(t.gates) + len(t.swept)
}

func (t *table) find(id uint64) *gate {
	if id == 0 {
		return t.keyless
	}
	if g := t.gates[id]; g != nil {
		return g
	}
	return t.swept[id]
}

// open returns the gate for id, with the limit that it should have now.
func (t *table) open(id uint64, now Instant) *gate { return t.openFor("", id, now) }

// openFor is open, for a call to host.
func (t *table) openFor(host string, id uint64, now Instant) *gate {
	g := t.find(id)
	if g == nil {
		g = &gate{traffic: learn.Traffic{LastUsed: now, Since: now}}
		g.meter.SetWallClock(t.dest.clock.wallAhead())
		t.insert(id, g)
	}
	if t.dest.policy.Wildcard && host != "" {
		g.serve(host)
	}
	if limit := t.limitOf(id, g, now); g.meter.Limit() != limit {
		g.meter.SetLimit(now, limit)
		if g.shared != nil {
			g.shared.AskAgain()
		}
		t.dest.queue.Wake(&g.Gate, now)
	}
	return g
}

// limitOf returns the limit in force for id, whose gate is g.
func (t *table) limitOf(id uint64, g *gate, now Instant) *budget.Limit {
	if len(t.overrides) > 0 && t.overrides[id] != nil {
		return t.overrides[id]
	}
	limit := t.limit
	if t.hostLimits != nil {
		limit = cmp.Or(t.hostLimits[t.dest.HostPlan(g.host())], limit)
	}
	if local := g.local(); local != nil && local.from.Equal(*limit) {
		return &local.limit
	}
	if g.learned != nil && now < g.learned.sizedUntil && g.learned.sizedFrom.Equal(*limit) {
		return g.learned.sized
	}
	return limit
}

func (t *table) remove(id uint64) {
	if id == 0 {
		t.keyless = nil
	}
	t.forgetPause(id)
	delete(t.gates, id)
	delete(t.swept, id)
}

func (t *table) insert(id uint64, g *gate) {
	if id == 0 {
		t.keyless = g
		return
	}
	if t.gates == nil {
		t.gates = map[uint64]*gate{}
	}
	t.gates[id] = g
	if t.sweeper == nil && !t.dest.closed {
		// The timer must not keep a dropped Transport alive until its windows end.
		ref := weak.Make(t)
		t.sweeper = time.AfterFunc(t.sweepEvery(), func() {
			if t := ref.Value(); t != nil {
				t.sweep()
			}
		})
	}
}

func (t *table) all() iter.Seq2[uint64, *gate] {
	return func(yield func(uint64, *gate) bool) {
		if t.keyless != nil && !yield(0, t.keyless) {
			return
		}
		for _, gates := range [...]map[uint64]*gate{t.gates, t.swept} {
			for id, g := range gates {
				if !yield(id, g) {
					return
				}
			}
		}
	}
}

func (t *table) sweepEvery() time.Duration { return min(max(t.limit.Period()/4, linger), time.Hour) }

// sweep forgets the idle gates, a batch at a time.
func (t *table) sweep() {
	d := t.dest
	now := d.lock()
	t.swept, t.gates = t.gates, map[uint64]*gate{}
	seen := 0
	for id, g := range t.swept {
		delete(t.swept, id)
		if !g.idle(now) {
			t.gates[id] = g
		} else {
			t.forgetPause(id)
		}
		seen++
		if seen%sweepBatch == 0 {
			d.unlock()
			runtime.Gosched()
			now = d.lock()
		}
	}
	t.swept = nil
	if len(t.gates) == 0 {
		t.gates, t.sweeper = nil, nil
	} else if !d.closed {
		t.sweeper.Reset(t.sweepEvery())
	}
	d.unlock()
}

func (t *table) stopSweeping() {
	if t.sweeper != nil {
		t.sweeper.Stop()
	}
}
