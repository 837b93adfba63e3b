package proxy

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
)

// maxWhole is the size up to which a body is rewritten before it is sent, so that
// it can keep a Content-Length. A larger one is rewritten as it passes.
const maxWhole = 128 << 10

// isJSONAnswer reports whether the body is JSON of the API's own, and not a download.
func isJSONAnswer(h http.Header) bool {
	kind := mainValue(h, "Content-Type")
	isJSON := kind == "application/json" || kind == "text/json" || strings.HasSuffix(kind, "+json")
	isDownload := mainValue(h, "Content-Disposition") == "attachment" || strings.HasSuffix(kind, ".raw+json") // GitHub's
	return isJSON && !isDownload
}

// rewriteBody changes the links in a JSON body. A body that may have changed goes
// to the client uncompressed.
func (s *jsonScanner) rewriteBody(resp *http.Response) error {
	if 0 < resp.ContentLength && resp.ContentLength <= maxWhole {
		done, err := s.rewriteWhole(resp)
		if done || err != nil {
			return err
		}
	}
	var text io.Reader = resp.Body
	if isGzipped(resp.Header) {
		text = &gunzipper{source: text}
	}
	replaceBody(resp, newJSONRewriter(s, text, resp.Body), -1)
	return nil
}

// rewriteWhole rewrites a small body. It reports false if that is not small once unpacked.
func (s *jsonScanner) rewriteWhole(resp *http.Response) (done bool, err error) {
	body := newWholeBody(resp.ContentLength)
	text := body.space.sent
	if _, err := io.ReadFull(resp.Body, text); err != nil {
		return false, err
	}
	_, _ = io.Copy(io.Discard, resp.Body) // a profile reads usage at the end of the body
	resp.Body.Close()
	body.Reset(text)
	resp.Body = body

	if isGzipped(resp.Header) {
		text, err = io.ReadAll(io.LimitReader(&gunzipper{source: bytes.NewReader(text)}, maxWhole+1))
		if err != nil {
			return true, nil // the client will find the same fault
		}
	}
	if len(text) > maxWhole {
		return false, nil
	}
	rewritten, _ := s.rewrite(body.space.rewritten[:0], text, true)
	body.space.rewritten = rewritten
	if !bytes.Equal(rewritten, text) {
		body.Reset(rewritten)
		replaceBody(resp, body, len(rewritten))
	}
	return true, nil
}

// A wholeBody is a small body, in memory that is used again once it is closed.
type wholeBody struct {
	bytes.Reader
	space *wholeSpace // nil once closed
}

type wholeSpace struct{ sent, rewritten []byte }

var wholeSpaces = sync.Pool{New: func() any { return new(wholeSpace) }}

func newWholeBody(length int64) *wholeBody {
	space := wholeSpaces.Get().(*wholeSpace)
	space.sent = slices.Grow(space.sent[:0], int(length))[:length]
	return &wholeBody{space: space}
}

// Close must not run beside Read.
func (b *wholeBody) Close() error {
	if b.space != nil {
		b.Reset(nil)
		wholeSpaces.Put(b.space)
		b.space = nil
	}
	return nil
}
