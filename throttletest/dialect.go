package throttletest

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// A Dialect writes the headers in which a provider reports its quotas. It is
// called from many goroutines, for each call to which a limit applies.
//
// [XRateLimit], [IETF], [FullAgain] and [NoReset] are dialects. [Lagging] and
// [Cached] make any dialect report old figures.
type Dialect func(http.Header, Verdict)

// XRateLimit writes X-RateLimit-Limit, -Remaining and -Reset for the limit with
// the fewest units left. The reset is when more units come, in epoch seconds,
// rounded up.
func XRateLimit(h http.Header, v Verdict) {
	NoReset(h, v)
	h.Set("X-RateLimit-Reset", epoch(v.tightest().More))
}

// FullAgain is like [XRateLimit], but its reset is when all units are back.
// Except in a fixed window, that moves on with every call, and a client that
// waits for it waits too long.
func FullAgain(h http.Header, v Verdict) {
	NoReset(h, v)
	h.Set("X-RateLimit-Reset", epoch(v.tightest().Reset))
}

// NoReset is like [XRateLimit], but does not say when more units come.
func NoReset(h http.Header, v Verdict) {
	q := v.tightest()
	h.Set("X-RateLimit-Limit", strconv.Itoa(q.Size))
	h.Set("X-RateLimit-Remaining", strconv.Itoa(q.Remaining))
}

// IETF writes the RateLimit-Policy and RateLimit fields of the IETF's draft,
// with an item for each limit. A limit with no name is called "default".
func IETF(h http.Header, v Verdict) {
	for _, q := range v.Quotas {
		name := cmp.Or(q.Name, "default")
		h.Add("RateLimit-Policy", fmt.Sprintf("%q;q=%d;w=%d", name, q.Size, seconds(q.Window)))
		h.Add("RateLimit", fmt.Sprintf("%q;r=%d;t=%d", name, q.Remaining, seconds(q.More.Sub(v.Arrived))))
	}
}

// Lagging reports each quota as it was a while ago, as a provider does whose
// counters are copied between servers. Use the result for one provider only.
func Lagging(d Dialect, lag time.Duration) Dialect {
	past := history{age: lag}
	return func(h http.Header, v Verdict) {
		v.Quotas = past.swap(v).Quotas
		d(h, v)
	}
}

// Cached makes one accepted call in every n repeat the headers and the Date of
// a response of the given age, as a cache does that adds no Age. Use the result
// for one provider only. It panics unless n is positive.
func Cached(d Dialect, n int, age time.Duration) Dialect {
	if n <= 0 {
		panic("throttletest: Cached needs a positive n")
	}
	past := history{age: age}
	var accepted atomic.Int64
	return func(h http.Header, v Verdict) {
		if v.Wait == 0 {
			if old := past.swap(v); accepted.Add(1)%int64(n) == 0 {
				v = old
				h.Set("Date", v.Arrived.UTC().Format(http.TimeFormat))
			}
		}
		d(h, v)
	}
}

// A history keeps recent verdicts, apart for each quota that they report.
type history struct {
	age time.Duration

	mu       sync.Mutex
	verdicts map[[2]string][]Verdict // by the quota's name and key, oldest first
}

// swap records v, and returns the latest verdict that is old enough, or else the first.
func (h *history) swap(v Verdict) Verdict {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.verdicts == nil {
		h.verdicts = map[[2]string][]Verdict{}
	}
	q := v.tightest()
	id := [2]string{q.Name, q.Key}
	h.verdicts[id] = append(h.verdicts[id], v)
	kept := h.verdicts[id]
	for len(kept) > 1 && v.Arrived.Sub(kept[1].Arrived) >= h.age {
		kept = kept[1:]
	}
	h.verdicts[id] = kept
	return kept[0]
}

func (v Verdict) tightest() Quota {
	return slices.MinFunc(v.Quotas, func(a, b Quota) int { return cmp.Compare(a.Remaining, b.Remaining) })
}

func epoch(t time.Time) string { return strconv.FormatInt(t.Add(time.Second-1).Unix(), 10) }

// seconds rounds up, and is never negative.
func seconds(d time.Duration) int64 { return max(0, int64((d+time.Second-1)/time.Second)) }
