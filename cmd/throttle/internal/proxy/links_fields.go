package proxy

import (
	"bytes"
	"net/http"

	"github.com/throttle/throttle/configfile"
)

// pageFields are where APIs usually put the link to another page. A client follows
// those and does not send them back. Fields of the same name inside a record are
// somebody's data.
var pageFields = func() fieldSet {
	fields := []string{"*@odata.nextLink", "*.paging.next", "*.paging.previous"} // Microsoft and Meta page inner lists too
	for _, envelope := range []string{"", "links.", "_links.", "meta.", "meta.links.", "meta.pagination.", "pages.", "paging.", "pagination."} {
		for _, name := range []string{"next", "prev", "previous"} {
			for _, ending := range []string{"", ".href", ".link", "Link", "_link", "Url", "_url", "Page", "_page", "_page.uri", "PageUrl", "_page_url"} {
				fields = append(fields, envelope+name+ending)
			}
		}
	}
	return newFieldSet(append(fields, "after_url", "before_url", "links.first", "links.last"))
}()

// A fieldSet holds paths of JSON fields, as in "links.next". A star stands for any text.
type fieldSet struct {
	exact map[string]bool
	globs []glob
}

// A glob is a path with stars, as the text around and between them.
type glob struct {
	prefix, suffix []byte
	between        [][]byte
}

func newFieldSet(paths []string) fieldSet {
	set := fieldSet{exact: map[string]bool{}}
	for _, path := range paths {
		parts := bytes.Split([]byte(path), []byte("*"))
		last := len(parts) - 1
		if last == 0 {
			set.exact[path] = true
		} else {
			set.globs = append(set.globs, glob{prefix: parts[0], between: parts[1:last], suffix: parts[last]})
		}
	}
	return set
}

func (s *fieldSet) has(path []byte) bool {
	for i := range s.globs {
		if s.globs[i].matches(path) {
			return true
		}
	}
	return len(s.exact) > 0 && s.exact[string(path)]
}

func (g *glob) matches(text []byte) bool {
	text, ok := bytes.CutSuffix(text, g.suffix)
	if !ok {
		return false
	}
	text, ok = bytes.CutPrefix(text, g.prefix)
	for _, part := range g.between {
		if ok {
			_, text, ok = bytes.Cut(text, part)
		}
	}
	return ok
}

// linkFields says which fields of a JSON body hold links that lead back through the proxy.
type linkFields struct {
	named   fieldSet // by the profile or the config file
	guessed fieldSet
	stored  fieldSet // these stay, even if they are among the others
}

func newLinkFields(u *configfile.Upstream) linkFields {
	fields := linkFields{named: newFieldSet(u.LinkFields), guessed: pageFields, stored: newFieldSet(u.DataFields)}
	if u.Links == configfile.AllLinks {
		fields.guessed = newFieldSet([]string{"*"})
	}
	return fields
}

// in returns those of the fields that count in a response, or false if there are none.
// A response that may be a file gets no guesses.
func (f linkFields) in(resp *http.Response) (linkFields, bool) {
	if !mayBeFile(resp.Header) {
		return f, true
	}
	f.guessed = fieldSet{}
	return f, len(f.named.exact)+len(f.named.globs) > 0
}

func (f *linkFields) has(path []byte) bool {
	return (f.named.has(path) || f.guessed.has(path)) && !f.stored.has(path)
}
