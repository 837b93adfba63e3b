package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-redis/redis_rate/v10"
	"github.com/redis/go-redis/v9"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/testkit/redistest"
	"github.com/throttle/throttle/redisstore"
)

// A speedCase is traffic that its limit, a token bucket, never holds back.
type speedCase struct {
	name             string
	goroutines, keys int
	perSecond, burst int
}

var speedCases = []speedCase{
	{"64-goroutines", 64, 1, 1e6, 1e8},
	{"64-goroutines-10000-keys", 64, 10_000, 100, 10_000},
	{"alone", 1, 1, 1e6, 1e8},
	// Past an eighth of a budget, each call is followed by its real date.
	{"64-goroutines-half-spent", 64, 1, 1, 1e8},
	{"alone-half-spent", 1, 1, 1, 1e8},
}

// A spender charges a key, and then makes a call that is answered in memory.
type spender func(key int, units int64) error

type speedClient struct {
	name string
	new  func(testing.TB, *redis.Client, speedCase) spender
}

var speedClients = []speedClient{{"redis_rate", spendWithRedisRate}, {"ours", spendWithOurs}}

func spendWithRedisRate(t testing.TB, client *redis.Client, c speedCase) spender {
	limiter, requests := redis_rate.NewLimiter(client), tenantRequests(t, c.keys)
	limit := redis_rate.Limit{Rate: c.perSecond, Period: time.Second, Burst: c.burst}
	return func(key int, units int64) error {
		result, err := limiter.AllowN(context.Background(), strconv.Itoa(key), limit, int(units))
		if err != nil || result.Allowed == 0 {
			return fmt.Errorf("not allowed: %w", err)
		}
		_, err = answerAtOnce(requests[key])
		return err
	}
}

func spendWithOurs(t testing.TB, client *redis.Client, c speedCase) spender {
	store, err := redisstore.New(client, redisstore.Options{})
	must(t, err)
	config := throttle.ForHost("api.test", budget.TokenBucket(c.perSecond, time.Second, c.burst))
	if c.keys > 1 {
		config.Destinations[0].Rules[0].Per = []throttle.Key{throttle.Tenant()}
	}
	var outage atomic.Pointer[error]
	// Under Refuse, no call can pass without Redis.
	config.Base, config.Store, config.Outage = answerAtOnce, store, throttle.Outage{Policy: throttle.Refuse}
	config.OnEvent = func(e throttle.Event) {
		if e.Kind == throttle.EventStoreDown {
			outage.Store(&e.Err)
		}
	}
	t.Cleanup(func() {
		if err := outage.Load(); err != nil {
			t.Error("an outage spoilt the run:", *err)
		}
	})
	transport, err := throttle.New(config)
	must(t, err)
	requests := tenantRequests(t, c.keys)
	return func(key int, units int64) error {
		req := requests[key]
		if units != 1 {
			req = req.WithContext(throttle.WithCost(req.Context(), "", units))
		}
		_, err := transport.RoundTrip(req)
		return err
	}
}

// start returns a spender that has made the keys, with a count of its round trips.
func (c speedCase) start(t testing.TB, server *redistest.Server, client speedClient) (spender, *commandCounter) {
	connection, commands := clientOf(t, server), new(commandCounter)
	connection.AddHook(commands)
	spend := client.new(t, connection, c)
	if c.perSecond == 1 {
		must(t, spend(0, int64(c.burst/2)))
	}
	for key := range c.keys {
		must(t, spend(key, 1))
	}
	commands.Store(0)
	return spend, commands
}

// BenchmarkRedis times a shared budget that holds no call back, beside redis_rate.
func BenchmarkRedis(b *testing.B) {
	for _, c := range speedCases {
		for _, client := range speedClients {
			b.Run(fmt.Sprintf("case=%s/client=%s", c.name, client.name), func(b *testing.B) { c.benchmark(b, client) })
		}
	}
}

func (c speedCase) benchmark(b *testing.B, client speedClient) {
	server := redistest.Start(b)
	spend, commands := c.start(b, server, client)
	redisSeconds := cpuOf(b, server)
	before := redisSeconds()
	b.ReportAllocs()
	b.ResetTimer()
	var taken atomic.Int64
	var callers sync.WaitGroup
	for range c.goroutines {
		callers.Go(func() {
			for taken.Add(1) <= int64(b.N) {
				if err := spend(rand.N(c.keys), 1); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	callers.Wait()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "calls/s")
	b.ReportMetric(float64(commands.Load())/float64(b.N), "trips/op")
	b.ReportMetric(1e9*(redisSeconds()-before)/float64(b.N), "redis-ns/op")
}

func TestACallMadeAloneTakesOneRoundTrip(t *testing.T) {
	const calls = 500
	alone := speedCase{goroutines: 1, keys: 1, perSecond: 1e6, burst: 1e8}
	start := time.Now()
	spend, commands := alone.start(t, redistest.Start(t), speedClient{"ours", spendWithOurs})
	for range calls {
		must(t, spend(0, 1))
	}
	heartbeats := time.Since(start).Seconds() + 1
	atLeast(t, "round trips", float64(commands.Load()), calls)
	atMost(t, "round trips", float64(commands.Load()), calls+heartbeats)
}
