package provider

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/retryafter"
)

// The rules that usage headers speak of.
const (
	graphApp     = "app"
	graphUseCase = "use-case"
)

// sendBatchOnce keeps a throttled batch from being sent again, since some of its
// items may have run.
func sendBatchOnce(r *throttle.Reply, v throttle.Verdict) throttle.Verdict {
	if v.Kind == throttle.Throttled && isBatch(r.Call) {
		v.Kind = throttle.Unavailable
	}
	return v
}

// readGraphUsage adds what the usage headers say. If they tell when the call's
// use case is open again, a throttle that names no wider scope lasts until then.
func readGraphUsage(r *throttle.Reply, v throttle.Verdict) throttle.Verdict {
	if app := r.Header.Get("X-App-Usage"); app != "" {
		v.Slowdowns = append(v.Slowdowns, slowdown(graphApp, percentUsed(gjson.Parse(app))))
	}
	reports := useCaseReports(r)
	if len(reports) == 0 {
		return v
	}
	var worst float64
	var regain time.Duration
	for _, report := range reports {
		used := percentUsed(report)
		worst = max(worst, used)
		regain = max(regain, seconds(60*report.Get("estimated_time_to_regain_access").Float()))
		if used >= 100 {
			regain = max(regain, seconds(report.Get("reset_time_duration").Float()))
		}
	}
	if regain > 0 {
		v.Quotas = append(v.Quotas, throttle.Quota{Rule: graphUseCase, Quota: retryafter.Quota{Reset: regain}})
		worst = 0 // the figures will be stale by then
		if v.Kind == throttle.Throttled && (len(v.Rules) == 0 || v.Rules[0] == graphUseCase) {
			told, _ := retryafter.Stated(r.Header, time.Now())
			v.Rules, v.Wait = []string{graphUseCase}, max(told, regain)
		}
	}
	v.Slowdowns = append(v.Slowdowns, slowdown(graphUseCase, worst))
	return v
}

// useCaseReports returns the entries about the call's own object, or all of
// them if none names it. One ID may appear twice, so they are not put in a map.
func useCaseReports(r *throttle.Reply) []gjson.Result {
	object, _ := graphPath(r.Call.Request.URL.Path)
	var own, others []gjson.Result
	gjson.Parse(r.Header.Get("X-Business-Use-Case-Usage")).ForEach(func(id, entries gjson.Result) bool {
		if id.Str == strings.TrimPrefix(object, "act_") {
			own = append(own, entries.Array()...)
		} else {
			others = append(others, entries.Array()...)
		}
		return true
	})
	if own == nil {
		own = others
	}
	for _, name := range [...]string{"X-Page-Usage", "X-Ad-Account-Usage", "X-Fb-Ads-Insights-Throttle"} {
		if report := r.Header[name]; len(report) > 0 {
			own = append(own, gjson.Parse(report[0]))
		}
	}
	return slices.DeleteFunc(own, func(report gjson.Result) bool { return !report.IsObject() })
}

// percentUsed returns the highest of a report's meters, since any one can throttle.
func percentUsed(report gjson.Result) (worst float64) {
	report.ForEach(func(name, value gjson.Result) bool {
		switch name.Str {
		case "call_count", "total_time", "total_cputime", "acc_id_util_pct", "app_id_util_pct":
			if used := value.Float(); used > worst {
				worst = used
			}
		}
		return true
	})
	return worst
}

// slowdown spaces calls by a gap that doubles with every 2% used, from 29 ms at
// 80% to 30 s at 100%. A percentage does not tell the budget's size, but steady
// traffic on any budget from 200 calls an hour up finds its rate on that curve.
func slowdown(rule string, percent float64) throttle.Slowdown {
	if percent < 80 {
		return throttle.Slowdown{Rule: rule}
	}
	return throttle.Slowdown{Rule: rule, Gap: seconds(30 * math.Exp2((min(percent, 100)-100)/2))}
}
