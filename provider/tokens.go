package provider

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
)

var snapshot = regexp.MustCompile(`^-(\d{4}-\d\d-\d\d|\d{8}|latest)$`)

// modelOf returns the model without the date of a snapshot, which shares its limits.
func modelOf(c *throttle.Call) string {
	model := strings.ToLower(strings.TrimSpace(c.Field("model")))
	for _, suffix := range [...]string{"-2006-01-02", "-20060102", "-latest"} {
		if at := len(model) - len(suffix); at > 0 && model[at] == '-' && snapshot.MatchString(model[at:]) {
			return model[:at]
		}
	}
	return model
}

// promptTokens estimates a JSON body at four bytes a token. A file in base64
// costs far less than its length, so it counts as one ordinary image.
func promptTokens(c *throttle.Call) int64 {
	const fileBytes = 4 * 1500
	body := c.Body()
	size := len(body)
	for {
		_, after, found := bytes.Cut(body, []byte(`data`))
		if !found {
			return int64(size+3) / 4
		}
		// A file is a member "data" or "file_data", or a URL "data:…".
		if body = after; len(body) == 0 || body[0] != '"' && body[0] != ':' {
			continue
		}
		body = bytes.TrimLeft(body, `": `)
		value, rest, _ := bytes.Cut(body, []byte(`"`))
		if len(value) > fileBytes && bytes.IndexByte(value[:fileBytes], ' ') < 0 {
			size -= len(value) - fileBytes
		}
		body = rest
	}
}

// wholeNumber reads a field, which is zero unless it is a usable count.
func wholeNumber(c *throttle.Call, field string) int64 {
	return min(max(gjson.Parse(c.Field(field)).Int(), 0), budget.MaxUnits)
}

// usageAtEnd returns a Verdict.AtEnd that corrects a call's cost by the usage
// with which its response or stream of events ends.
func usageAtEnd(r *throttle.Reply, costs func(usage gjson.Result) []throttle.Cost) func([]byte) throttle.Verdict {
	stream := strings.HasPrefix(r.Header.Get("Content-Type"), "text/event-stream")
	return func(tail []byte) throttle.Verdict {
		if !stream {
			return throttle.Verdict{Used: costs(lastMember(tail, "usage"))}
		}
		// In events, what the model wrote is inside strings, where quotes are escaped.
		key := []byte(`"usage":`)
		if i := bytes.LastIndex(tail, key); i >= 0 && bytes.IndexByte(tail[i:], '\n') > 0 {
			return throttle.Verdict{Used: costs(gjson.ParseBytes(tail[i+len(key):]))}
		}
		return throttle.Verdict{}
	}
}

// counted returns a cost for a count that is there.
func counted(unit string, count gjson.Result, extra int64) []throttle.Cost {
	if count.Type != gjson.Number {
		return nil
	}
	return []throttle.Cost{{Unit: unit, Amount: count.Int() + extra}}
}
