package throttle

import (
	"bytes"
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/throttle/throttle/retryafter"
)

// Classify is the default classifier, whose verdict others can amend.
//
//   - Throttled: a 429; a 418 or 420 that asks for a wait; a 503 with an object
//     store's code for too many calls, such as SlowDown.
//   - Unavailable: a 503 with Retry-After; a 400, 402, 403, 509, 529 or
//     non-standard 4xx that asks for a wait.
//   - Final: a 429, a 5xx or any of the above with X-Should-Retry: false.
//
// Wait is what [retryafter.Stated] finds in a response of 400 or above, and
// Quotas is what [retryafter.Quotas] finds in any. The only body that Classify
// reads is the start of a 503's.
func Classify(r *Reply) Verdict { return classifyInto(nil, r) }

// classifyInPlace is Classify without its allocation: the verdict's Quotas live
// in r. It is not for users' classifiers, which may keep them after r is reused.
func classifyInPlace(r *Reply) Verdict { return classifyInto(r.quotas[:0], r) }

func classifyInto(room []Quota, r *Reply) (v Verdict) {
	if r.StatusCode >= http.StatusBadRequest {
		var asked bool
		v.Wait, asked = retryafter.Stated(r.Header, time.Time{})
		v.Kind = r.kindOfError(asked, v.Wait)
		if (v.Kind != Passed || r.StatusCode >= http.StatusInternalServerError) && forbidsRetry(r.Header) {
			v.Kind = Final
		}
	}
	if len(r.Header) == 0 {
		return v
	}
	var found [len(r.quotas)]retryafter.Quota
	if quotas := retryafter.AppendQuotas(found[:0], r.Header, time.Time{}); len(quotas) > 0 {
		v.Quotas = slices.Grow(room, len(quotas))[:len(quotas)]
		for i := range quotas {
			v.Quotas[i] = Quota{Quota: quotas[i]}
		}
	}
	return v
}

// kindOfError gives Throttled only where the call is known to have had no effect,
// because a throttled call is sent again whatever its method.
func (r *Reply) kindOfError(asked bool, wait time.Duration) Kind {
	const enhanceYourCalm, bandwidthExceeded, overloaded = 420, 509, 529
	status := r.StatusCode
	switch {
	case status == http.StatusTooManyRequests:
		return Throttled
	case status == http.StatusServiceUnavailable && r.saysSlowDown():
		return Throttled
	case status == http.StatusServiceUnavailable && asked:
		return Unavailable
	case !asked || wait == 0:
		return Passed
	}
	switch status {
	case http.StatusTeapot, enhanceYourCalm:
		return Throttled
	case http.StatusBadRequest, http.StatusPaymentRequired, http.StatusForbidden, bandwidthExceeded, overloaded:
		return Unavailable
	}
	// A wait on a 404, a 409 or a 423 is about one object, and must not hold up others.
	if status < http.StatusInternalServerError && http.StatusText(status) == "" {
		return Unavailable
	}
	return Passed
}

// slowDownCodes are what S3, Azure Storage and the stores that copy them put on a
// 503 for a call that they turned away because there were too many.
var slowDownCodes = []string{
	"SlowDown", "SlowDownRead", "SlowDownWrite", "ServerBusy", "RequestLimitExceeded", "Throttling", "TooManyRequests",
}

func (r *Reply) saysSlowDown() bool {
	// The answer to a HEAD has no body, so it has the code in a header or its status line.
	if r.response != nil && strings.HasSuffix(r.response.Status, " Slow Down") {
		return true
	}
	code := cmp.Or(r.Header.Get("X-Ms-Error-Code"), r.Header.Get("X-Minio-Error-Code"))
	if kind := r.Header.Get("Content-Type"); code == "" && !strings.Contains(kind, "json") && !strings.Contains(kind, "event-stream") {
		_, rest, _ := bytes.Cut(r.Body(512), []byte("<Code>"))
		text, _, _ := bytes.Cut(rest, []byte("</Code>"))
		code = string(bytes.TrimSpace(text))
	}
	return slices.Contains(slowDownCodes, code)
}

// forbidsRetry looks for X-Should-Retry: false, or the like with another prefix.
func forbidsRetry(h http.Header) bool {
	const suffix = "Should-Retry"
	for key, values := range h {
		if at := len(key) - len(suffix); at >= 0 && strings.EqualFold(key[at:], suffix) && len(values) > 0 && fold(values[0]) == "false" {
			return true
		}
	}
	return false
}
