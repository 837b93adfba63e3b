package redisstore

import (
	"context"
	"testing"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/fleettest"
	"github.com/throttle/throttle/internal/redistest"
)

// For profiling. The redis-speed suite in bench/ compares this with a peer.
func BenchmarkOneCallAtATime(b *testing.B) {
	cfg := fleettest.Limited(budget.TokenBucket(1e6, sec, 1e8))
	cfg.Store, _ = New(redistest.Start(b).Client(), Options{})
	cfg.Outage = throttle.Outage{Policy: throttle.Refuse, Timeout: patient}
	tr, err := throttle.New(cfg)
	if err != nil {
		b.Fatal(err)
	}
	defer tr.Close()
	b.ReportAllocs()
	for b.Loop() {
		if err := tr.Do(bg, throttle.Op{Host: fleettest.Host}, func(context.Context) (v throttle.Verdict, _ error) { return v, nil }); err != nil {
			b.Fatal(err)
		}
	}
}
