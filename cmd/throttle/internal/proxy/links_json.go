package proxy

import (
	"bytes"
	"encoding/json"
	"io"
	"slices"
	"strings"
	"sync"
)

const (
	// maxLink bounds the text that is held back until it is known whether it is a link.
	maxLink = 32 << 10
	// maxDepth and maxKey bound the memory for a field's path. Links beyond them stay.
	maxDepth = 32
	maxKey   = 128
	// listItem stands for any item of a list in a field's path.
	listItem = "#"
	// longKey stands for a key of more than maxKey.
	longKey = "?"
)

// A jsonScanner finds the links in one JSON body, which may come in pieces.
//
// A link is a string value that is one URL and nothing else. A URL in a sentence is
// somebody's text, and stays, as do the keys of objects.
type jsonScanner struct {
	links   links
	fields  linkFields
	address []byte // the upstream's, as it is usually spelled

	container        // the innermost, or zero if none is tracked
	path      []byte // of the present value, as in "items.#.url"
	open      [maxDepth]container
	depth     int  // how many containers are open; it may exceed maxDepth
	wantsKey  bool // the next string is an object's key
	inString  bool // the last piece ended in a string that is of no interest
	scratch   []byte
}

func newJSONScanner(l links, fields linkFields) *jsonScanner {
	return &jsonScanner{links: l, fields: fields, address: l.address()}
}

// A container is an object or a list that has begun and not ended.
type container struct {
	inObject bool
	keyAt    int // where its keys begin in the path
}

// rewrite appends text to out with its links rewritten. Unless text is the last
// piece, its end may be undecided: that is returned as rest, to be passed again
// with what follows.
func (s *jsonScanner) rewrite(out, text []byte, last bool) (_, rest []byte) {
	copied, at := 0, 0
	if s.inString {
		end, closed := stringEnd(text, 0)
		if !closed {
			return passOn(out, text, end, last)
		}
		s.endDullString()
		at = end + 1
	}
	for ; at < len(text); at++ {
		switch text[at] {
		case '{', '[':
			s.begin(text[at] == '{')
		case '}', ']':
			s.end()
		case ',':
			s.wantsKey = s.inObject
		case '"':
			start := at + 1
			end, closed := stringEnd(text, start)
			value := text[start:end]
			switch {
			case !closed && s.mayMatter(value):
				return passOn(out, text[copied:], at-copied, last)
			case !closed:
				s.inString = true
				return passOn(out, text[copied:], end-copied, last)
			case s.wantsKey:
				s.setKey(value)
			case startsLikeLink(value):
				if tail, ok := s.link(value); ok {
					out = append(out, text[copied:start]...)
					out = append(out, s.links.origin...)
					out = append(out, s.links.mount...)
					out = append(out, tail...)
					copied = end
				}
			}
			at = end
		}
	}
	return append(out, text[copied:]...), nil
}

// passOn appends what is decided of text to out. All of the last piece is.
func passOn(out, text []byte, decided int, last bool) (_, rest []byte) {
	if last {
		decided = len(text)
	}
	return append(out, text[:decided]...), text[decided:]
}

// stringEnd returns the index of the quote that closes a string. If text has none,
// it returns how far the string can be passed on without splitting an escape.
func stringEnd(text []byte, start int) (end int, closed bool) {
	for from := start; ; from = end + 1 {
		quote := bytes.IndexByte(text[from:], '"')
		if quote < 0 {
			return len(text) - finalBackslashes(text[start:])%2, false
		}
		end = from + quote
		if finalBackslashes(text[start:end])%2 == 0 {
			return end, true
		}
	}
}

func finalBackslashes(text []byte) (n int) {
	for n < len(text) && text[len(text)-1-n] == '\\' {
		n++
	}
	return n
}

// mayMatter reports whether a string that begins like this may be a key or a link.
func (s *jsonScanner) mayMatter(start []byte) bool {
	if s.wantsKey {
		return len(start) <= maxKey
	}
	if len(start) == 0 {
		return true
	}
	return startsLikeLink(start) && bytes.IndexByte(start, ' ') < 0 // a stream of prose need not wait
}

func startsLikeLink(value []byte) bool {
	fits := 0 < len(value) && len(value) < maxLink
	return fits && (value[0] == 'h' || value[0] == 'H')
}

// endDullString ends a string that has been passed on in pieces.
func (s *jsonScanner) endDullString() {
	s.inString = false
	if s.wantsKey {
		s.setKey([]byte(longKey))
	}
}

// tracking reports whether a container is open, and not too deep to keep its path.
func (s *jsonScanner) tracking() bool { return 0 < s.depth && s.depth <= maxDepth }

func (s *jsonScanner) begin(isObject bool) {
	s.depth++
	s.container, s.wantsKey = container{}, false
	if !s.tracking() {
		return
	}
	if s.depth == 1 {
		s.path = s.path[:0]
	} else {
		s.path = append(s.path, '.')
	}
	s.container = container{inObject: isObject, keyAt: len(s.path)}
	s.open[s.depth-1] = s.container
	s.path = append(s.path, listItem...)
	s.wantsKey = isObject
}

func (s *jsonScanner) end() {
	if s.tracking() {
		s.path = s.path[:max(0, s.keyAt-len("."))]
	}
	s.depth = max(0, s.depth-1)
	s.container, s.wantsKey = container{}, false
	if s.tracking() {
		s.container = s.open[s.depth-1]
	}
}

// setKey ends the path with a key.
func (s *jsonScanner) setKey(key []byte) {
	if len(key) > maxKey {
		key = []byte(longKey)
	}
	s.path = append(s.path[:s.keyAt], key...)
	s.wantsKey = false
}

// link returns what follows the upstream's address in a string, if that is a link to change.
func (s *jsonScanner) link(value []byte) (tail []byte, ok bool) {
	if !s.tracking() || !s.fields.has(s.path) {
		return nil, false
	}
	tail, ok = bytes.CutPrefix(value, s.address)
	if ok && isPlainPath(tail) { // as most are
		return tail, true
	}
	tail, ok = s.links.cut(s.unescape(value))
	return tail, ok && !slices.ContainsFunc(tail, isNotOfURL)
}

// needsCare has the bytes that may begin an escape, a dot segment or a query, or end a URL.
var needsCare = func() (set [256]bool) {
	for c := range set {
		set[c] = isNotOfURL(byte(c)) || strings.ContainsRune(".%?", rune(c))
	}
	return set
}()

func isPlainPath(text []byte) bool {
	return startsAtBoundary(text) && !slices.ContainsFunc(text, func(c byte) bool { return needsCare[c] })
}

// unescape returns the value of a JSON string, or nil. It holds until the next call.
func (s *jsonScanner) unescape(text []byte) []byte {
	if bytes.IndexByte(text, '\\') < 0 {
		return text
	}
	// PHP escapes every slash, which is too common to leave to encoding/json.
	s.scratch = s.scratch[:0]
	for i, c := range text {
		if c != '\\' {
			s.scratch = append(s.scratch, c)
		} else if text[i+1] != '/' {
			var decoded string
			_ = json.Unmarshal([]byte(`"`+string(text)+`"`), &decoded) // leaves it empty if it is not valid
			return []byte(decoded)
		}
	}
	return s.scratch
}

// isNotOfURL holds for white space, and for all that JSON would have to escape.
func isNotOfURL(c byte) bool { return c <= ' ' || c == '\\' || c == '"' }

// A jsonRewriter rewrites the links of a JSON body as it is read, in fixed memory.
// It passes on at once all that cannot be part of a link, so streams keep their pace.
type jsonRewriter struct {
	scanner *jsonScanner
	source  io.Reader
	closer  io.Closer
	space   *rewriterSpace // nil once closed
	held    []byte         // read but not yet rewritten; at the start of space.in
	ready   []byte         // rewritten but not yet returned; in space.out
	err     error          // that ended the source
}

type rewriterSpace struct {
	in  [2 * maxLink]byte
	out []byte
}

var rewriterSpaces = sync.Pool{New: func() any { return new(rewriterSpace) }}

func newJSONRewriter(scanner *jsonScanner, source io.Reader, closer io.Closer) *jsonRewriter {
	return &jsonRewriter{scanner: scanner, source: source, closer: closer, space: rewriterSpaces.Get().(*rewriterSpace)}
}

func (r *jsonRewriter) Read(p []byte) (int, error) {
	for len(r.ready) == 0 {
		if r.err != nil {
			return 0, r.err
		}
		in := r.space.in[:]
		n, err := r.source.Read(in[len(r.held):])
		out, rest := r.scanner.rewrite(r.space.out[:0], in[:len(r.held)+n], err != nil)
		r.space.out, r.ready = out, out
		r.held, r.err = in[:copy(in, rest)], err
	}
	n := copy(p, r.ready)
	r.ready = r.ready[n:]
	return n, nil
}

// Close must not run beside Read.
func (r *jsonRewriter) Close() error {
	if r.space != nil {
		rewriterSpaces.Put(r.space)
		r.space, r.ready = nil, nil
		r.err = io.ErrClosedPipe
	}
	return r.closer.Close()
}
