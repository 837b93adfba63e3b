package httpcall

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/throttle/throttle/internal/match"
)

// This file makes the HTTP request by which rules see a call that is not HTTP.

// maxPaths bounds the paths that one FakeRequest remembers.
const maxPaths = 64

// FakeRequest is room for one request at a time, so that making it allocates nothing.
type FakeRequest struct {
	request http.Request
	url     url.URL
	paths   map[string]string // of recent names that lack a slash, since adding one allocates
}

var blankPost = http.Request{Method: http.MethodPost}

// ParseHost is [match.ParseOpHost], which it can skip for the host that r last had.
func (r *FakeRequest) ParseHost(text string) (string, error) {
	if text != "" && text == r.url.Host {
		return text, nil
	}
	return match.ParseOpHost(text)
}

// Fill returns a POST to host, with name as its path. It is valid until Clear.
func (r *FakeRequest) Fill(ctx context.Context, host, name string, header http.Header, length int) *http.Request {
	r.url.Scheme = "https"
	r.url.Host, r.url.Path = host, r.path(name)
	r.request = *blankPost.WithContext(ctx)
	r.request.URL, r.request.Host = &r.url, host
	r.request.Header, r.request.ContentLength = header, int64(length)
	return &r.request
}

// Clear lets go of the caller's context and header. r may be nil.
func (r *FakeRequest) Clear() {
	if r != nil && r.request.URL != nil {
		r.request = http.Request{}
	}
}

func (r *FakeRequest) path(name string) string {
	name = strings.TrimSpace(name)
	switch {
	case name == "":
		return "/"
	case name[0] == '/':
		return name
	}
	path, ok := r.paths[name]
	if !ok {
		if r.paths == nil || len(r.paths) == maxPaths {
			r.paths = map[string]string{}
		}
		path = "/" + name
		r.paths[path[1:]] = path
	}
	return path
}
