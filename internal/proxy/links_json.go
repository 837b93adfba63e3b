package proxy

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"io"
	"slices"
	"sync"
)

// maxLink bounds the text that is held back until it is known whether it is a link.
const maxLink = 32 << 10

// appendJSON appends text to out with its links rewritten. Unless text ends the
// document, a string at its end may be cut short: that is returned as rest, to be
// passed again with what follows.
//
// A link is a string value that is one URL and nothing else. A URL in a sentence is
// somebody's text, and stays, as do the keys of objects.
func (l *links) appendJSON(out, text []byte, last bool) (_, rest []byte) {
	copied := 0
	for at := nextCandidate(text, 0); at < len(text); at = nextCandidate(text, at+1) {
		window := text[at:min(at+maxLink, len(text))]
		literal, undecided := valueAt(window)
		if undecided && !last && len(window) < maxLink {
			return append(out, text[copied:at]...), text[at:]
		}
		if tail, ok := l.cut(wordIn(literal)); ok {
			out = append(append(out, text[copied:at+1]...), l.origin...)
			out = append(append(out, l.mount...), tail...)
			copied = at + len(literal) - 1
		}
	}
	end := len(text)
	// What comes next may make a candidate of a quote, or be escaped by a backslash.
	if !last && end > 0 && (text[end-1] == '\\' || text[end-1] == '"' && !isEscaped(text, end-1)) {
		end--
	}
	return append(out, text[copied:end]...), text[end:]
}

// nextCandidate returns the index of the next string that starts with "h" or "H", or
// len(text). No state is needed to find one: in JSON no letter follows a closing
// quote, and no backslash precedes an opening one.
func nextCandidate(text []byte, from int) int {
	const quoteAndH, lowerCase = '"'<<8 | 'h', 0x20
	for i := from; i+2 <= len(text); i++ {
		if binary.BigEndian.Uint16(text[i:])|lowerCase == quoteAndH && !isEscaped(text, i) {
			return i
		}
	}
	return len(text)
}

func isEscaped(text []byte, quote int) bool { return quote > 0 && text[quote-1] == '\\' }

// valueAt returns text up to its second quote, unless that is the key of an object.
// undecided reports that more text could change the answer.
func valueAt(text []byte) (literal []byte, undecided bool) {
	end := bytes.IndexByte(text[1:], '"') + 2
	if end == 1 {
		return nil, bytes.IndexByte(text, ' ') < 0 // a stream of prose need not wait
	}
	for _, next := range text[end:] {
		if next == ':' {
			return nil, false
		} else if next > ' ' {
			return text[:end], false
		}
	}
	return text[:end], true
}

// wordIn returns the value of a JSON string, or nil if it has white space or anything
// else that no URL has. The result can therefore go back into JSON without escapes.
func wordIn(literal []byte) []byte {
	if len(literal) < len(`"http://"`) {
		return nil
	}
	word := literal[1 : len(literal)-1]
	if bytes.IndexByte(word, '\\') >= 0 {
		var value string
		if json.Unmarshal(literal, &value) != nil {
			return nil
		}
		word = []byte(value)
	}
	if slices.ContainsFunc(word, func(c byte) bool { return c <= ' ' || c == '\\' || c == '"' }) {
		return nil
	}
	return word
}

// A jsonRewriter rewrites the links of a JSON body as it is read, in fixed memory.
// It passes on at once all that cannot be part of a link, so streams keep their pace.
type jsonRewriter struct {
	links  *links
	source io.Reader
	closer io.Closer
	space  *rewriterSpace // nil once closed
	held   []byte         // read but not yet rewritten; at the start of space.in
	ready  []byte         // rewritten but not yet returned; in space.out
	err    error          // that ended the source
}

type rewriterSpace struct {
	in  [2 * maxLink]byte
	out []byte
}

var rewriterSpaces = sync.Pool{New: func() any { return new(rewriterSpace) }}

func newJSONRewriter(l *links, source io.Reader, closer io.Closer) *jsonRewriter {
	return &jsonRewriter{links: l, source: source, closer: closer, space: rewriterSpaces.Get().(*rewriterSpace)}
}

func (r *jsonRewriter) Read(p []byte) (int, error) {
	for len(r.ready) == 0 {
		if r.err != nil {
			return 0, r.err
		}
		in, n := r.space.in[:], 0
		n, r.err = r.source.Read(in[len(r.held):])
		out, rest := r.links.appendJSON(r.space.out[:0], in[:len(r.held)+n], r.err != nil)
		r.space.out, r.ready, r.held = out, out, in[:copy(in, rest)]
	}
	n := copy(p, r.ready)
	r.ready = r.ready[n:]
	return n, nil
}

// Close must not run beside Read.
func (r *jsonRewriter) Close() error {
	if r.space != nil {
		rewriterSpaces.Put(r.space)
		r.space, r.ready, r.err = nil, nil, io.ErrClosedPipe
	}
	return r.closer.Close()
}
