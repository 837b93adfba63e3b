package throttle

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/throttle/throttle/internal/hours"
)

const day = 24 * time.Hour

// Hours is a part of every day, by the clock in one time zone. The zero Hours
// is the whole day. Its text form is "01:00-06:00 Europe/Paris".
type Hours struct{ span hours.Span }

// Between returns the hours from one clock reading up to another, each given as
// the time since 00:00. They may span midnight.
func Between(from, to time.Duration, zone *time.Location) Hours {
	return Hours{hours.Span{From: from, To: to, Zone: zone}}
}

func (h Hours) check() error {
	switch {
	case h == Hours{}:
		return nil
	case h.span.Zone == nil:
		return errors.New("the time zone of the hours is nil")
	case h.span.From < 0 || h.span.From >= day || h.span.To < 0 || h.span.To > day || h.span.From == h.span.To:
		return fmt.Errorf("the hours run from %v to %v, and must be two different times of day", h.span.From, h.span.To)
	}
	return nil
}

// String returns the text form.
func (h Hours) String() string {
	if h.span.Zone == nil {
		return ""
	}
	clock := func(d time.Duration) string { return fmt.Sprintf("%02d:%02d", d/time.Hour, d/time.Minute%60) }
	return fmt.Sprintf("%s-%s %s", clock(h.span.From), clock(h.span.To), h.span.Zone)
}

// MarshalText returns the text form.
func (h Hours) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

var hoursForm = regexp.MustCompile(`^\s*(\d\d?):([0-5]\d)\s*[-–]\s*(\d\d?):([0-5]\d)\s+(\S{1,64})\s*$`)

// UnmarshalText reads the text form.
func (h *Hours) UnmarshalText(text []byte) error {
	m := hoursForm.FindStringSubmatch(string(text))
	if m == nil {
		return fmt.Errorf(`hours %.80q: want a form such as "01:00-06:00 Europe/Paris"`, text)
	}
	if strings.EqualFold(m[5], "UTC") {
		m[5] = "UTC"
	}
	from, err1 := time.ParseDuration(m[1] + "h" + m[2] + "m")
	to, err2 := time.ParseDuration(m[3] + "h" + m[4] + "m")
	zone, err3 := time.LoadLocation(m[5])
	if err := errors.Join(err1, err2, err3); err != nil {
		return fmt.Errorf("hours %q: %w", text, err)
	}
	*h = Between(from, to, zone)
	return h.check()
}
