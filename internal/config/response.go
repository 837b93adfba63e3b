package config

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/throttle/throttle"
)

// A part is a header of a response, or a field of its body, or the whole body.
type part struct {
	header string
	field  []string
}

func isPart(text string) bool {
	kind, _, _ := strings.Cut(text, ":")
	return Fold(kind) == "header" || Fold(kind) == "body"
}

func parsePart(text string) (*part, error) {
	kind, name, named := strings.Cut(text, ":")
	kind, name = Fold(kind), strings.TrimSpace(name)
	field := strings.Split(name, ".")
	switch {
	case strings.ContainsAny(name, "|,"):
		return nil, errors.New("want one header or field of the response; for several, write a list")
	case strings.ContainsAny(name, "[]$"):
		return nil, fmt.Errorf(`want a field such as errors.code or errors.0.code, not %.40q`, name)
	case kind == "header" && name != "" && !strings.ContainsAny(name, " :"):
		return &part{header: http.CanonicalHeaderKey(name)}, nil
	case kind == "body" && !named:
		return &part{}, nil
	case kind == "body" && !slices.Contains(field, ""):
		return &part{field: field}, nil
	}
	return nil, fmt.Errorf("want header:NAME, body:FIELD or body, not %.40q", text)
}

// So much of a body is read. The code of an error may follow a long message, but a
// success is held back no longer than it takes to see how it begins.
const (
	failureBytes = 64 << 10
	successBytes = 512
)

// A response finds the parts of a Reply, and reads its body only if one is there.
type response struct {
	*throttle.Reply
	body string
	read int // how many bytes have been asked for
}

func (r *response) start(n int) string {
	if r.read < n {
		r.body, r.read = string(bytes.TrimLeft(r.Body(n), "\ufeff \t\r\n")), n
	}
	return r.body
}

// find returns the values of p.
func (r *response) find(p *part) []string {
	if p.header != "" {
		return r.Header[p.header]
	}
	if r.StatusCode < http.StatusBadRequest && !r.beginsWith(p.field) {
		return nil
	}
	switch body := r.start(max(r.read, r.bytesFor(p))); {
	case body == "":
		return nil
	case p.field == nil:
		return []string{strings.TrimSpace(body)}
	case body[0] == '{' || body[0] == '[': // a page that only quotes some JSON is not taken for it
		return appendJSON(nil, gjson.Parse(body), p.field, 0)
	case body[0] == '<':
		return inXML(body, p.field)
	}
	return nil
}

func (r *response) bytesFor(p *part) int {
	if r.StatusCode < http.StatusBadRequest && p.field == nil {
		return successBytes
	}
	return failureBytes
}

// beginsWith reports whether the start of a success may have the field.
func (r *response) beginsWith(field []string) bool {
	if r.read == 0 && strings.HasPrefix(r.Header.Get("Content-Type"), "text/event-stream") { // which is never read
		return false
	}
	switch body := r.start(successBytes); {
	case field == nil || body == "":
		return true
	case body[0] == '<':
		return strings.Contains(body, field[0])
	case field[0] != "*" && !isIndex(field[0]) && !strings.Contains(body, field[0]):
		return false
	default:
		return len(appendJSON(nil, gjson.Parse(body), field[:1], 0)) > 0
	}
}

// appendJSON adds the values at path. A step into a list goes into each of its
// items, unless it is an index. The step "*" goes into each member.
func appendJSON(found []string, value gjson.Result, path []string, lists int) []string {
	const maxLists = 8 // each is searched anew, so nesting would cost its square
	switch isList := value.IsArray(); {
	case isList && len(path) > 0 && isIndex(path[0]):
		return appendJSON(found, value.Get(path[0]), path[1:], lists)
	case isList && lists < maxLists:
		if len(path) > 0 && path[0] == "*" {
			path = path[1:]
		}
		for _, item := range value.Array() {
			found = appendJSON(found, item, path, lists+1)
		}
	case len(path) == 0 && value.Type == gjson.String:
		return append(found, value.Str)
	case len(path) == 0 && value.Type != gjson.Null:
		return append(found, value.Raw)
	case !value.IsObject():
	case path[0] == "*":
		for _, member := range value.Map() {
			found = appendJSON(found, member, path[1:], lists)
		}
	default:
		return appendJSON(found, value.Get(gjson.Escape(path[0])), path[1:], lists)
	}
	return found
}

func isIndex(step string) bool { return len(step) < 10 && strings.Trim(step, "0123456789") == "" }

// inXML returns the text of the elements whose path ends with the given one, so
// that Error.Code is found whatever the root is called.
func inXML(body string, path []string) (found []string) {
	var open []string
	for in := xml.NewDecoder(strings.NewReader(body)); ; {
		token, err := in.RawToken()
		if err != nil {
			return found
		}
		switch t := token.(type) {
		case xml.StartElement:
			open = append(open, t.Name.Local)
		case xml.EndElement:
			open = open[:max(0, len(open)-1)]
		case xml.CharData:
			if text := bytes.TrimSpace(t); len(text) > 0 && slices.Equal(open[max(0, len(open)-len(path)):], path) {
				found = append(found, string(text))
			}
		}
	}
}
