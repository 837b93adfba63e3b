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
	Finding bool
	Style   template.CSS
	Script  template.JS
}

var helpers = template.FuncMap{
	"why": phrase.Why, "where": phrase.Where, "in": phrase.In, "left": phrase.Left, "join": strings.Join,
	"since":   func(now, then time.Time) string { return phrase.Span(now.Sub(then)) },
	"number":  humanize.Comma,
	"count":   func(n int) string { return humanize.Comma(int64(n)) },
	"more":    func(all, shown int) int { return max(0, all-shown) },
	"percent": percent, "level": level, "chart": newChart, "unused": unused,
}

// ByUrgency returns the destinations, with those first that have calls waiting or paused.
func (v view) ByUrgency() []throttle.DestinationStatus {
	rank := func(d throttle.DestinationStatus) int {
		switch {
		case d.Waiting > 0 || d.Paused.Total() > 0:
			return 0
		case d.Sent > 0:
			return 1
		}
		return 2
	}
	return slices.SortedStableFunc(slices.Values(v.Destinations), func(a, b throttle.DestinationStatus) int { return rank(a) - rank(b) })
}

// percent returns how much of a budget is spent.
func percent(b throttle.BudgetStatus) string {
	return fmt.Sprintf("%.1f", min(100, 100*float64(b.Spent)/float64(max(1, b.Size))))
}

// level returns the class that colours a budget's bar.
func level(b throttle.BudgetStatus) string {
	switch {
	case b.Hold.Cause == throttle.CausePause:
		return "paused"
	case b.Left == 0:
		return "spent"
	case b.Left <= b.Size/5:
		return "low"
	}
	return "fine"
}

// unused returns the names of the rules that have no budget to show.
func unused(rules []throttle.RuleStatus) (names []string) {
	for _, r := range rules {
		if len(r.Budgets) == 0 {
			names = append(names, r.Name)
		}
	}
	return names
}

// A chart is a history as paths in a box that is 100 high, with 10 across for each step.
type chart struct {
	throttle.Interval        // in all
	Width                    int
	Peak                     string // calls a second
	Passed, Failed, Rejected string
}

func newChart(history []throttle.Interval) chart {
	c, tallest, mostSent := chart{Width: 10 * len(history)}, int64(1), int64(0)
	for _, step := range history {
		c.Sent, c.Throttled, c.Refused = c.Sent+step.Sent, c.Throttled+step.Throttled, c.Refused+step.Refused
		tallest, mostSent = max(tallest, max(step.Sent, step.Throttled)+step.Refused), max(mostSent, step.Sent)
	}
	c.Peak = humanize.Commaf(float64(mostSent) / throttle.HistoryStep.Seconds())
	for i, step := range history {
		top := 100.0
		stack := func(path *string, calls int64) {
			if calls > 0 {
				height := max(3, 94*float64(calls)/float64(tallest)) // one throttle among thousands must show
				*path += fmt.Sprintf("M%d %.1fh8v%.1fh-8z", 10*i+1, top, -height)
				top -= height
			}
		}
		stack(&c.Passed, step.Sent-step.Throttled)
		stack(&c.Failed, step.Throttled)
		stack(&c.Rejected, step.Refused)
	}
	return c
}
