package httpbody

import (
	"io"
	"net/http"
)

// Present reports whether body may have bytes.
func Present(body io.ReadCloser) bool { return body != nil && body != http.NoBody }

// DefaultMax is [Request.Max] where the user has set none.
const DefaultMax = 1 << 20

// Request is the body of one request, over all its attempts. Every method that
// takes a request must be given the same one. The zero Request has no body.
type Request struct {
	// Max is the most bytes that are kept.
	Max int

	unsent io.ReadCloser // the body of the next attempt, which is ours to close until it goes
	spool  *Spool        // set if the body has been looked at, or is being recorded
	start  []byte
	whole  bool // start is all of it
	looked bool // start has been read, or it is too late for that
}

// Take makes body the one to send, and ours to close.
func (b *Request) Take(body io.ReadCloser) {
	if Present(body) {
		b.unsent = body
	}
}

// Set gives the whole of a body that is in memory, and that somebody else sends.
func (b *Request) Set(data []byte) {
	b.start = data
	b.whole = true
	b.looked = true
}

// Looked reports whether what Start returns is already decided.
func (b *Request) Looked() bool { return b.looked }

// Recorded reports whether the body has been looked at, or is being kept as it is sent.
func (b *Request) Recorded() bool { return b.spool != nil }

// Start returns the first Max bytes, and whether there are no more. Once the body
// has been sent, it has them only if it was called before.
func (b *Request) Start(req *http.Request) (start []byte, whole bool) {
	if !b.looked && b.unsent != nil {
		b.record(req)
		b.start, b.whole = b.spool.Peek(req.Context(), b.Max)
	}
	b.looked = true
	return b.start, b.whole
}

// record puts the body behind a spool, so that it can be read again.
func (b *Request) record(req *http.Request) {
	if b.spool == nil {
		b.spool = NewSpool(b.unsent, b.Max)
		b.spool.Expect(req.ContentLength)
		b.unsent, _ = b.spool.Reader()
	}
}

// Outgoing returns the request for the next attempt, and hands the body over to it.
func (b *Request) Outgoing(req *http.Request, first, mayRepeat bool) *http.Request {
	if b.unsent == nil {
		return req
	}
	worthKeeping := req.GetBody == nil && req.ContentLength <= int64(b.Max)
	if first && mayRepeat && worthKeeping {
		b.record(req)
	}
	if !first || b.spool != nil {
		copied := *req
		copied.Body = b.unsent
		req = &copied
	}
	b.unsent, b.looked = nil, true
	return req
}

// Rewind gets a fresh body ready, and reports whether it could. It never reads req.Body.
func (b *Request) Rewind(req *http.Request) (ok bool) {
	switch {
	case !Present(req.Body):
		return true
	case req.GetBody != nil:
		body, err := req.GetBody()
		ok = err == nil && body != nil
		if ok {
			b.unsent = body
		}
	case b.spool != nil:
		if body, whole := b.spool.Reader(); whole {
			b.unsent, ok = body, true
		}
	}
	return ok
}

// Close closes whatever has not been handed over.
func (b *Request) Close() {
	if b.unsent != nil {
		b.unsent.Close()
	}
	if b.spool != nil {
		b.spool.Release()
	}
}
