package retryafter

import (
	"net/http"
	"time"
)

// mostRemembered bounds the memory that one odd response leaves a Reader with after the next.
const mostRemembered = 64

// A Reader reads the quotas in one endpoint's responses, and is quicker at it than
// [AppendQuotas]. If a response has the same Date as the last, as many headers, and all
// the same quota headers, it looks at no others. If only the remaining count of a lone
// quota has changed, it parses only that.
//
// So it can miss a further quota whose headers take the place of as many ordinary ones.
// The zero Reader is ready for use. It is not safe for concurrent use.
type Reader struct {
	headers []header
	count   int   // of all the headers
	server  clock // by the Date header

	// If the headers gave one quota, it is lone, and counter is the header with its remaining count.
	lone    Quota
	counter *header
}

// Reset makes r ready for another endpoint's responses.
func (r *Reader) Reset() { r.headers = r.headers[:0] }

// AppendQuotas is like the function [AppendQuotas].
func (r *Reader) AppendQuotas(dst []Quota, h http.Header, now time.Time) []Quota {
	alike := r.recall(h)
	if !alike {
		r.search(h)
	}
	if len(r.headers) == 0 || fromCache(h) {
		return dst
	}
	if r.counter != nil {
		return append(dst, r.lone)
	}
	if !r.server.isDate {
		r.server = clock{date: r.server.date, now: now}
	}
	all := appendReported(dst, r.headers, &r.server)
	wentByNow := r.server.isRead && !r.server.isDate
	if len(all) == len(dst)+1 && !wentByNow {
		r.lone, r.counter = all[len(dst)], onlyCounter(r.headers)
	}
	return all
}

// recall reads the headers that r remembers, and reports whether h is like the last response.
func (r *Reader) recall(h http.Header) bool {
	worthTrying := len(r.headers) > 0 && len(h) == r.count && r.server.date != ""
	if !worthTrying || firstLine(h["Date"]) != r.server.date {
		return false
	}
	for i := range r.headers {
		known := &r.headers[i]
		lines, present := h[known.key]
		if !present {
			return false
		}
		if value := joinLines(lines); value != known.value {
			r.change(known, value)
		}
	}
	return true
}

// change takes in a header's new value.
func (r *Reader) change(known *header, value string) {
	known.value = value
	if known == r.counter {
		r.lone.Remaining = integer(value)
	}
	if known != r.counter || r.lone.Remaining == absent {
		r.counter = nil
	}
}

// onlyCounter returns the one header that says what remains, if that is a plain number.
func onlyCounter(headers []header) (counter *header) {
	for i := range headers {
		h := &headers[i]
		if h.role != remaining && h.role != bare {
			continue
		}
		if counter != nil || h.role == bare || integer(h.value) == absent {
			return nil
		}
		counter = h
	}
	return counter
}

// search looks at every header.
func (r *Reader) search(h http.Header) {
	if cap(r.headers) > mostRemembered {
		r.headers = nil
	}
	var date string
	r.headers, date = findHeaders(r.headers[:0], h)
	r.count, r.counter = len(h), nil
	if date != r.server.date {
		r.server = clock{date: date}
	}
}
