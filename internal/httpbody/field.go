package httpbody

import (
	"bytes"
	"strings"
)

// This file finds one value in a request body: JSON, a URL-encoded form or
// a multipart form.

// FieldInStart returns the value at a dotted path such as "recipient.id" or
// "messages.0.role", or "" if there is none. A JSON string gives its text, null
// gives "", and any other JSON value is returned as written. In a form, "a.b"
// also finds the field "a[b]", and b in a field "a" that holds JSON.
//
// The body may be cut short, which whole says that it is not. A value that the cut
// went through is not returned.
func FieldInStart(contentType string, start []byte, whole bool, path string) string {
	if path == "" {
		return ""
	}
	start = trimStart(start)
	// JSON is often sent under no type or a wrong one; curl calls it a form.
	if opensJSON(start) {
		return inJSON(start, path)
	}
	mediaType, _, _ := strings.Cut(contentType, ";")
	mediaType = strings.ToLower(strings.TrimSpace(mediaType))
	switch {
	case strings.HasPrefix(mediaType, "multipart/"):
		return inMultipart(contentType, start, path)
	case mediaType == "application/x-www-form-urlencoded" || mediaType == "":
		return inForm(start, whole, path)
	}
	return ""
}

// BorrowField is [FieldInStart] for a whole body, but its result may share the body's
// memory, and so must not be kept.
func BorrowField(contentType string, body []byte, path string) string {
	if document := trimStart(body); path != "" && opensJSON(document) {
		return borrowJSON(document, path)
	}
	return FieldInStart(contentType, body, true, path)
}

// trimStart drops a byte order mark and white space.
func trimStart(body []byte) []byte {
	return bytes.TrimLeft(bytes.TrimPrefix(body, []byte("\ufeff")), " \t\r\n")
}
