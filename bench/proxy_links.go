package main

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/throttle/throttle/bench/internal/suite"
)

// proxyLinks measures what it costs to lead the links in JSON back through the proxy.
// One peer leaves them alone, and the other does what a hand-written proxy would.
func proxyLinks(t *testing.T, o suite.Options) suite.Table {
	table := suite.NewTable("JSON with links", "Ours, calls/s", "No rewriting", "Ratio", "ReadAll and ReplaceAll", "Ratio")
	for _, kilobytes := range []int{10, 100, 1000} {
		for _, form := range []string{"plain", "escaped slashes", "gzip"} {
			name := fmt.Sprint("links, ", kilobytes, " kB, ", form)
			if !o.Rows.Selects(name) {
				continue
			}
			l := listenOnLoopback(t)
			upstream := &url.URL{Scheme: "http", Host: l.Addr().String()}
			go serveFixed(l, issuesResponse(upstream, kilobytes, form))
			addrs := []string{startOurProxy(t, upstream), startBareProxy(t, upstream, new(bufferPool), nil),
				startBareProxy(t, upstream, new(bufferPool), replaceAll(l.Addr(), form))}
			compareProxies(t, o, &table, name, addrs, proxyRequests[0].text)
		}
	}
	return table
}

// issuesResponse is a list like GitHub's, of which about a third is the API's own URLs.
func issuesResponse(api *url.URL, kilobytes int, form string) []byte {
	var text strings.Builder
	for n := 0; text.Len() < kilobytes*1000; n++ {
		fmt.Fprintf(&text, `,{"id":%[2]d,"url":"%[1]s/repos/o/r/issues/%[2]d","labels_url":"%[1]s/repos/o/r/issues/%[2]d/labels{/name}",`+
			`"html_url":"https://example.com/o/r/issues/%[2]d","state":"open","user":{"login":"u%[2]d","url":"%[1]s/users/u%[2]d"},"body":"%[3]s"}`,
			api, n*7919, strings.Repeat("How to see it: run it twice. ", 6))
	}
	body, encoding := []byte(spelled("["+text.String()[1:]+"]", form)), ""
	if form == "gzip" {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, _ = w.Write(body) // a bytes.Buffer takes all
		w.Close()
		body, encoding = packed.Bytes(), "Content-Encoding: gzip\r\n"
	}
	return fmt.Appendf(nil, "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n%sContent-Length: %d\r\n\r\n%s", encoding, len(body), body)
}

func spelled(text, form string) string {
	if form == "escaped slashes" {
		return strings.ReplaceAll(text, "/", `\/`)
	}
	return text
}

// replaceAll holds the whole body in memory, and is told how the API spells its address.
func replaceAll(api net.Addr, form string) func(*http.Response) error {
	from := []byte(spelled("http://"+api.String(), form))
	return func(resp *http.Response) (err error) {
		defer resp.Body.Close()
		var text io.Reader = resp.Body
		if form == "gzip" {
			if text, err = gzip.NewReader(text); err != nil {
				return err
			}
		}
		body, err := io.ReadAll(text)
		body = bytes.ReplaceAll(body, from, []byte("http://proxy"))
		resp.Body, resp.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		resp.Header.Set("Content-Length", strconv.Itoa(len(body)))
		resp.Header.Del("Content-Encoding")
		return err
	}
}
