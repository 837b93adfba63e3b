package config

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
)

// A quota says which rule a provider's report of what is left is about. The
// report is in the standard headers, unless the quota names its parts.
type quota struct {
	rule string
	condition
	window time.Duration

	names *values // of the standard reports; nil means any

	limit, remaining, used *part
	reset                  []wait
	watch                  *watch

	at Lines
}

// missesToWarn is how many successes must lack a quota's parts to suggest a mistake.
const missesToWarn = 32

func (q *quota) hasParts() bool { return q.remaining != nil || q.used != nil || q.limit != nil }

func (q *quota) parts() []*part {
	return slices.DeleteFunc([]*part{q.remaining, q.used, q.limit}, func(p *part) bool { return p == nil })
}

func (q *quota) apply(r *response, v *throttle.Verdict) {
	if q.hasParts() {
		if report, ok := q.read(r); ok && q.holds(r.Call, r) {
			v.Quotas = append(v.Quotas, report)
		}
		q.warnOfMissingParts(r, v)
		return
	}
	for i := range v.Quotas {
		report := &v.Quotas[i]
		isNamed := q.names == nil || q.names.match(report.Name)
		if report.Rule == "" && isNamed && q.holds(r.Call, r) {
			report.Rule = q.rule
			if report.Window == 0 {
				report.Window = q.window
			}
		}
	}
}

func (q *quota) read(r *response) (report throttle.Quota, ok bool) {
	limit, _ := r.count(q.limit)
	remaining, hasRemaining := r.count(q.remaining)
	used, hasUsed := r.count(q.used)
	switch {
	case hasRemaining:
		report.Remaining = remaining
	case hasUsed && limit > 0:
		report.Remaining = max(0, limit-used)
	case used > 0:
		report.Used = used
	case limit > 0:
		report.Remaining = limit // it only sizes the rule, whose own count then holds the calls
	default:
		return report, false
	}
	report.Rule, report.Name = q.rule, q.rule
	report.Limit, report.Window = limit, q.window
	report.Reset = longestWait(r, q.reset, 0)
	return report, true
}

// warnOfMissingParts says so, once, if no success has had one of the quota's parts.
func (q *quota) warnOfMissingParts(r *response, v *throttle.Verdict) {
	if q.watch.over.Load() || r.StatusCode >= http.StatusMultipleChoices || !q.holds(r.Call, r) {
		return
	}
	var missing []string
	for i, p := range q.parts() {
		if _, found := r.count(p); found {
			q.watch.seen[i].Store(true)
		} else if !q.watch.seen[i].Load() {
			missing = append(missing, p.String())
		}
	}
	if missing == nil {
		q.watch.over.Store(true)
	} else if q.watch.misses.Add(1) == missesToWarn {
		q.watch.over.Store(true)
		v.Warning = fmt.Sprintf("the quota for the rule %q reads %s, and none of %d responses has had a number there",
			q.rule, strings.Join(missing, " and "), missesToWarn)
	}
}

// A watch notes which of a quota's parts the responses have had.
type watch struct {
	seen   [3]atomic.Bool
	misses atomic.Int64
	over   atomic.Bool
}

// count returns the number in p, if there is one that makes sense.
func (r *response) count(p *part) (int64, bool) {
	if p != nil {
		for _, text := range r.find(p) {
			if n, err := strconv.ParseFloat(strings.TrimSpace(text), 64); err == nil && n >= 0 && n <= budget.MaxUnits {
				return int64(n), true
			}
		}
	}
	return 0, false
}

func (u *Upstream) readQuota(n *yaml.Node) {
	q := quota{watch: new(watch)}
	var names values
	d, in := u.decoder, &scope{Upstream: u, response: true}
	known := in.addCondition(Fields{
		"rule":      Scalar(&q.rule, folded),
		"name":      in.values("name", &names, false),
		"window":    Scalar(&q.window, Duration),
		"limit":     Scalar(&q.limit, parsePart),
		"remaining": Scalar(&q.remaining, parsePart),
		"used":      Scalar(&q.used, parsePart),
		"reset":     Each(d.Document, "reset", &q.reset, parseWait),
	}, &q.condition)
	if !d.Clean(func() { q.at = d.Mapping(n, known); in.checkKeys(nil) }) {
		return
	}
	switch {
	case q.rule == "":
		d.Failf(n.Line, "the quota needs the rule that it is about")
	case !q.hasParts() && q.reset != nil:
		d.Failf(n.Line, "the quota needs remaining, used or limit")
	case q.at["name"] != 0 && q.hasParts():
		d.Failf(q.at["name"], "name: it picks one of the standard quota headers, which a quota with remaining, used or limit does not read")
	case q.at["name"] != 0:
		q.names = &names
	}
	u.classifier.quotas = append(u.classifier.quotas, q)
}
