package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"sync"
	"time"
)

const logName = "stand-in.jsonl"

// A standIn is a push service in this process. Like a real one it remembers every
// call, in a log, when the process is killed. It shares no counting with the sender.
type standIn struct {
	quota quota

	mu         sync.Mutex
	log        *os.File
	lastSecond []time.Time
	byDay      map[int64]int // by the Unix time at which it began
	received   map[string]bool
	twice      int
	urgent     int
	throttled  int
}

// An arrival is a line of the log.
type arrival struct {
	push
	At        time.Time `json:"at"`
	Throttled bool      `json:"throttled,omitempty"`
}

func openStandIn(path string, q quota) (*standIn, error) {
	log, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	s := &standIn{quota: q, log: log, byDay: map[int64]int{}, received: map[string]bool{}}
	for lines := json.NewDecoder(log); err == nil; {
		var a arrival
		switch err = lines.Decode(&a); {
		case err == nil:
			s.count(a)
		case errors.Is(err, io.EOF):
			return s, nil
		case errors.Is(err, io.ErrUnexpectedEOF): // a kill cut the line short, so its call got no answer
			if err = log.Truncate(lines.InputOffset()); err == nil {
				return s, nil
			}
		}
	}
	log.Close()
	return nil, fmt.Errorf("reading %s: %w", path, err)
}

// RoundTrip answers a call.
func (s *standIn) RoundTrip(req *http.Request) (*http.Response, error) {
	defer req.Body.Close()
	var a arrival
	if err := json.NewDecoder(req.Body).Decode(&a.push); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	a.At = time.Now()
	wait := s.wait(a.At)
	a.Throttled = wait > 0
	if err := json.NewEncoder(s.log).Encode(a); err != nil {
		return nil, err
	}
	s.count(a)
	w := httptest.NewRecorder()
	if a.Throttled {
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(wait.Seconds()))))
		w.WriteHeader(http.StatusTooManyRequests)
	}
	return w.Result(), nil
}

// wait returns how long until the quota allows a call; zero or less if it does now.
func (s *standIn) wait(now time.Time) time.Duration {
	if today := now.Truncate(s.quota.day); s.byDay[today.Unix()] >= s.quota.perDay {
		return today.Add(s.quota.day).Sub(now)
	}
	if len(s.lastSecond) == s.quota.perSecond {
		return s.lastSecond[0].Add(time.Second).Sub(now)
	}
	return 0
}

func (s *standIn) count(a arrival) {
	switch {
	case a.Throttled:
		s.throttled++
		return
	case a.Urgent:
		s.urgent++
	case s.received[a.Token]:
		s.twice++
	default:
		s.received[a.Token] = true
	}
	s.byDay[a.At.Truncate(s.quota.day).Unix()]++
	s.lastSecond = append(s.lastSecond, a.At)
	s.lastSecond = s.lastSecond[max(0, len(s.lastSecond)-s.quota.perSecond):]
}

func (s *standIn) summary() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	busiest := 0
	for _, n := range s.byDay {
		busiest = max(busiest, n)
	}
	return fmt.Sprintf("The stand-in reached %d recipients (%d twice), and took %d urgent messages.\nIt throttled %d calls, and its busiest day had %d of %d.",
		len(s.received), s.twice, s.urgent, s.throttled, busiest, s.quota.perDay)
}
