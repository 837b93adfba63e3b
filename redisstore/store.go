// Package redisstore lets many processes share one quota, on Redis.
//
// Set a [Store] as throttle.Config.Store; nothing else changes. Budgets and
// pauses then live in Redis, by its clock, and each process keeps its own queue.
// One script call serves all the calls that are ready in a process.
//
// It works with a single server, Sentinel and Cluster, from Redis 6.2 on.
// throttle.Config.Outage says what happens while Redis is unreachable.
package redisstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/throttle/throttle/store"
)

// Options configure a Store. The zero Options works.
type Options struct {
	// Prefix starts every key. Processes share budgets if they have the same
	// prefix, host and rule name, so give each account with a provider a prefix
	// of its own, or a key in its rules. Empty means "throttle".
	Prefix string
}

// Store is a store.Store on Redis. It is safe for concurrent use, by any
// number of Transports.
type Store struct {
	client redis.UniversalClient
	prefix string
	script *redis.Script
}

// New returns a Store that uses client, which stays the caller's to close. It
// does not connect, so that a process can start while Redis is down.
func New(client redis.UniversalClient, opts Options) (*Store, error) {
	if client == nil {
		return nil, errors.New("redisstore: the client is nil")
	}
	prefix := cmp.Or(strings.TrimRight(strings.TrimSpace(opts.Prefix), ":"), "throttle")
	if strings.ContainsAny(prefix, "{}") {
		return nil, fmt.Errorf("redisstore: the prefix %q has a brace, which would replace the keys' own hash tag", opts.Prefix)
	}
	return &Store{client: client, prefix: prefix, script: redis.NewScript(scriptSource())}, nil
}

// Exchange implements store.Store.
func (s *Store) Exchange(ctx context.Context, batch *store.Batch) (store.Answer, error) {
	if len(batch.Notes) > 0 {
		return s.swapNotes(ctx, batch)
	}
	keys, argument := encode(s.prefix, batch)
	// Run sends the script's text only if Redis does not have it.
	numbers, err := s.script.Run(ctx, s.client, keys, argument).Int64Slice()
	if err != nil {
		return store.Answer{}, s.explain(err)
	}
	return decode(numbers, batch)
}

// ConnectTimeout implements [store.Connector]. It is the client's DialTimeout.
// Connecting takes several round trips, and a cluster needs two connections.
func (s *Store) ConnectTimeout() time.Duration {
	var timeout time.Duration
	switch client := s.client.(type) {
	case *redis.Client:
		timeout = client.Options().DialTimeout
	case *redis.ClusterClient:
		timeout = client.Options().DialTimeout
	}
	return cmp.Or(max(0, timeout), 5*time.Second) // go-redis's default
}
