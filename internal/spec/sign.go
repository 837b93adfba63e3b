package spec

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/internal/yamlfile"
	"github.com/throttle/throttle/retryafter"
)

// A sign says what some responses mean.
type sign struct {
	statuses []statusRange // none means any
	condition

	kind    throttle.Kind
	hasKind bool
	waits   []wait
	pause   []string
	used    []throttle.Cost

	at yamlfile.Lines
}

func (s *sign) matches(r *response) bool {
	hasStatus := len(s.statuses) == 0
	for _, span := range s.statuses {
		hasStatus = hasStatus || span.from <= r.StatusCode && r.StatusCode <= span.to
	}
	return hasStatus && s.holds(r.Call, r)
}

func (s *sign) apply(r *response, v *throttle.Verdict) {
	if s.hasKind {
		v.Kind = s.kind
	}
	if s.pause != nil {
		v.Rules = slices.Clone(s.pause)
	}
	if s.used != nil {
		v.Used = slices.Concat(s.used, v.Used)
	}
	if v.Kind == throttle.Passed || v.Kind == throttle.Final {
		return
	}
	if v.Wait == 0 { // the default classifier reads no wait from a success
		v.Wait, _ = retryafter.Stated(r.Header, time.Now())
	}
	v.Wait = longestWait(r, s.waits, v.Wait)
}

var kinds = map[string]throttle.Kind{
	"passed": throttle.Passed, "throttled": throttle.Throttled, "unavailable": throttle.Unavailable, "busy": throttle.Busy, "final": throttle.Final,
}

func (u *Upstream) readSign(n *yaml.Node) {
	var s sign
	d, in := u.decoder, &scope{Upstream: u, response: true}
	known := in.addCondition(yamlfile.Fields{
		"status": yamlfile.Each(d.Decoder, "status", &s.statuses, parseStatus),
		"kind":   yamlfile.Scalar(&s.kind, yamlfile.OneOf(kinds)),
		"wait":   yamlfile.Each(d.Decoder, "wait", &s.waits, parseWait),
		"pause":  yamlfile.Each(d.Decoder, "pause", &s.pause, folded),
		"used": func(n *yaml.Node) error {
			for _, e := range d.Entries(n, yamlfile.Fold) {
				var amount int
				d.Read(e.Key.Line, "used", e.Value, yamlfile.Scalar(&amount, yamlfile.AtLeast(0)))
				s.used = append(s.used, throttle.Cost{Unit: yamlfile.Fold(e.Key.Value), Amount: int64(amount)})
			}
			return nil
		},
	}, &s.condition)
	if !d.Clean(func() { s.at = d.Mapping(n, known); in.checkKeys(nil) }) {
		return
	}
	s.hasKind = s.at["kind"] != 0
	onlyThrottles := slices.Equal(s.statuses, []statusRange{{http.StatusTooManyRequests, http.StatusTooManyRequests}})
	switch {
	case s.statuses == nil && s.when == nil:
		d.Failf(n.Line, "the sign needs a status or an if, or it would be about every response")
	case !s.hasKind && s.used == nil && s.waits == nil && s.pause == nil, !s.hasKind && !onlyThrottles && (s.waits != nil || s.pause != nil):
		d.Failf(n.Line, "the sign needs a kind: throttled, unavailable, busy, final or passed")
	case s.hasKind && s.pause != nil && s.kind != throttle.Throttled && s.kind != throttle.Unavailable:
		d.Failf(s.at["pause"], "pause: a response of kind %v pauses nothing", s.kind)
	case s.hasKind && s.waits != nil && (s.kind == throttle.Passed || s.kind == throttle.Final):
		d.Failf(s.at["wait"], "wait: nothing waits after a response of kind %v", s.kind)
	}
	u.classifier.signs = append(u.classifier.signs, s)
}

type statusRange struct{ from, to int }

var statusForm = regexp.MustCompile(`^([1-9](?:\d\d|xx))(?: ?[-–] ?([1-9](?:\d\d|xx)))?$`)

func parseStatus(text string) (span statusRange, err error) {
	if m := statusForm.FindStringSubmatch(yamlfile.Fold(text)); m != nil {
		span.from, _ = strconv.Atoi(strings.ReplaceAll(m[1], "x", "0"))
		span.to, _ = strconv.Atoi(strings.ReplaceAll(cmp.Or(m[2], m[1]), "x", "9"))
	}
	if span.from == 0 || span.from > span.to {
		return span, fmt.Errorf("want a status such as 429, 4xx or 400-599, or a list of them, not %.40q", text)
	}
	return span, nil
}

// A wait is a part of a response that gives a time, or else a fixed time.
type wait struct {
	part   *part
	header string // the standard header whose form the part has
	fixed  time.Duration
}

func parseWait(text string) (w wait, err error) {
	if !isPart(text) {
		if w.fixed, err = yamlfile.Duration(text); err != nil || w.fixed == 0 {
			return w, fmt.Errorf("want header:NAME, body:FIELD or a time such as 30s, not %.40q", text)
		}
		return w, nil
	}
	w.header = "Retry-After"
	if before, ok := strings.CutSuffix(text, " ms"); ok {
		text, w.header = before, "Retry-After-Ms"
	}
	w.part, err = parsePart(text)
	return w, err
}

// longestWait returns the longest time that the response states, in the parts
// given or already as stated. A fixed time serves only if it states none.
func longestWait(r *response, waits []wait, stated time.Duration) time.Duration {
	var fixed time.Duration
	for _, w := range waits {
		if fixed = max(fixed, w.fixed); w.part != nil {
			found, _ := retryafter.Stated(http.Header{w.header: r.find(w.part), "Date": r.Header["Date"]}, time.Now())
			stated = max(stated, found)
		}
	}
	return cmp.Or(stated, fixed)
}
