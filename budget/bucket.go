package budget

import (
	"math"
	"time"

	"golang.org/x/time/rate"

	"github.com/throttle/throttle/internal/meter"
)

// bucketState is a token bucket, kept by a rate.Limiter. Each call is reserved at
// the time it arrived, and not before: the queue may still drop it or let another
// go first, and a reservation cannot be reordered.
type bucketState struct {
	limiter rate.Limiter
	limit   *Limit // the limiter's, which it would take its lock to tell
	// last is the limiter's latest reservation. It never goes back, or the same
	// span would be refilled twice. While a debt is repaid it is in the future.
	last      Instant
	atLeast   int32   // a lower bound on the tokens, so that most calls need not ask the limiter
	batched   int16   // calls that arrived by last and are not yet reserved
	offTick   bool    // see Limit.offTick
	aside     bool    // it is in a history, so calls do not wait for it and may far exceed it
	waryUntil Instant // until then a call may have stalled, and the cushion is kept
	fullAt    Instant // when the bucket was last seen full
	drawnAt   Instant // if offTick, the latest call that found the bucket full by any clock
}

// origin has a monotonic reading, which makes time arithmetic cheaper.
var (
	origin        = time.Now()
	originInstant = Instant(origin.UnixNano())
)

func asTime(i Instant) time.Time { return origin.Add(i - originInstant) }

func newBucket(l *Limit) *bucketState {
	return &bucketState{limiter: *rate.NewLimiter(rate.Limit(l.Rate()), int(l.size)), limit: l, offTick: l.offTick()}
}

// tokens returns what the bucket holds, which is negative in debt.
func (b *bucketState) tokens(now Instant) float64 {
	var tokens float64
	if now < b.last || b.batched > 0 {
		tokens = b.limiter.TokensAt(asTime(b.last)) - float64(b.batched) + (now-b.last).Seconds()*b.limit.Rate()
	} else {
		tokens = b.limiter.TokensAt(asTime(now))
	}
	if burst := float64(b.limit.size); tokens >= burst && now >= b.last {
		tokens, b.fullAt = burst, now
	}
	return tokens
}

// setTokens makes the bucket hold tokens at the given time. A limiter takes no
// refund and no charge above its burst, so a new one takes over from the moment
// when the bucket is out of debt and holds a whole number.
func (b *bucketState) setTokens(at Instant, tokens float64) {
	burst := b.limiter.Burst()
	tokens = min(tokens, float64(burst))
	whole := max(0, math.Ceil(tokens))
	b.last = at + time.Duration(meter.RefillTime(whole-tokens, b.limit.Rate()))
	b.atLeast = 0
	b.batched = 0
	b.limiter = *rate.NewLimiter(b.limiter.Limit(), burst)
	b.limiter.ReserveN(asTime(b.last), burst-int(whole))
}

func (b *bucketState) readyAt(now Instant, n int64) Instant {
	if n > 0 && int64(b.atLeast) >= n {
		return now
	}
	return b.refilledAt(now, n)
}

// refilledAt is readyAt, by the limiter itself.
func (b *bucketState) refilledAt(now Instant, n int64) Instant {
	tokens := b.tokens(now)
	b.atLeast = int32(min(max(tokens, 0), math.MaxInt32))
	return now + time.Duration(math.Ceil(meter.RefillTime(max(0, float64(n)-tokens), b.limit.Rate())))
}

// safeAt is readyAt for a provider whose clock may be a tick behind. A burst from a
// full bucket relies on no refill, so it is not held up.
func (b *bucketState) safeAt(now Instant, n int64) Instant {
	if !b.offTick {
		return b.readyAt(now, n)
	}
	lastTick := b.limit.Rate() * tick.Seconds() // atLeast may include what that has refilled
	if n > 0 && float64(b.atLeast)-lastTick >= float64(n) {
		return now
	}
	seen := max(now-tick, min(b.drawnAt, now))
	if at := b.refilledAt(seen, n); at > seen {
		return at + tick
	}
	return now
}

func (b *bucketState) charge(date Instant, n int64) {
	// While the bucket is far from empty, the calls of one millisecond share a
	// reservation, at the latest of their dates.
	const mostBatched, millisecondBits = 1000, 20
	roomInBatch := n == 1 && b.atLeast > mostBatched && b.batched < mostBatched
	if roomInBatch && date>>millisecondBits <= b.last>>millisecondBits {
		b.last = max(b.last, date)
		b.atLeast--
		b.batched++
		return
	}
	b.flush()
	if b.offTick && b.tokens(max(0, date-tick)) >= float64(b.limit.size) {
		b.drawnAt = date
	}
	b.last = max(b.last, date)
	b.atLeast = int32(max(0, int64(b.atLeast)-n))
	b.fullAt = min(b.fullAt, b.last) // it only looked full later because this call was still held
	if n > 1 {
		// Looking also tells a later refund whether the bucket has been full.
		if tokens := b.tokens(date); n > b.limit.size {
			b.setTokens(date, tokens-float64(n))
			return
		}
	}
	b.limiter.ReserveN(asTime(b.last), int(n))
}

func (b *bucketState) flush() {
	if b.batched > 0 {
		b.limiter.ReserveN(asTime(b.last), int(b.batched))
		b.batched = 0
	}
}

// refund gives back units that were charged at date, unless refilling already has.
func (b *bucketState) refund(now, date Instant, n int64) {
	if b.fullAt <= date {
		at := min(now, b.last)
		b.setTokens(at, b.tokens(at)+float64(n))
	}
}
