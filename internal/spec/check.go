package spec

import (
	"cmp"
	"errors"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/yamlfile"
)

// check reports what [throttle.New] would refuse in dest. The mistake is put on
// the line of its field, which a file names as Go does, or else on the line given.
func (d *Decoder) check(dest throttle.Destination, at yamlfile.Lines, line int) {
	if mistake, ok := errors.AsType[*throttle.ConfigError](dest.Check()); ok {
		d.Failf(cmp.Or(at[yamlfile.Fold(mistake.Field)], line), "%w", mistake.Err)
	}
}

func (d *Decoder) checkRule(r throttle.Rule, at yamlfile.Lines, line int) {
	d.check(throttle.Destination{Host: "*", Plan: r.Plan, Rules: []throttle.Rule{r}}, at, line)
}

// checkKeys checks each key that has been used as one of a rule with these patterns.
func (s *scope) checkKeys(match []string) {
	for _, key := range s.keys {
		s.decoder.checkRule(throttle.Rule{Limit: budget.Unlimited(), Match: match, Per: []throttle.Key{key.Key}}, nil, key.line)
	}
}
