package statuspage

import (
	"fmt"
	"html/template"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/internal/phrase"
)

// A view is what the template is given.
type view struct {
	throttle.Status
	Sections []section // the most urgent first
	Verdict  verdict
	Finding  bool
	Style    template.CSS
	Script   template.JS
}

// A section is one destination.
type section struct {
	*throttle.DestinationStatus
	Troubles []phrase.Trouble
}

// A verdict is the whole page in a few words.
type verdict struct{ Text, Level string }

var helpers = template.FuncMap{
	"why": phrase.WhyAt, "where": phrase.Where, "held": phrase.Held, "in": phrase.In, "left": phrase.Left,
	"unseen":      phrase.Unseen,
	"memberState": phrase.MemberState, "memberCounts": phrase.MemberCounts,
	"observed": phrase.Observed, "observing": func() string { return phrase.Observing },
	"since":   func(now, then time.Time) string { return phrase.Span(now.Sub(then)) },
	"number":  humanize.Comma,
	"count":   func(n int) string { return humanize.Comma(int64(n)) },
	"more":    func(all, shown int) int { return max(0, all-shown) },
	"budgets": budgetRows, "tone": tone, "chart": newChart, "who": who,
}

func newView(status throttle.Status) view {
	v := view{Status: status, Style: template.CSS(style), Script: template.JS(script)}
	for i := range status.Destinations {
		d := &status.Destinations[i]
		v.Sections = append(v.Sections, section{d, phrase.Troubles(d, status.Time)})
	}
	slices.SortStableFunc(v.Sections, func(a, b section) int { return a.rank() - b.rank() })
	v.Verdict = v.judge()
	if status.Observing {
		v.Verdict.Text = "dry run: if enforced, " + v.Verdict.Text
	}
	return v
}

func (s section) rank() int {
	switch {
	case len(s.Troubles) > 0 && s.Troubles[0].Grave:
		return 0
	case len(s.Troubles) > 0 || s.Waiting > 0:
		return 1
	case s.Sent > 0:
		return 2
	}
	return 3
}

// judge names the worst things on the page. It is green only if there are none.
func (v view) judge() verdict {
	const mostNamed = 3
	var troubles []phrase.Trouble
	if v.ReloadError != "" {
		troubles = append(troubles, phrase.Trouble{Brief: "a reload failed", Grave: true})
	}
	for _, s := range v.Sections {
		troubles = append(troubles, s.Troubles...)
	}
	if slices.ContainsFunc(v.Sections, func(s section) bool { return s.Waiting > 0 }) {
		troubles = append(troubles, phrase.Trouble{Brief: "calls wait"})
	}
	if troubles == nil {
		return verdict{"all is well", "fine"}
	}
	slices.SortStableFunc(troubles, phrase.ByGravity)
	var named []string
	for _, t := range troubles {
		if len(named) < mostNamed && !slices.Contains(named, t.Brief) {
			named = append(named, t.Brief)
		}
	}
	return verdict{strings.Join(named, ", "), tone(troubles[0])}
}

// A key is shown by its tenant's name, if that is known and allowed.
type key struct{ Hash, Name string }

func who(d *throttle.DestinationStatus, hash string) key {
	if d.Tenants[hash] == "" {
		return key{Hash: hash}
	}
	return key{hash, phrase.Who(d, hash)}
}

// tone returns the class that colours a trouble.
func tone(t phrase.Trouble) string {
	if t.Grave {
		return "spent"
	}
	return "low"
}

// A chart is a history as paths in a box that is 100 high, with 10 across for each step.
type chart struct {
	throttle.Interval // in all
	Width             int
	Peak              string // calls a second
	// The paths for the calls that passed, and were throttled, failed and refused.
	Passed, Slowed, Broken, Rejected string
}

func newChart(history []throttle.Interval) chart {
	c := chart{Interval: phrase.Sum(history), Width: 10 * len(history)}
	tallest, mostSent := int64(1), int64(0)
	for _, step := range history {
		tallest = max(tallest, max(step.Sent, step.Throttled+step.Failed)+step.Refused)
		mostSent = max(mostSent, step.Sent)
	}
	c.Peak = humanize.Commaf(float64(mostSent) / throttle.HistoryStep.Seconds())
	for i, step := range history {
		top := 100.0
		stack := func(path *string, calls int64) {
			if calls > 0 {
				height := max(3, 91*float64(calls)/float64(tallest)) // one throttle among thousands must show
				*path += fmt.Sprintf("M%d %.1fh8v%.1fh-8z", 10*i+1, top, -height)
				top -= height
			}
		}
		stack(&c.Passed, step.Sent-step.Throttled-step.Failed)
		stack(&c.Slowed, step.Throttled)
		stack(&c.Broken, step.Failed)
		stack(&c.Rejected, step.Refused)
	}
	return c
}
