package retryafter

import (
	"math"
	"math/bits"
	"strconv"
	"strings"
	"time"
	"unique"

	"github.com/throttle/throttle/internal/wire"
)

const (
	// maxFieldBytes bounds one header over all its lines; a longer one is ignored.
	maxFieldBytes = 4096

	forever time.Duration = math.MaxInt64
)

// joinLines returns the lines of a header as one list, or "" if it is too long.
func joinLines(lines []string) string {
	if len(lines) == 1 && len(lines[0]) < maxFieldBytes {
		return lines[0]
	}
	return joinSeveral(lines)
}

func joinSeveral(lines []string) string {
	size := len(lines)
	for _, line := range lines {
		size += len(line)
	}
	if size > maxFieldBytes {
		return ""
	}
	return strings.Join(lines, ",")
}

func firstLine(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return lines[0]
}

// A list steps through comma-separated items. The comma after a date's weekday
// does not separate.
type list struct{ item, rest string }

// next moves to the next item. If there is none, item stays the last one.
func (l *list) next() bool {
	if l.rest == "" {
		return false
	}
	item, rest := cutByte(l.rest, ',')
	if rest != "" && isWeekday(trim(item)) {
		date, after := cutByte(rest, ',')
		item, rest = l.rest[:len(item)+1+len(date)], after
	}
	l.item, l.rest = trim(item), rest
	return true
}

// cutByte is strings.Cut for one byte, which is quicker.
func cutByte(s string, separator byte) (before, after string) {
	if i := strings.IndexByte(s, separator); i >= 0 {
		return s[:i], s[i+1:]
	}
	return s, ""
}

// trim removes spaces and quotes from both ends of s.
func trim(s string) string {
	for s != "" && (s[0] <= ' ' || s[0] == '"') {
		s = s[1:]
	}
	for s != "" && (s[len(s)-1] <= ' ' || s[len(s)-1] == '"') {
		s = s[:len(s)-1]
	}
	return s
}

func isWeekday(s string) bool {
	if s == "" || isDigit(s[0]) {
		return false
	}
	for day := time.Sunday; day <= time.Saturday; day++ {
		if name := day.String(); strings.EqualFold(s, name) || strings.EqualFold(s, name[:3]) {
			return true
		}
	}
	return false
}

// lower returns s in lower case. A provider sends the same few names with every
// response, so they are interned, not allocated each time.
func lower(s string) string {
	if s == "" {
		return s
	}
	var room [32]byte // the most that the compiler turns into a string on the stack
	if len(s) > len(room) {
		return strings.ToLower(s)
	}
	changed := false
	for i := range len(s) {
		if s[i] >= 0x80 {
			return strings.ToLower(s)
		}
		room[i] = wire.Lower(s[i])
		changed = changed || room[i] != s[i]
	}
	if !changed {
		return s
	}
	return unique.Make(string(room[:len(s)])).Value()
}

// A decimal is a number that is not negative. A float64 would not do: it
// cannot hold an epoch time to the nanosecond, and it may round a wait down.
type decimal struct {
	whole      int64 // stops at the largest int64
	billionths int64 // rounded up
	hasPoint   bool
}

func isDigit(c byte) bool { return c-'0' <= 9 }

// cutDecimal reads the number that s starts with.
func cutDecimal(s string) (n decimal, rest string, ok bool) {
	i := 0
	for ; i < len(s) && isDigit(s[i]); i++ {
		n.whole = n.whole*10 + int64(s[i]-'0')
	}
	if i > 18 { // it may have overflowed
		n.whole, _ = strconv.ParseInt(s[:i], 10, 64) // which then gives the largest
	}
	if i == len(s) || s[i] != '.' {
		return n, s[i:], i > 0
	}
	n.hasPoint = true
	var roundUp int64
	place := int64(1e8)
	for i++; i < len(s) && isDigit(s[i]); i++ {
		if place == 0 && s[i] != '0' {
			roundUp = 1
		}
		n.billionths += place * int64(s[i]-'0')
		place /= 10
	}
	n.billionths += roundUp
	return n, s[i:], i > 1
}

// times returns n units, rounded up, or forever if that is less.
func (n decimal) times(unit time.Duration) time.Duration {
	var fraction uint64
	if billionths := uint64(n.billionths); billionths > 0 {
		fraction = billionths*uint64(unit/1e9) + (billionths*uint64(unit%1e9)+1e9-1)/1e9
	}
	overflow, whole := bits.Mul64(uint64(n.whole), uint64(unit))
	if overflow != 0 || whole > math.MaxInt64-fraction {
		return forever
	}
	return time.Duration(whole + fraction)
}

// parseCount reads a number of units, such as "76", "598.0" or "76;w=21600".
func parseCount(s string) (int64, bool) {
	n, rest, ok := cutDecimal(s)
	rest = trim(rest)
	if !ok || rest != "" && rest[0] != ';' {
		return 0, false
	}
	return n.whole, true
}
