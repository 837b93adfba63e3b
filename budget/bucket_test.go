package budget

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

// Charges of any size and refunds must leave what a plain sum would.
func TestBucketAgreesWithASum(t *testing.T) {
	for seed := range uint64(300) {
		rng := rand.New(rand.NewPCG(seed, 0))
		size := 1 + rng.IntN([]int{3, 100, 5000}[seed%3])
		limit := TokenBucket(1+rng.IntN(1000), time.Duration(1+rng.IntN(60))*sec, size)
		b, now, want := newBucket(&limit), time.Hour, float64(size)
		for step := range 200 {
			passed := time.Duration(rng.Float64() * float64(size) / limit.Rate() * float64(sec))
			now += passed
			want = min(want+passed.Seconds()*limit.Rate(), float64(size))
			n := 1 + rng.Int64N(int64(size)*[]int64{1, 1, 1, 4}[rng.IntN(4)])
			b.charge(now, n)
			want -= float64(n)
			if rng.IntN(2) == 0 {
				back := 1 + rng.Int64N(n)
				b.refund(now, now, back)
				want += float64(back)
			}
			if got := b.tokens(now); math.Abs(got-want) > 0.001 {
				t.Fatalf("seed %d, %v, step %d: %f tokens, want %f", seed, limit, step, got, want)
			}
		}
	}
}

func TestDebtUponDebtDoesNotOverflow(t *testing.T) {
	m := newMeter(TokenBucket(1, day, 1))
	for range 10 {
		if m.Charge(time.Hour, MaxUnits); m.ReadyAt(time.Hour, 1) < maxPeriod {
			t.Fatalf("ready at %v", m.ReadyAt(time.Hour, 1))
		}
	}
}
