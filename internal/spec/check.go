package spec

import (
	"errors"
	"strings"

	"github.com/throttle/throttle"
)

// checkRule reports what is wrong with r on the given line, unless that is zero.
func (d *Decoder) checkRule(line int, r throttle.Rule) {
	if line == 0 {
		return
	}
	if _, err := check(throttle.Destination{Host: "*", Plan: r.Plan, Rules: []throttle.Rule{r}}); err != nil {
		d.Failf(line, "%w", err)
	}
}

// check returns the normal form of dest's host, or why throttle.New refuses dest.
func check(dest throttle.Destination) (host string, err error) {
	tr, err := throttle.New(throttle.Config{Destinations: []throttle.Destination{dest}})
	if err != nil {
		return "", inFileTerms{err}
	}
	return tr.Stats().Destinations[0].Host, nil
}

// inFileTerms is an error of throttle.New, for someone who is looking at the file.
type inFileTerms struct{ error }

var fieldNames = strings.NewReplacer(
	"Limit, Forbid and Exempt", "limit, forbid and exempt",
	"an Exempt rule needs Match, When or During", "an exempt rule needs match, if or during",
	"in Match", "in match",
)

func (e inFileTerms) Unwrap() error { return e.error }

func (e inFileTerms) Error() string {
	// The line says which destination and rule it is.
	cause := e.error
	for _, prefix := range []string{"throttle: destination ", "rule "} {
		if inner := errors.Unwrap(cause); inner != nil && strings.HasPrefix(cause.Error(), prefix) {
			cause = inner
		}
	}
	return fieldNames.Replace(cause.Error())
}
