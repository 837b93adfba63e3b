package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/throttle/throttle"
)

// A condition is the "if" and "unless" of a rule, a cost, a sign or a quota. Each
// has alternatives, one of which holds if all its tests do.
type condition struct{ when, unless [][]test }

// A test is one "key: values" pair. It looks at just one of key, part and is.
type test struct {
	key    throttle.Key
	part   *part // of the response
	values values

	is   func(*throttle.Call) bool
	want bool
}

func (c *condition) isEmpty() bool { return len(c.when)+len(c.unless) == 0 }

// readsResponse reports whether c cannot hold without a look at the response.
func (c *condition) readsResponse() bool {
	reads := func(tests []test) bool {
		return slices.ContainsFunc(tests, func(t test) bool { return t.part != nil })
	}
	blind := func(tests []test) bool { return !reads(tests) }
	return slices.ContainsFunc(c.unless, reads) || len(c.when) > 0 && !slices.ContainsFunc(c.when, blind)
}

// holds is given a response only if the condition is about one.
func (c *condition) holds(call *throttle.Call, r *response) bool {
	return (len(c.when) == 0 || anyHolds(c.when, call, r)) && !anyHolds(c.unless, call, r)
}

func anyHolds(alternatives [][]test, call *throttle.Call, r *response) bool {
	for _, tests := range alternatives {
		passed := 0
		for passed < len(tests) && tests[passed].passes(call, r) {
			passed++
		}
		if passed == len(tests) {
			return true
		}
	}
	return false
}

func (t *test) passes(call *throttle.Call, r *response) bool {
	switch {
	case t.is != nil:
		return t.is(call) == t.want
	case t.part == nil:
		return t.values.match(call.Value(t.key))
	}
	found := r.find(t.part)
	for _, text := range found {
		if t.values.match(text) {
			return true
		}
	}
	return len(found) == 0 && t.values.match("")
}

// A scope says what the conditions in one rule, sign or quota may speak of.
type scope struct {
	*Upstream
	plan     string
	response bool // "header:" and "body:" are the response's

	used   []throttle.Key // of the request; they are checked once the patterns are known
	usedOn []int          // the line of each
}

func (s *scope) use(key throttle.Key, line int) {
	s.used, s.usedOn = append(s.used, key), append(s.usedOn, line)
}

// addCondition adds the fields "if" and "unless" to those known.
func (s *scope) addCondition(known Fields, c *condition) Fields {
	known["if"], known["unless"] = s.alternatives("if", &c.when), s.alternatives("unless", &c.unless)
	return known
}

func (s *scope) alternatives(field string, to *[][]test) Reader {
	return s.decoder.List(field, func(n *yaml.Node) error {
		if n.Kind != yaml.MappingNode || len(n.Content) == 0 {
			return errors.New(`want keys and their values, as in {"header:X-Mode": [fast, slow]}`)
		}
		var tests []test
		for _, e := range s.decoder.Entries(n, strings.TrimSpace) {
			if t, err := s.test(e); err != nil {
				s.decoder.Failf(e.Key.Line, "%s: %w", field, err)
			} else {
				tests = append(tests, t)
			}
		}
		*to = append(*to, tests)
		return nil
	})
}

func (s *scope) test(e Entry) (t test, err error) {
	subject := strings.TrimSpace(e.Key.Value)
	if _, isFunc := funcName(subject); isFunc {
		if _, notKey := findFunc(s.decoder.funcs.Keys, subject); notKey != nil {
			t.is, err = findFunc(s.decoder.funcs.Conditions, subject)
			if err == nil {
				s.decoder.Read(e.Key.Line, subject, e.Value, Scalar(&t.want, Bool))
			}
			return t, err
		}
	}
	if s.response && isPart(subject) {
		t.part, err = parsePart(subject)
	} else {
		t.key, err = s.key(subject, s.plan)
		if err == nil {
			s.use(t.key, e.Key.Line)
		}
	}
	switch {
	case err != nil && Fold(subject) == "status":
		err = errors.New(`the status is not a key; a sign has it as a field of its own, beside "if"`)
	case strings.Contains(t.key.String(), "header:Throttle-"):
		err = errors.New(`conditions never see the proxy's Throttle- headers; for the tenant, the key is "tenant"`)
	}
	if err == nil {
		s.decoder.Read(e.Key.Line, subject, e.Value, s.values(subject, &t.values, t.key.String() == throttle.Path().String()))
	}
	return t, err
}

// Values that people write, and that would never match.
var (
	wordList   = regexp.MustCompile(`^[\w.*/-]+(, ?[\w.*/-]+)+$`) // GET, POST
	comparison = regexp.MustCompile(`^([<>]=? ?\d|[!=]=)`)
)

func (s *scope) values(field string, to *values, arePaths bool) Reader {
	return s.decoder.List(field, func(n *yaml.Node) (err error) {
		var text string
		if n.Kind != yaml.ScalarNode || n.Value != "" { // "" stands for a missing value
			err = Text(&text)(n)
		}
		switch {
		case err != nil:
			return err
		case len(text) > maxKeyText:
			return fmt.Errorf("the value is longer than %d bytes", maxKeyText)
		case strings.Contains(text, ",") && wordList.MatchString(text):
			return errComma
		case comparison.MatchString(text) || !strings.HasPrefix(n.ShortTag(), "!!"): // YAML takes !x for a tag
			return errors.New(`there are no expressions: list the values, with * for any text, or put them under "unless"`)
		case arePaths && (strings.ContainsAny(text, "{}?") || strings.IndexAny(text, "/*") != 0):
			return errors.New(`want a path such as /v1/users/*/messages, with * for any text`)
		case arePaths && text != "/":
			text = strings.TrimRight(text, "/")
		}
		to.add(text)
		return nil
	})
}
