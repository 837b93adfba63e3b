package provider

import (
	"bytes"
	"time"

	"github.com/tidwall/gjson"

	"github.com/throttle/throttle"
)

// errorBytes is how much of a failed response is read. Codes may follow a long message.
const errorBytes = 64 << 10

// bodyOf returns the JSON object with which a response begins, as far as n
// bytes hold it. Anything else gives a Result in which nothing is found, so a
// page that quotes some JSON is not mistaken for it.
func bodyOf(r *throttle.Reply, n int) gjson.Result {
	body := bytes.TrimLeft(r.Body(n), "\ufeff \t\r\n")
	if len(body) == 0 || body[0] != '{' {
		return gjson.Result{}
	}
	return gjson.ParseBytes(body)
}

// seconds converts a provider's figure, however wild, without overflow.
func seconds(n float64) time.Duration {
	const century = 100 * 365 * 24 * 60 * 60
	if !(n > 0) {
		return 0
	}
	return time.Duration(min(n, century) * float64(time.Second))
}

// failureIn returns the body of a 200 if it begins with the given member, by
// which the provider reports failure. A success is read no further than that.
func failureIn(r *throttle.Reply, member string) gjson.Result {
	const glance = 512
	mentioned := bytes.Contains(r.Body(glance), []byte(member))
	if !mentioned || !bodyOf(r, glance).Get(member).Exists() {
		return gjson.Result{}
	}
	return bodyOf(r, errorBytes)
}

func succeeded(r *throttle.Reply) bool { return r.StatusCode >= 200 && r.StatusCode < 300 }
