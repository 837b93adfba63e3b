// Package meter has the arithmetic of buckets and windows that package budget, which
// counts in memory, shares with package ledger, which counts in a store. Times are
// given as the time since the Unix epoch.
package meter

import "time"

// century stands for any longer time, so that adding it to another cannot overflow.
const century = 100 * 365 * 24 * time.Hour

// RefillTime returns the nanoseconds in which a bucket gains tokens. The caller rounds them.
func RefillTime(tokens, perSecond float64) float64 {
	return min(tokens/perSecond*float64(time.Second), float64(century))
}
