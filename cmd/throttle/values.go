package main

import (
	"fmt"
	"math"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/throttle/throttle/budget"
)

// This file has the types of the flags' values.

// An address is a host and port to listen on. A port alone is on loopback.
type address string

func (a *address) UnmarshalText(text []byte) error {
	s, _, _ := strings.Cut(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(string(text))), "http://"), "/")
	if _, err := strconv.Atoi(s); err == nil {
		s = "127.0.0.1:" + s
	}
	if _, _, err := net.SplitHostPort(s); err != nil || s == "https:" {
		return fmt.Errorf("want a port, or a host and port such as 127.0.0.1:8080, not %q", text)
	}
	*a = address(s)
	return nil
}

type byteSize int64

func (b *byteSize) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	if err != nil || n > math.MaxInt64/2 {
		return fmt.Errorf("want a size such as 256MiB, not %q", text)
	}
	*b = byteSize(n)
	return nil
}

// A span is a length of time, written as the period of a limit is.
type span time.Duration

func (s *span) UnmarshalText(text []byte) error {
	limit, err := budget.Parse("1/" + string(text) + " sliding")
	if err != nil {
		return fmt.Errorf("want a time such as 30s, 90m or 2d, not %q", text)
	}
	*s = span(limit.Period())
	return nil
}

// A zone is a time zone, written as that of a limit is.
type zone struct{ location *time.Location }

func (z *zone) UnmarshalText(text []byte) error {
	limit, err := budget.Parse("1/day clock " + string(text))
	if err != nil {
		return fmt.Errorf("want a time zone such as Europe/Paris, not %q", text)
	}
	z.location = limit.Zone()
	return nil
}

// A count is a whole number, written as the count of a limit is, or 0.
type count int

func (c *count) UnmarshalText(text []byte) error {
	limit, err := budget.Parse(string(text) + " concurrent")
	if err != nil && strings.TrimSpace(string(text)) != "0" {
		return fmt.Errorf("want a whole number such as 250000 or 250k, not %q", text)
	}
	*c = count(limit.Size())
	return nil
}

// An amount is a count, which may say what it is of, as in tokens=1500.
type amount struct {
	of string
	count
}

func (a *amount) UnmarshalText(text []byte) error {
	if of, number, found := strings.Cut(string(text), "="); found {
		a.of, text = strings.TrimSpace(of), []byte(number)
	}
	return a.count.UnmarshalText(text)
}
