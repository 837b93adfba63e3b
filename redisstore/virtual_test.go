package redisstore

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/redistest"
	"github.com/throttle/throttle/store"
	"github.com/throttle/throttle/throttletest"
)

const (
	apiHost = "api.example.com"
	ms      = time.Millisecond
	sec     = time.Second
)

// A virtualStore runs the real script on a server whose clock is that of a
// synctest bubble. The commands run outside the bubble, so its time stands still
// while they do.
type virtualStore struct {
	store   *Store
	mu      sync.Mutex
	work    chan func()
	done    chan struct{}
	latency time.Duration // each way

	exchanges atomic.Int64
	trouble   atomic.Int32
	twice     bool // every command is repeated, as when its reply is lost
}

const (
	healthy = iota
	refusing
	hanging
	replyLost // the batch is applied, and then the exchange hangs
	rejecting // as for a certificate that is not trusted
)

// newVirtualStore must be called outside the bubble.
func newVirtualStore(t *testing.T, addr string) *virtualStore {
	client := redis.NewClient(&redis.Options{Addr: addr, ReadTimeout: time.Minute})
	store, err := New(client, Options{})
	if err != nil {
		t.Fatal(err)
	}
	store.script = redis.NewScript(strings.Replace(scriptSource, "redis.call('TIME')", "cjson.decode(redis.call('GET', 'clock'))", 1))
	v := &virtualStore{store: store, work: make(chan func()), done: make(chan struct{})}
	go func() {
		for f := range v.work {
			f()
			v.done <- struct{}{}
		}
	}()
	t.Cleanup(func() {
		close(v.work)
		client.Close()
	})
	return v
}

func (v *virtualStore) outside(f func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.work <- f
	<-v.done
}

func (v *virtualStore) Exchange(ctx context.Context, b *store.Batch) (a store.Answer, err error) {
	switch v.trouble.Load() {
	case refusing:
		return a, errors.New("connection refused")
	case hanging:
		<-ctx.Done()
		return a, ctx.Err()
	case replyLost:
		defer func() { <-ctx.Done() }()
	case rejecting:
		time.Sleep(700 * ms) // the client tries several times
		return a, budget.ErrStoreSetup
	}
	v.exchanges.Add(1)
	time.Sleep(v.latency)
	now := time.Now().Add(1234 * time.Hour) // Redis's clock need not be ours
	v.outside(func() {
		v.store.client.Set(bg, "clock", fmt.Sprintf("[%d,%d]", now.Unix(), now.Nanosecond()/1000), 0)
		if a, err = v.store.Exchange(bg, b); v.twice {
			a, err = v.store.Exchange(bg, b)
		}
	})
	time.Sleep(v.latency)
	return a, err
}

func (v *virtualStore) flush() { v.outside(func() { v.store.client.FlushAll(bg) }) }

var bg = context.Background()

// A fleet is replicas that share a quota, inside a synctest bubble.
type fleet struct {
	*testing.T
	store    *virtualStore // nil when the replicas are one Transport, in memory
	start    time.Time
	provider *throttletest.Provider
	replicas []*throttle.Transport

	mu     sync.Mutex
	events []throttle.EventKind
}

var backends = map[string]func(*testing.T) string{
	"miniredis": func(t *testing.T) string { return miniredis.RunT(t).Addr() },
	"redis":     func(t *testing.T) string { return redistest.Start(t).Addr },
}

// onRedis runs test on miniredis and on a real server.
func onRedis(t *testing.T, test func(*fleet)) {
	for name, start := range backends {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			runFleet(t, newVirtualStore(t, start(t)), test)
		})
	}
}

// onEveryStore runs test in memory too.
func onEveryStore(t *testing.T, test func(*fleet)) {
	t.Run("memory", func(t *testing.T) { runFleet(t, nil, test) })
	onRedis(t, test)
}

func runFleet(t *testing.T, store *virtualStore, test func(*fleet)) {
	synctest.Test(t, func(t *testing.T) {
		test(&fleet{T: t, store: store, start: time.Now(), provider: throttletest.Enforcing()})
		time.Sleep(sec) // for exchanges under way
		if store != nil {
			store.trouble.Store(refusing)
			time.Sleep(5 * sec)
		}
	})
}

func rules(rules ...throttle.Rule) throttle.Config {
	return throttle.Config{Destinations: []throttle.Destination{{Host: apiHost, Rules: rules}}}
}

func limited(limits ...budget.Limit) throttle.Config { return throttle.ForHost(apiHost, limits...) }

// join adds n replicas.
func (f *fleet) join(n int, cfg throttle.Config) {
	if cfg.Base == nil {
		cfg.Base = f.provider
	}
	if f.store != nil && cfg.Store == nil {
		cfg.Store = f.store
	}
	cfg.OnEvent = func(e throttle.Event) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.events = append(f.events, e.Kind)
	}
	for range n {
		tr, err := throttle.New(cfg)
		f.must(err)
		if f.store == nil && len(f.replicas) > 0 {
			tr = f.replicas[0]
		}
		f.replicas = append(f.replicas, tr)
	}
}

func (f *fleet) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fleet) open(ctx context.Context, replica int, path string) (*http.Response, error) {
	req, _ := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+apiHost+path, nil)
	return f.replicas[replica%len(f.replicas)].RoundTrip(req)
}

func (f *fleet) get(ctx context.Context, replica int, path string) error {
	resp, err := f.open(ctx, replica, path)
	if err != nil {
		return err
	}
	if resp.Body.Close(); resp.StatusCode != http.StatusOK {
		return errors.New(resp.Status)
	}
	return nil
}

// wantPasses tries n calls that never wait, on each replica in turn.
func (f *fleet) wantPasses(ctx context.Context, path string, n, want int) {
	f.Helper()
	got := 0
	for i := range n {
		err := f.get(throttle.WithMaxWait(ctx, 0), i, path)
		if err == nil {
			got++
		} else if !errors.Is(err, throttle.ErrWaitTooLong) {
			f.Fatal(err)
		}
	}
	if got != want {
		f.Errorf("at %v, %d of %d calls to %s went, want %d", time.Since(f.start), got, n, path, want)
	}
	time.Sleep(5 * ms) // for updates to reach the store
}

func (f *fleet) sleepUntil(at time.Duration) { time.Sleep(at - time.Since(f.start)) }

func (f *fleet) count(kind throttle.EventKind) (n int) {
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, k := range f.events {
		if k == kind {
			n++
		}
	}
	return n
}

// drain keeps workers busy on every replica until the given time, and returns
// how many calls each replica got through.
func (f *fleet) drain(workers int, until time.Duration) []int64 {
	ctx, cancel := context.WithCancel(bg)
	time.AfterFunc(until-time.Since(f.start), cancel)
	done := make([]int64, len(f.replicas))
	var wg sync.WaitGroup
	for i := range workers * len(f.replicas) {
		wg.Go(func() {
			for ctx.Err() == nil {
				if err := f.get(ctx, i, "/"); err == nil {
					atomic.AddInt64(&done[i%len(done)], 1)
				} else if ctx.Err() == nil {
					f.Errorf("a call was lost at %v: %v", time.Since(f.start), err)
					return
				}
			}
		})
	}
	wg.Wait()
	return done
}
