package throttle

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"context"
	"io"
	"net/http"
	"time"

	"github.com/throttle/throttle/internal/spool"
)

// An endless or stalled response body costs no more than these.
const (
	maxPeek     = 64 << 10
	maxPeekTime = 2 * time.Second
)

// Reply is a response, as a classifier sees it. The classifier must not keep it.
// To test a classifier, make one with [NewReply].
type Reply struct {
	Call       *Call
	StatusCode int
	Header     http.Header

	response *http.Response
	spool    *spool.Spool
	patience time.Duration // what is left of maxPeekTime
	quotas   [4]Quota      // room for the default verdict's
}

// NewReply returns resp as a classifier would see it, for testing one. Its Call
// is resp.Request, or an empty GET if that is nil. The caller closes resp.Body.
func NewReply(resp *http.Response) *Reply {
	call := &Call{Request: resp.Request}
	call.completeHandMade()
	return &Reply{Call: call, StatusCode: resp.StatusCode, Header: resp.Header, response: resp}
}

// Body returns the first n bytes of the body, at most 64 KiB, with gzip or
// deflate undone. The caller still gets the body whole, but not before these
// bytes have come or 2 seconds have passed, so ask for little on success.
func (r *Reply) Body(n int) []byte {
	n = min(max(n, 0), maxPeek)
	start, _ := r.peek(n)
	return decompress(r.Header, start, n)
}

func (r *Reply) peek(n int) (start []byte, whole bool) {
	resp := r.response
	if resp == nil || !hasBody(resp.Body) || resp.StatusCode == http.StatusSwitchingProtocols {
		return nil, true
	}
	if r.spool == nil {
		r.spool, r.patience = spool.New(resp.Body, maxPeek), maxPeekTime
		r.spool.Expect(resp.ContentLength)
		resp.Body, _ = r.spool.Reader()
		r.spool.Release()
	}
	began := time.Now()
	ctx, cancel := context.WithTimeout(r.Call.Request.Context(), r.patience)
	defer cancel()
	start, whole = r.spool.Peek(ctx, n)
	r.patience -= time.Since(began)
	return start, whole
}

// shelve frees the response's connection. It returns the response with its body
// in memory, or nil if the body is too long or too slow for that.
func (r *Reply) shelve() *http.Response {
	body, whole := r.peek(maxPeek)
	resp := r.response
	r.discard()
	if !whole {
		return nil
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp
}

// discard closes the response, unless it has been handed on.
func (r *Reply) discard() {
	if r.response != nil && r.response.Body != nil {
		r.response.Body.Close()
	}
	r.response = nil
}

// decompress returns up to n bytes of data, as far as it can be decoded.
func decompress(h http.Header, data []byte, n int) []byte {
	var r io.Reader
	var err error
	switch fold(h.Get("Content-Encoding")) {
	case "gzip", "x-gzip":
		r, err = gzip.NewReader(bytes.NewReader(data))
	case "deflate":
		r, err = zlib.NewReader(bytes.NewReader(data))
	default:
		return data[:min(n, len(data))]
	}
	if err != nil {
		return nil
	}
	plain, _ := io.ReadAll(io.LimitReader(r, int64(n))) // data may be only the start
	return plain
}
