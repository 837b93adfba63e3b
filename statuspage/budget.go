package statuspage

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/internal/phrase"
)

// A budgetRow is one budget, in the page's words.
type budgetRow struct {
	Level   string
	Host    string // empty if it is the destination's
	Key     key
	Plan    string
	Bar     *bar // nil if there is no known limit
	When    string
	Asides  []string
	Warning string // that it runs out before it refills
}

// A bar shows what is spent of a budget. Its shares are in per cent.
type bar struct {
	Spent, Size             string
	SpentShare              string
	OpenShare, ReserveShare string // empty if there is no reserve
}

func budgetRows(now time.Time, d *throttle.DestinationStatus, rule *throttle.RuleStatus) []budgetRow {
	rows := make([]budgetRow, len(rule.Budgets))
	for i, b := range rule.Budgets {
		row := &rows[i]
		*row = budgetRow{Level: level(b), Key: who(d, b.Key), Plan: b.Plan, Bar: newBar(b), When: when(now, b)}
		if b.Host != d.Host {
			row.Host = b.Host
		}
		if !strings.Contains(rule.Description, b.Limit) {
			row.Asides = append(row.Asides, "Its limit is "+b.Limit)
		}
		if reserve := phrase.Reserve(b); reserve != "" {
			row.Asides = append(row.Asides, reserve)
		}
		forecast := phrase.Forecast(now, b.Forecast, b.NextRefill)
		if b.Forecast.BeforeRefill {
			row.Warning = forecast
		} else if forecast != "" && len(rule.Per) == 0 {
			row.Asides = append(row.Asides, forecast)
		}
	}
	return rows
}

func newBar(b throttle.BudgetStatus) *bar {
	if b.Size == 0 {
		return nil
	}
	shown := &bar{Spent: humanize.Comma(b.Spent), Size: humanize.Comma(b.Size), SpentShare: share(b.Spent, b.Size)}
	if b.Reserve != 0 {
		shown.OpenShare = share(b.Size-b.Reserve, b.Size)
		shown.ReserveShare = share(b.Reserve, b.Size)
	}
	return shown
}

// when says what holds a budget, or else when it refills.
func when(now time.Time, b throttle.BudgetStatus) string {
	switch {
	case b.Hold.Cause == throttle.CausePause:
		if left := phrase.Left(now, b.Hold.Until); left != "" {
			return "paused for " + left
		}
		return "paused"
	case b.Hold.Cause != "":
		return "provider allows " + humanize.Comma(b.Left) + " more"
	case b.NextRefill.IsZero():
		return ""
	}
	return "refills " + phrase.In(now, b.NextRefill)
}

// share returns a part of a budget in per cent.
func share(part, size int64) string {
	return fmt.Sprintf("%.1f", min(100, 100*float64(part)/float64(max(1, size))))
}

// level returns the class that colours a budget's bar.
func level(b throttle.BudgetStatus) string {
	switch {
	case b.Hold.Cause == throttle.CausePause:
		return "paused"
	case b.Left == 0:
		return "spent"
	case b.Left <= max(b.Size/5, b.Reserve) || b.Forecast.BeforeRefill:
		return "low"
	}
	return "fine"
}
