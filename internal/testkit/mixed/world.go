package mixed

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/throttle/throttle"
)

const (
	// busyTime is how long the traffic and the trouble last.
	busyTime = 40 * time.Second
	// evening is a time of day that falls within busyTime.
	evening = 21 * time.Hour
	// lateTime is when a few last calls come, and should find all of that forgotten.
	lateTime = 30 * time.Minute
	// endTime is when any call that is still there is cancelled.
	endTime = 3 * time.Hour
)

// Hosts are those that a call can begin at.
var Hosts = []string{"one.example.com", "two.example.com", "three.example.com"}

// secret is in every credential, path, query, key and body.
const secret = "hunter2"

const (
	pathA      = "/a/" + secret
	pathB      = "/b/" + secret
	pathResult = "/result/" + secret // only a redirect leads here
	pathFree   = "/free/" + secret   // no quota counts it
)

// patterns returns what a rule needs to match the paths, without their secret.
func patterns(paths []string) []string {
	var all []string
	for _, path := range paths {
		all = append(all, strings.TrimSuffix(path, secret))
	}
	return all
}

// A feature is something that a part of the worlds have.
type feature struct {
	name  string
	share float64
	draw  func(*world, dice)
}

var features []*feature

// newFeature adds a feature to the given share of the worlds. draw runs once the hosts
// and their quotas are drawn, and before any process starts.
func newFeature(name string, share float64, draw func(*world, dice)) *feature {
	f := &feature{name, share, draw}
	features = append(features, f)
	slices.SortFunc(features, func(a, b *feature) int { return strings.Compare(a.name, b.name) })
	return f
}

// A world is a provider, the processes that call it, and what is to happen to them.
type world struct {
	t   *testing.T
	ctx context.Context

	// Features may change these as they are drawn.
	hosts        []string
	processCount int
	maxWait      time.Duration
	entrances    []*Entrance
	provider     *provider
	storeForgets span // an outage from which the store comes back empty

	configHooks  []func(*throttle.Config)
	callHooks    []func(*call, dice)
	attemptHooks []func(*attempt, dice)
	acts         []func()

	processes []*process

	mu sync.Mutex // guards the record while the world runs
	record
}

// A process is one Transport, with its entrances open.
type process struct {
	*throttle.Transport
	number int
	send   map[*Entrance]Send
}

// onConfig has hook change each Config, whether for New or for Reload.
func (w *world) onConfig(hook func(*throttle.Config)) { w.configHooks = append(w.configHooks, hook) }

// onCall has hook change each call before it is made.
func (w *world) onCall(hook func(*call, dice)) { w.callHooks = append(w.callHooks, hook) }

// onAttempt lets hook choose the answer to each attempt. A quota that is spent has the last word.
func (w *world) onAttempt(hook func(*attempt, dice)) { w.attemptHooks = append(w.attemptHooks, hook) }

// at runs act at the given time, on a goroutine and with dice of its own.
func (w *world) at(t instant, d dice, act func(dice)) {
	own := d.split()
	w.acts = append(w.acts, func() {
		time.Sleep(t)
		act(own)
	})
}

func drawWorld(t *testing.T, seed uint64, entrances []Entrance) *world {
	d := newDice(seed, "world")
	time.Sleep(evening - d.between(busyTime/8, busyTime*7/8)) // a bubble starts at midnight
	w := &world{
		t:            t,
		hosts:        slices.Clone(Hosts[:pick(d, 1, 1, 2, 3)]),
		processCount: 1,
		maxWait:      pick(d, d.between(time.Second, time.Minute), 5*time.Minute),
		entrances:    []*Entrance{viaHTTP, viaHTTP, viaBind, viaDo, viaAcquire},
		record: record{
			seed:     seed,
			start:    time.Now(),
			maxQueue: pick(d, d.count(5, 50), 10_000, 10_000),
			latency:  d.between(10*time.Millisecond, 400*time.Millisecond),
			jitter:   pick(d, 0, 10*time.Millisecond),
		},
	}
	w.provider = &provider{world: w}
	for i := range entrances {
		w.entrances = append(w.entrances, &entrances[i], &entrances[i])
	}
	for _, host := range w.hosts {
		for i := range d.count(1, 3) {
			w.quotas = append(w.quotas, drawQuota(d, host, fmt.Sprint("quota-", i)))
		}
	}
	w.drawTraffic(d)
	for _, f := range features {
		own := newDice(seed, f.name)
		if own.Float64() < f.share {
			w.features = append(w.features, f.name)
			f.draw(w, own)
		}
	}
	return w
}

func (w *world) drawTraffic(d dice) {
	makeCall := func(d dice) { w.send(w.ctx, w.drawCall(d)) }
	var t instant
	clump := pick(d, 1, 5, 30)
	for i := range d.count(40, 250) {
		if i%clump == 0 {
			t = d.between(0, busyTime)
		}
		w.at(t+d.between(0, time.Millisecond), d, makeCall)
	}
	for i := range 8 {
		w.at(lateTime+time.Duration(i)*time.Minute, d, makeCall)
	}
}

// config returns a new Config for the world's quotas.
func (w *world) config() throttle.Config {
	cfg := throttle.Config{
		Base: w.provider, MaxWait: w.maxWait, MaxQueue: w.maxQueue,
		OnEvent: w.hear,
	}
	for _, host := range w.hosts {
		d := throttle.Destination{Host: host}
		for _, q := range w.quotas {
			if q.host == host {
				d.Rules = append(d.Rules, q.rule(w.start))
			}
		}
		cfg.Destinations = append(cfg.Destinations, d)
	}
	for _, hook := range w.configHooks {
		hook(&cfg)
	}
	return cfg
}

// destination returns the part of cfg that is about one of the world's hosts.
func (w *world) destination(cfg *throttle.Config, host string) *throttle.Destination {
	return &cfg.Destinations[slices.Index(w.hosts, host)]
}

func (w *world) run() {
	ctx, cancel := context.WithCancel(context.Background())
	w.ctx = ctx
	time.AfterFunc(endTime, cancel)
	w.provider.open()
	for range w.processCount {
		w.startProcess()
	}

	var acts sync.WaitGroup
	for _, act := range w.acts {
		acts.Go(act)
	}
	time.Sleep(busyTime / 2)
	w.showPages()
	acts.Wait()

	time.Sleep(endTime)
	for _, p := range w.processes {
		w.atRest = append(w.atRest, p.Stats())
		w.must(p.Close())
	}
	synctest.Wait()
}

func (w *world) startProcess() {
	tr, err := throttle.New(w.config())
	if err != nil {
		w.t.Fatal(err)
	}
	p := &process{Transport: tr, number: len(w.processes), send: map[*Entrance]Send{}}
	for _, e := range w.entrances {
		if p.send[e] == nil {
			p.send[e] = e.Open(w.t, tr, w.provider)
		}
	}
	w.processes = append(w.processes, p)
}

func (w *world) showPages() {
	for _, p := range w.processes {
		page, err := json.Marshal([]any{p.Status(w.ctx, throttle.StatusOptions{}), p.Stats(), p.Waiters("", 0)})
		w.must(err)
		w.show(string(page))
	}
}

func (w *world) now() instant { return time.Since(w.start) }

// must fails the test if something that the operator did has failed, other than for an outage or Close.
func (w *world) must(err error) {
	if err == nil {
		return
	}
	w.show(err.Error())
	if !errors.Is(err, throttle.ErrStoreDown) && !errors.Is(err, throttle.ErrClosed) {
		w.t.Errorf("seed %d, at %v: %v", w.seed, w.now(), err)
	}
}

// show records text that the Transport has let out.
func (w *world) show(text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.shown = append(w.shown, text)
}

// hear records an event.
func (w *world) hear(e throttle.Event) {
	w.show(fmt.Sprint(e))
	if e.Kind != throttle.EventRefusal || !errors.Is(e.Err, throttle.ErrQueueFull) {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.drops = append(w.drops, drop{e.Host, e.Time.Sub(w.start)})
}

// note adds a line to the timeline.
func (w *world) note(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.notes = append(w.notes, note{w.now(), fmt.Sprintf(format, args...)})
}

func (w *world) addHold(h hold) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.holds = append(w.holds, h)
}

// excuse lifts the checks for a while. Say in a comment why the promise does not apply.
func (w *world) excuse(s span, checks ...*check) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, c := range checks {
		w.excuses = append(w.excuses, excuse{c, s})
	}
}
