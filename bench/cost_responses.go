package main

import (
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/throttle/throttle/bench/internal/clients"
)

// responseContests time calls whose response has a dozen headers, beside the plain
// client on the same response.
func responseContests() (contests []contest) {
	inAnHour := strconv.FormatInt(time.Now().Add(time.Hour).Unix(), 10)
	responses := []struct {
		name   string
		header http.Header
	}{
		{"no quota headers", ordinaryHeaders()},
		{"X-RateLimit-*", ordinaryHeaders("X-RateLimit-Limit", "1000000000", "X-RateLimit-Remaining", "999999999", "X-RateLimit-Reset", inAnHour)},
		{"IETF RateLimit", ordinaryHeaders("RateLimit-Policy", `"hour";q=1000000000;w=3600`, "RateLimit", `"hour";r=999999999;t=3600`)},
	}
	for _, goroutines := range []int{1, manyGoroutines} {
		for _, r := range responses {
			answered := func(s stack, name string) contender { return s.calling(name, always(instantURL), r.header) }
			contests = append(contests, contest{
				fmt.Sprintf("A real response with %s, %d at a time", r.name, goroutines), goroutines,
				[]contender{answered(stackOf(clients.RateBurst), "rate + retry")},
				[]contender{answered(oneBucket, "one token bucket"), answered(oursWith(destinations(1)), "unconfigured host")},
			})
		}
	}
	return contests
}

func ordinaryHeaders(pairs ...string) http.Header {
	h := http.Header{
		"Date": {time.Now().UTC().Format(http.TimeFormat)}, "Content-Type": {"application/json"}, "Content-Length": {"11"},
		"Server": {"nginx"}, "Cache-Control": {"no-store"}, "Vary": {"Accept-Encoding"}, "Etag": {`"5d41402a"`},
		"X-Request-Id": {"7f3c9a1e"}, "Strict-Transport-Security": {"max-age=31536000"}, "X-Content-Type-Options": {"nosniff"},
	}
	for i := 0; i < len(pairs); i += 2 {
		h.Set(pairs[i], pairs[i+1])
	}
	return h
}
