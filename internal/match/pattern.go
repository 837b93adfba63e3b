package match

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// This file matches requests against patterns in the style of
// [net/http.ServeMux]. Unlike ServeMux it reports every pattern that matches,
// allows literals around a wildcard, and ignores trailing and doubled slashes.

// A Pattern is a parsed "[METHOD ]/path". It is immutable.
type Pattern struct {
	method   string // "" for any
	segments []segment
	subtree  bool   // longer paths match too
	rest     string // the name of a final {name...}
}

// A segment is a literal, held in prefix, or a wildcard between two literals.
type segment struct {
	affixes
	name string // "" for a literal
}

type affixes struct{ prefix, suffix string }

// methods is a closed list so that a typo cannot leave a rule matching nothing.
var methods = strings.Fields(`GET HEAD POST PUT PATCH DELETE OPTIONS CONNECT TRACE QUERY
	PROPFIND PROPPATCH MKCOL MKCALENDAR COPY MOVE LOCK UNLOCK REPORT SEARCH
	PURGE LINK UNLINK MERGE LIST`)

// ParsePattern reads a pattern: an optional method in any case, and a path made of
//
//   - literals, in which percent escapes are decoded;
//   - {name}, which matches one segment, or with literals around it
//     ("bot{token}") a part of one that is not empty;
//   - at the end, {name...} or a slash, which match the path so far and
//     everything below it, or {$}, which matches only the path so far.
//
// GET also matches HEAD. An error does not repeat the path, which may hold a
// secret.
func ParsePattern(s string) (*Pattern, error) {
	p := new(Pattern)
	words := strings.Fields(strings.TrimPrefix(s, "\ufeff"))
	if len(words) == 0 {
		return nil, errors.New(`pattern is empty; "/" matches every path`)
	}
	if len(words) > 1 && !strings.Contains(words[0], "/") {
		p.method = strings.ToUpper(words[0])
		if !slices.Contains(methods, p.method) {
			return nil, fmt.Errorf("unknown method %q; give one such as GET or POST, or none to match all", words[0])
		}
		words = words[1:]
	}
	switch path := words[0]; {
	case len(words) > 1:
		return nil, errors.New(`pattern is not "[METHOD ]/path"; give at most one method and one path, and write a space as %20`)
	case !strings.HasPrefix(path, "/"):
		return nil, errors.New(`path must start with "/", without a scheme or host`)
	case strings.ContainsAny(path, "?#"):
		return nil, errors.New("path must not have a query or fragment")
	}
	if err := p.parsePath(words[0]); err != nil {
		return nil, err
	}
	return p, nil
}

func (p *Pattern) parsePath(path string) error {
	p.subtree = strings.HasSuffix(path, "/")
	for position := 1; ; position++ {
		var text string
		text, path = nextSegment(path)
		if text == "" {
			return nil
		}
		if err := p.addSegment(text, path == ""); err != nil {
			return fmt.Errorf("path segment %d: %w", position, err)
		}
	}
}

// foreignWildcard matches <id>, Flask's <int:id>, and [id] as a whole segment.
var foreignWildcard = regexp.MustCompile(`<(?:\w+:)?([\w-]+)>|^\[([\w-]+)\]$`)

func (p *Pattern) addSegment(text string, isLast bool) error {
	switch {
	case text == "." || text == "..":
		return errors.New(`"." and ".." are not allowed`)
	case strings.Contains(text, "*"):
		return errors.New(`"*" is not a wildcard; write {name} or {name...}, or %2A for a literal star`)
	case strings.HasPrefix(text, ":"):
		return errors.New(`":name" is not a wildcard; write {name}, or %3A for a literal colon`)
	case strings.ContainsAny(text, "<[") && foreignWildcard.MatchString(text):
		found := foreignWildcard.FindStringSubmatch(text)
		return fmt.Errorf("%q is not a wildcard; write {%s}, or percent escapes for literal brackets", found[0], found[1]+found[2])
	case !strings.ContainsAny(text, "{}"):
		p.segments = append(p.segments, segment{affixes: affixes{prefix: unescape(text)}})
		return nil
	}

	prefix, wildcard, _ := strings.Cut(text, "{")
	wildcard, suffix, closed := strings.Cut(wildcard, "}")
	name, isRest := strings.CutSuffix(wildcard, "...")
	isWholeLast := isLast && prefix+suffix == ""
	switch {
	case !closed || strings.ContainsAny(prefix+wildcard+suffix, "{}"):
		return errors.New("braces must form exactly one {wildcard}")
	case (isRest || name == "$") && !isWholeLast:
		return fmt.Errorf("{%s} must be the whole of the last segment", wildcard)
	case wildcard == "$":
		return nil
	case !isName(name):
		return fmt.Errorf("wildcard name %q must be letters, digits, - and _, and not start with a digit", name)
	case p.Has(name):
		return fmt.Errorf("wildcard name %q is repeated", name)
	case isRest:
		p.rest, p.subtree = name, true
	default:
		p.segments = append(p.segments, segment{affixes{unescape(prefix), unescape(suffix)}, name})
	}
	return nil
}

func isName(s string) bool {
	for i, c := range s {
		mayBegin, mayFollow := unicode.IsLetter(c) || c == '_', unicode.IsDigit(c) || c == '-'
		if !mayBegin && (i == 0 || !mayFollow) {
			return false
		}
	}
	return s != ""
}

// Has reports whether p has a wildcard with this name.
func (p *Pattern) Has(name string) bool {
	return name != "" && (name == p.rest || slices.ContainsFunc(p.segments, func(s segment) bool { return s.name == name }))
}

// Value returns the decoded text that the named wildcard matches in u, which
// must match p. It returns "" if p has no such wildcard.
func (p *Pattern) Value(u *url.URL, name string) string {
	if name == "" {
		return ""
	}
	path := pathOf(u)
	for i := range p.segments {
		var text string
		text, path = path.next()
		if s := &p.segments[i]; s.name == name {
			return strings.TrimSuffix(strings.TrimPrefix(text, s.prefix), s.suffix)
		}
	}
	if name == p.rest {
		return path.remainder()
	}
	return ""
}
