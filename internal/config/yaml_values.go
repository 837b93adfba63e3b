package config

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

var (
	wholeNumber = regexp.MustCompile(`^(\d+|[1-9]\d{0,2}([,_]\d{3})+)$`)
	ungrouped   = strings.NewReplacer(",", "", "_", "")
)

// AtLeast returns a parser of whole numbers, whose digits may be grouped.
func AtLeast(least int) func(string) (int, error) {
	return func(s string) (int, error) {
		n, err := strconv.Atoi(ungrouped.Replace(s))
		if err != nil || !wholeNumber.MatchString(s) || n < least {
			return 0, fmt.Errorf("want a whole number of %d or more, not %.40q", least, s)
		}
		return n, nil
	}
}

// Bool reads true or false, yes or no, on or off.
func Bool(s string) (bool, error) {
	switch Fold(s) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, fmt.Errorf("want true or false, not %.40q", s)
}

// Share reads 0.2 or 20%.
func Share(s string) (float64, error) {
	number, percent := strings.CutSuffix(s, "%")
	share, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if percent {
		share /= 100
	}
	if err != nil || !(share >= 0 && share <= 1) {
		return 0, fmt.Errorf("want a share such as 0.2 or 20%%, not %.40q", s)
	}
	return share, nil
}

// Duration reads a time that is not negative, such as 1m30s.
func Duration(s string) (time.Duration, error) {
	d, err := time.ParseDuration(strings.ReplaceAll(Fold(s), " ", ""))
	if err != nil || d < 0 {
		return 0, fmt.Errorf("want a time such as 500ms, 30s, 5m or 1h30m, not %.40q", s)
	}
	return d, nil
}

// OneOf returns a parser of the given words.
func OneOf[T any](words map[string]T) func(string) (T, error) {
	return func(s string) (T, error) {
		for word, value := range words {
			if fieldID(word) == fieldID(s) {
				return value, nil
			}
		}
		return *new(T), fmt.Errorf("want one of %s, not %.40q", strings.Join(slices.Sorted(maps.Keys(words)), ", "), s)
	}
}

// Size reads a number of bytes, such as 64KiB.
func Size(s string) (int, error) {
	size, err := humanize.ParseBytes(s)
	// The library drops commas, which would make 15 MiB of "1,5 MiB".
	inRange := 1 <= size && size <= math.MaxInt32
	hasOddComma := strings.Contains(s, ",") && !wholeNumber.MatchString(s)
	if err != nil || !inRange || hasOddComma {
		return 0, fmt.Errorf("want a size such as 64KiB or 1.5MB, from 1 byte to under 2GiB, not %.40q", s)
	}
	return int(size), nil
}
