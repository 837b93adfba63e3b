package budget

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Describe says what l allows, with its period spelled out, as in "100 requests in
// any 1 minute". The unit is what its rule counts; empty means requests.
func (l Limit) Describe(unit string) string {
	unit = cmp.Or(unit, "requests")
	if l.n == 1 {
		unit = strings.TrimSuffix(unit, "s")
	}
	count, per := fmt.Sprint(l.n, " ", unit), spell(l.per)
	switch l.algorithm {
	case 0, unlimited:
		return "no known limit"
	case concurrent:
		return count + " at a time"
	case tokenBucket:
		return fmt.Sprintf("%s every %s, in bursts of up to %d", count, per, l.size)
	case leakyBucket:
		return fmt.Sprintf("%s every %s, evenly spaced", count, per)
	case fixedWindow:
		return fmt.Sprintf("%s in each window of %s", count, per)
	case slidingCounter:
		return fmt.Sprintf("%s in any %s, as two counters estimate it", count, per)
	case onClock:
		return fmt.Sprintf("%s every %s, by the clock in %s", count, per, l.zone)
	case monthly:
		return fmt.Sprintf("%s every calendar month in %s", count, l.zone)
	}
	return fmt.Sprintf("%s in any %s", count, per)
}

// spell writes a period in the largest unit that divides it.
func spell(per time.Duration) string {
	name := "second"
	for _, larger := range []string{"minute", "hour", "day"} {
		if per%periodUnits[larger] == 0 {
			name = larger
		}
	}
	if per == periodUnits[name] {
		return "1 " + name
	}
	return strconv.FormatFloat(float64(per)/float64(periodUnits[name]), 'f', -1, 64) + " " + name + "s"
}

// Zone returns the time zone of a limit that resets by the clock, and otherwise nil.
func (l Limit) Zone() *time.Location { return l.zone }
