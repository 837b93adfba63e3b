package mixed

import (
	"slices"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
)

// An operator reloads one process again and again. The quotas stay, so what was spent must too.
var _ = newFeature("reloads", 0.3, func(w *world, d dice) {
	w.at(0, d, func(d dice) {
		p := pick(d, w.processes...)
		for w.now() < busyTime {
			time.Sleep(d.between(0, busyTime/4))
			if d.oneIn(4) {
				w.forbidAWhile(p, d)
				continue
			}
			w.note("process %d reloads", p.number)
			w.must(p.Reload(w.shuffledConfig(d)))
		}
	})
})

// shuffledConfig has the rules in another order, among unnamed ones that hold no call back.
func (w *world) shuffledConfig(d dice) throttle.Config {
	cfg := w.config()
	for i := range cfg.Destinations {
		rules := cfg.Destinations[i].Rules
		for n := range d.IntN(3) {
			plenty := budget.SlidingWindow(1000, time.Duration(n+1)*time.Second)
			rules = append(rules, throttle.Rule{Match: patterns([]string{pathA}), Limit: plenty})
		}
		d.Shuffle(len(rules), func(a, b int) { rules[a], rules[b] = rules[b], rules[a] })
		cfg.Destinations[i].Rules = rules
	}
	return cfg
}

func (w *world) forbidAWhile(p *process, d dice) {
	h := hold{kind: forbidden, process: p.number, host: pick(d, w.hosts...), paths: []string{pathB}}
	cfg := w.config()
	dest := w.destination(&cfg, h.host)
	dest.Rules = slices.Insert(dest.Rules, 0, throttle.Rule{Name: "barred", Match: patterns(h.paths), Forbid: true})
	w.note("process %d reloads, and forbids %s%v", p.number, h.host, h.paths)
	w.must(p.Reload(cfg))
	h.from = w.now()

	time.Sleep(d.between(time.Second, 5*time.Second))
	h.to = w.now()
	w.note("process %d reloads, and allows it again", p.number)
	if err := p.Reload(w.config()); err != nil {
		w.must(err)
		h.to = never // the process has closed
	}
	w.addHold(h)
}

var sentWhileForbidden = sentDuring(forbidden)

// Each rule has a plan with half its limit, to which processes move and from which they come back.
var _ = newFeature("plans", 0.15, func(w *world, d dice) {
	w.onConfig(func(cfg *throttle.Config) {
		for _, q := range w.quotas {
			dest := w.destination(cfg, q.host)
			dest.Plan = "large"
			i := slices.IndexFunc(dest.Rules, func(r throttle.Rule) bool { return r.Name == q.name })
			small := dest.Rules[i]
			small.Plan = "small"
			small.Limit = q.halved().limit()
			dest.Rules[i].Plan = "large"
			dest.Rules = append(dest.Rules, small)
		}
	})
	w.at(0, d, func(d dice) {
		for w.now() < busyTime {
			p, host := pick(d, w.processes...), pick(d, w.hosts...)
			for _, plan := range []string{"small", "large"} {
				time.Sleep(d.between(0, busyTime/8))
				w.note("process %d moves %s to the %s plan", p.number, host, plan)
				w.must(p.SetPlan(host, plan))
			}
		}
		// What a bucket has not gained under the small plan is missing until the backlog is over.
		// The first look comes after a sleep, since SetPlan takes the calls out of the queue for an instant.
		for backlog := w.hasBucket(); backlog; backlog = w.anyCallWaits() {
			time.Sleep(time.Second)
		}
		// The judge knows only the large plan, which has room where the small one has none.
		w.excuse(span{0, w.now() + w.settlingTime()}, idleWait, unfoundedRefusal)
	})
})

func (w *world) hasBucket() bool {
	return slices.ContainsFunc(w.quotas, func(q *quota) bool { return q.kind == tokenBucket })
}

func (w *world) anyCallWaits() bool {
	return slices.ContainsFunc(w.processes, func(p *process) bool { return len(p.Waiters("", 1)) > 0 })
}

// halved returns a quota that allows half as much in the long run.
func (q *quota) halved() *quota {
	half := *q
	half.n = (q.n + 1) / 2
	return &half
}

var _ = newFeature("forgetting", 0.1, func(w *world, d dice) {
	w.at(d.between(0, busyTime), d, func(d dice) {
		p, host := pick(d, w.processes...), pick(d, w.hosts...)
		w.note("process %d forgets what it has learned of %s", p.number, host)
		w.excuse(span{w.now(), w.now() + memory}, resentEarly) // stated waits are forgotten too
		w.must(p.Forget(host))
		w.must(p.ResetRescheduling(w.ctx, host))
	})
})
