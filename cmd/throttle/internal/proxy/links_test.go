package proxy

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"
)

const named = "version: 1\nupstreams:\n- name: api\n  url: http://api.example.com/v1\n  rules: []\n"

var testLinks = &links{scheme: "https", hostname: "api.example.com", base: "/v1", origin: "http://proxy", mount: "/api"}

func TestWhichLinksLeadBack(t *testing.T) {
	request := must(url.Parse("https://api.example.com/v1/a/b?q=1"))
	for link, want := range map[string]string{ // "" if it stays
		"https://api.example.com/v1":               "http://proxy/api",
		"https://api.example.com/v1/x%2Fy?a=b#c":   "http://proxy/api/x%2Fy?a=b#c",
		"HTTPS://API.Example.com:443/v1?page=2":    "http://proxy/api?page=2",
		"http://api.example.com/v1/x":              "http://proxy/api/x",
		"https://api.example.com/v1{/id}{?page}":   "http://proxy/api{/id}{?page}",
		"https://api.example.com/v1/a...b?to=/../": "http://proxy/api/a...b?to=/../",
		"//api.example.com/v1/x":                   "http://proxy/api/x",
		"/v1/x{?page,size}":                        "http://proxy/api/x{?page,size}",
		"/v1//other.example":                       "http://proxy/api//other.example",
		"c":                                        "http://proxy/api/a/c",
		"../c?x=%zz":                               "http://proxy/api/c?x=%zz",
		"?page=2":                                  "http://proxy/api/a/b?page=2",
		"#top":                                     "http://proxy/api/a/b?q=1#top",
		"/v2/x":                                    "https://api.example.com/v2/x",
		"../../../other":                           "https://api.example.com/other",
		"//other.example/v1":                       "https://other.example/v1",

		"https://api.example.com/v10":                    "",
		"https://api.example.com/V1":                     "",
		"https://api.example.com/v1{suffix}":             "",
		"https://api.example.com/v1/../../other":         "",
		"https://api.example.com/v1/%2E./other":          "",
		"https://api.example.com:8443/v1":                "",
		"https://api.example.com:4430/v1":                "",
		"https://api.example.com.other.example/v1":       "",
		"https://api.example.com@other.example/v1":       "",
		"https://api.example.com:443@other.example/":     "",
		"https://my-api.example.com/v1":                  "",
		"https://o.example/https://api.example.com/v1":   "",
		"https://api.example.com/v1/f?X-Amz-Signature=1": "",
		"https://api.example.com/v1/f?se=2027&sig=1":     "",
		"mailto:a@api.example.com":                       "",
	} {
		if got := testLinks.rewrite(link, request); got != cmp.Or(want, link) {
			t.Errorf("%s became %s, want %s", link, got, cmp.Or(want, link))
		}
	}

	plain := &links{scheme: "http", hostname: "[::1]", port: "81", origin: "http://proxy"}
	for link, want := range map[string]string{
		"http://[::1]:81": "http://proxy", "/x": "", "x?y": "",
		"https://[::1]:81/": "", "http://[::1]:810/": "", "http://[::1]/": "", "http://[::1]:81@other.example/": "",
	} {
		if got := plain.rewrite(link, request); got != cmp.Or(want, link) {
			t.Errorf("%s became %s, want %s", link, got, cmp.Or(want, link))
		}
	}
}

func TestLinksInHeaders(t *testing.T) {
	const link = `<http://api.example.com/v1/x?a=1,2>; rel="next"; title="a \" <http://api.example.com/v1>", </v1/y>; rel=last`
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, named, func(w http.ResponseWriter, _ *http.Request) {
			w.Header()["Link"] = []string{link, "<https://other.example/>"}
			w.Header().Set("Location", "http://api.example.com/v1/z")
		})
		a := r.get("/api/x")
		want := `<http://proxy/api/x?a=1,2>; rel="next"; title="a \" <http://api.example.com/v1>", <http://proxy/api/y>; rel=last`
		if got := a.Header["Link"]; got[0] != want || got[1] != "<https://other.example/>" {
			t.Errorf("Link: %q", got)
		}
		for header, want := range map[string]string{
			"X-Forwarded-Proto: https":             "https://proxy/api/z",
			"X-Forwarded-Host: front:81, internal": "http://front:81/api/z",
			`X-Forwarded-Host: a"b`:                "http://pipe/api/z", // the address of the connection
		} {
			if got := r.get("/api/x", header).Header.Get("Location"); got != want {
				t.Errorf("with %s, Location: %s", header, got)
			}
		}
	})
}

func TestRedirectsAreChargedToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		next := map[string]string{"/v1/a": "http://api.example.com/v1/b", "/v1/b": "/v1/c", "/v1/c": "d"}
		r := newRig(t, strings.Replace(named, "[]", "[limit: 1/m]", 1), func(w http.ResponseWriter, req *http.Request) {
			if to := next[req.URL.Path]; to != "" {
				w.Header().Set("Location", to)
				w.WriteHeader(http.StatusFound)
			}
		})
		start := time.Now()
		if a := r.get("/api/a"); a.Request.URL.String() != "http://proxy/api/d" || time.Since(start) < 3*time.Minute {
			t.Errorf("ended at %s after %v", a.Request.URL, time.Since(start))
		}
	})
}

// jsonCases has documents and what they become, or "" if they stay.
var jsonCases = map[string]string{
	`{"url": "https://api.example.com/v1/x", "n": 1.0}`:       `{"url": "http://proxy/api/x", "n": 1.0}`,
	`["https:\/\/api.example.com\/v1\/x?a\u0026b","\/"]`:      `["http://proxy/api/x?a&b","\/"]`,
	`["a\\","HTTPS:\u002F\u002fapi.example.com/v1{/é}"]`:      `["a\\","http://proxy/api{/é}"]`,
	`["https://api.example.com/v1"]` + "\n":                   `["http://proxy/api"]` + "\n",
	`{"https://api.example.com/v1/key" : "host"}`:             "",
	`{"body": "https://api.example.com/v1/x is down"}`:        "",
	`{"body": "see https://api.example.com/v1/x"}`:            "",
	`{"body": "https://api.example.com/v1/x\nis down"}`:       "",
	`{"body": "{\"url\":\"https://api.example.com/v1/x\"}"}`:  "",
	`{"body": "\"https://api.example.com/v1/x"}`:              "",
	`["https://api.example.com/v1/\"", "/v1/x", "http", "h"]`: "",
	`["https://api.example.com/v1/cut short`:                  "",
}

func scanAll() *jsonScanner {
	return newJSONScanner(*testLinks, linkFields{named: newFieldSet([]string{"*"})})
}

func rewriteStream(source io.Reader) string {
	r := newJSONRewriter(scanAll(), source, http.NoBody)
	defer r.Close()
	return string(must(io.ReadAll(r)))
}

func TestLinksInJSON(t *testing.T) {
	check := func(text, want string) {
		for _, source := range []io.Reader{iotest.DataErrReader(strings.NewReader(text)), iotest.OneByteReader(strings.NewReader(text))} {
			if got := rewriteStream(source); got != want {
				t.Errorf("%.200s became %.200s", text, got)
			}
		}
	}
	for text, want := range jsonCases {
		check(text, cmp.Or(want, text))
	}
	long := strings.Repeat("x", maxLink-100)
	check(`["https://api.example.com/v1/`+long+`"]`, `["http://proxy/api/`+long+`"]`)
	check(`["https://api.example.com/v1/`+long+long+long+`"]`, `["https://api.example.com/v1/`+long+long+long+`"]`)
}

// FuzzJSON compares the rewriter with encoding/json and a regular expression.
func FuzzJSON(f *testing.F) {
	for text := range jsonCases {
		f.Add(text, uint(len(text)/2))
	}
	address := regexp.MustCompile(`^(?i:https://api\.example\.com(?::443)?|http://api\.example\.com(?::80)?)/v1((?:\{?[/?#][^\x00- "\\]*)?)$`)
	f.Fuzz(func(t *testing.T, text string, split uint) {
		whole, _ := scanAll().rewrite(nil, []byte(text), true)
		split %= uint(len(text) + 1)
		for _, source := range []io.Reader{
			io.MultiReader(strings.NewReader(text[:split]), strings.NewReader(text[split:])), iotest.OneByteReader(strings.NewReader(text)),
		} {
			if got := rewriteStream(source); got != string(whole) {
				t.Fatalf("in pieces %q, but whole %q", got, whole)
			}
		}
		containers := strings.Count(text, "{") + strings.Count(text, "[")
		if !json.Valid([]byte(text)) || len(text) > maxLink || containers > maxDepth || strings.TrimSpace(text)[0] == '"' {
			return
		}
		before, after := json.NewDecoder(strings.NewReader(text)), json.NewDecoder(bytes.NewReader(whole))
		before.UseNumber()
		after.UseNumber()
		for want, err := before.Token(); err == nil; want, err = before.Token() {
			isKey := strings.HasPrefix(strings.TrimSpace(text[before.InputOffset():]), ":")
			got, err := after.Token()
			if value, ok := want.(string); ok && !isKey {
				m := address.FindStringSubmatch(value)
				// A link that starts with an escaped letter is left alone.
				if m != nil && !hasDotDot([]byte(m[1])) && !isPresigned([]byte(m[1])) && (got != want || !strings.Contains(text, `"\u`)) {
					want = "http://proxy/api" + m[1]
				}
			}
			if got != want || err != nil {
				t.Fatalf("%q has %q (%v), want %q", whole, got, err, want)
			}
		}
	})
}

// FuzzHeaderLink checks that a link to the proxy stands for the same place as before.
func FuzzHeaderLink(f *testing.F) {
	for _, link := range []string{"https://api.example.com:443/v1/x?y", "//api.example.com/v1", "/v1/%2e%2e/x", "../x#y", "?z"} {
		f.Add(link)
	}
	atUpstream, atProxy := must(url.Parse("https://api.example.com/v1/a/b")), must(url.Parse("http://proxy/api/a/b"))
	f.Fuzz(func(t *testing.T, link string) {
		rewritten := testLinks.rewrite(link, atUpstream)
		want, err := atUpstream.Parse(link)
		if err != nil || rewritten == link || strings.Contains(link, "{") || !strings.HasPrefix(rewritten, "http://proxy") {
			return
		}
		got, err := atProxy.Parse(rewritten)
		if err != nil || got.Host != "proxy" || !strings.EqualFold(want.Hostname(), "api.example.com") ||
			strings.TrimPrefix(got.Path, "/api") != strings.TrimPrefix(want.Path, "/v1") || got.RawQuery != want.RawQuery {
			t.Fatalf("%q means %s, but became %q (%v)", link, want, rewritten, err)
		}
	})
}

func gzipped(text string) string {
	var packed strings.Builder
	w := gzip.NewWriter(&packed)
	must(io.WriteString(w, text))
	w.Close()
	return packed.String()
}

// replying answers with the given status, body and headers, and a Content-Length.
func replying(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		for _, header := range headers {
			name, value, _ := strings.Cut(header, ": ")
			w.Header().Set(name, value)
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// rewriteResponse returns what the proxy makes of a reply.
func rewriteResponse(t *testing.T, config string, reply http.HandlerFunc) (*http.Response, string) {
	var resp *http.Response
	var text string
	synctest.Test(t, func(t *testing.T) {
		back := newPipes()
		upstream := &http.Server{Handler: reply}
		go func() { _ = upstream.Serve(back) }()
		defer upstream.Close()
		w := httptest.NewRecorder()
		must(New(must(file(config)()), Options{Base: back.transport(t), BodyMemory: testMemory})).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/api/x", nil))
		resp, text = w.Result(), w.Body.String()
	})
	return resp, text
}

func TestRewrittenBodiesHaveTrueHeaders(t *testing.T) {
	list := func(link string, n int) string { return "[" + strings.Repeat(`"`+link+`",`, n) + "0]" }
	for _, n := range []int{1, 100_000} {
		for encoding, encode := range map[string]func(string) string{"identity": func(s string) string { return s }, "GZIP": gzipped} {
			resp, got := rewriteResponse(t, named+"  link_fields: '#'", replying(200, encode(list("http://api.example.com/v1/x", n)),
				"Content-Type: Application/HAL+json; charset=utf-8", "Content-Encoding: "+encoding, `ETag: "7"`, "Content-MD5: x", "Accept-Ranges: bytes"))
			want := list("http://example.com/api/x", n)
			if got != want || (resp.ContentLength != int64(len(want)) && (n == 1 || resp.ContentLength != -1)) {
				t.Errorf("%d in %s: length %d for %d bytes: %.100s", n, encoding, resp.ContentLength, len(got), got)
			}
			if h := resp.Header; h.Get("ETag") != `"7-via-throttle"` || h.Get("Content-Encoding")+h.Get("Content-MD5")+h.Get("Accept-Ranges") != "" {
				t.Errorf("%d in %s: %v", n, encoding, h)
			}
		}
	}
}

func TestOtherBodiesPassUntouched(t *testing.T) {
	const body, asJSON = `{"next":"http://api.example.com/v1/x"}`, "Content-Type: application/json"
	for name, c := range map[string]struct {
		setting string
		status  int
		body    string
		headers []string
	}{
		"events":           {"", 200, "data: " + body + "\n\n", []string{"Content-Type: text/event-stream"}},
		"JSON lines":       {"", 200, body + "\n", []string{"Content-Type: application/x-ndjson"}},
		"text":             {"", 200, gzipped(body), []string{"Content-Type: text/plain", "Content-Encoding: gzip"}},
		"a download":       {"", 200, body, []string{asJSON, "Content-Disposition: attachment; filename=a.json"}},
		"a raw file":       {"", 200, body, []string{"Content-Type: application/vnd.github.raw+json"}},
		"a range":          {"", 206, body, []string{asJSON}},
		"brotli":           {"", 200, body, []string{asJSON, "Content-Encoding: br"}},
		"broken gzip":      {"", 200, gzipped(body)[:20], []string{asJSON, "Content-Encoding: gzip"}},
		"with no link":     {"", 200, gzipped(`{"a":1}`), []string{asJSON, "Content-Encoding: gzip", "Content-MD5: x"}},
		"no-transform":     {"  link_fields: next", 200, body, []string{asJSON, "Cache-Control: private, No-Transform"}},
		"a strong tag":     {"  rewrite_links: all", 200, body, []string{asJSON, `ETag: "7"`}},
		"a checksum":       {"", 200, body, []string{asJSON, "Content-MD5: x"}},
		"resumable":        {"", 200, body, []string{asJSON, "Accept-Ranges: bytes", "Last-Modified: Sat, 01 Jan 2000 00:00:00 GMT"}},
		"a profile's file": {"  profile: openai", 200, gzipped(body), []string{asJSON, "Content-Encoding: gzip", `ETag: "7"`}},
		"set to headers":   {"  rewrite_links: headers", 200, body, []string{asJSON}},
		"set to none":      {"  rewrite_links: none", 201, body, []string{asJSON, "Location: http://api.example.com/v1/x"}},
	} {
		resp, got := rewriteResponse(t, named+c.setting, replying(c.status, c.body, c.headers...))
		if got != c.body || resp.ContentLength != int64(len(got)) {
			t.Errorf("%s: %q with length %d", name, got, resp.ContentLength)
		}
		for _, header := range c.headers {
			if key, value, _ := strings.Cut(header, ": "); resp.Header.Get(key) != value {
				t.Errorf("%s: %s became %q", name, header, resp.Header.Get(key))
			}
		}
	}
}

func TestAStreamOfJSONKeepsItsPace(t *testing.T) {
	for _, encoding := range []string{"identity", "gzip"} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, named, func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", "application/json")
				w.Header().Set("Content-Encoding", encoding)
				out, flush := io.Writer(w), func() error { return nil }
				if encoding == "gzip" {
					packed := gzip.NewWriter(w)
					out, flush = packed, packed.Flush
				}
				for i := range 3 {
					fmt.Fprintf(out, `{"next":"http://api.example.com/v1/%d"}`+"\n", i)
					_, _ = flush(), http.NewResponseController(w).Flush()
					time.Sleep(time.Second)
				}
				panic(http.ErrAbortHandler)
			})
			start, resp := time.Now(), must(r.client.Do(request("/api/watch", nil)))
			defer resp.Body.Close()
			lines := bufio.NewReader(resp.Body)
			for i := range 3 {
				got, _ := lines.ReadString('\n')
				if got != fmt.Sprintf(`{"next":"http://proxy/api/%d"}`+"\n", i) || time.Since(start) != time.Duration(i)*time.Second {
					t.Errorf("%s: %q after %v", encoding, got, time.Since(start))
				}
			}
			if _, err := io.ReadAll(lines); err == nil {
				t.Errorf("%s: a body that was cut short seems whole", encoding)
			}
		})
	}
}

func TestOnlyGzipIsAskedFor(t *testing.T) {
	for accepted, want := range map[string]string{"br, GZip;q=0.5, zstd": "gzip", "br, gzip; q=0": "identity", "br": "identity", "*": "identity"} {
		h := http.Header{"Accept-Encoding": {accepted}}
		if acceptOnlyGzip(h); h.Get("Accept-Encoding") != want {
			t.Errorf("%s became %v", accepted, h)
		}
	}
}

func TestOnlyLinksThatAreFollowedLeadBack(t *testing.T) {
	deep := strings.Repeat(`{"a":`, maxDepth) + `{"next":STAYS}` + strings.Repeat("}", maxDepth)
	for setting, bodies := range map[string][]string{
		"": {
			`{"ticket":{"url":STAYS,"next":STAYS,"links":{"next":STAYS}},"url":STAYS,"@odata.deltaLink":STAYS}`,
			`[{"next":STAYS},STAYS]`,
			`{"items":[[],{},{"next":STAYS}],"next":MOVES,"previous":MOVES,"next_step":STAYS}`,
			`{"text":"\\\"{[","links":{"self":STAYS,"next":MOVES},"next_page":MOVES}`,
			`{"_links":{"next":{"href":MOVES}},"meta":{"next_page_url":MOVES},"@odata.nextLink":MOVES}`,
			`{"links":{"first":[{"a":[]},STAYS],"last":MOVES}}`,
			`{"data":[{"likes":{"paging":{"next":MOVES}}}],"paging":{"next":MOVES}}`,
			`{"deep":` + deep + `,"` + strings.Repeat("k", maxKey) + `next":STAYS,"next":MOVES}`,
		},
		"link_fields: ['items.*.self', 'body: owner']\n  data_fields: next": {`{"items":[{"self":MOVES,"url":STAYS}],"owner":MOVES,"next":STAYS}`},
		"link_fields: 'list.#'": {`{"list":[MOVES,{"a":STAYS},MOVES,[STAYS],MOVES]}`},
		"profile: github":       {`[{"url":MOVES,"user":{"repos_url":MOVES},"config":{"url":STAYS},"target_url":STAYS,"body":STAYS}]`},
		"rewrite_links: all":    {`{"ticket":{"related":MOVES,"file":"http://api.example.com/v1/f?Expires=1\u0026Signature=a"}}`},
	} {
		const direct, proxied = `"http://api.example.com/v1/x"`, `"http://example.com/api/x"`
		for _, body := range bodies {
			sent := strings.NewReplacer("STAYS", direct, "MOVES", direct).Replace(body)
			want := strings.NewReplacer("STAYS", direct, "MOVES", proxied).Replace(body)
			if _, got := rewriteResponse(t, named+"  "+setting, replying(200, sent, "Content-Type: application/json", `ETag: W/"1"`)); got != want {
				t.Errorf("with %q, %s became %s", setting, body, got)
			}
		}
	}
}

const linkedDocument = `{"related":"http://api.example.com/v1/x","next":"http://api.example.com/v1/y","status":"open"}`

func TestARecordThatIsReadAndWrittenBackKeepsItsLinks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stored := `{"ticket":` + linkedDocument + `}`
		want := strings.Replace(stored, "open", "solved", 1)
		r := newRig(t, named, func(w http.ResponseWriter, req *http.Request) {
			if req.Method != http.MethodGet {
				stored = string(must(io.ReadAll(req.Body)))
			}
			replying(200, stored, "Content-Type: application/json")(w, req)
		})
		changed := strings.Replace(r.get("/api/t").text, "open", "solved", 1)
		if got := do(r.client, request("/api/t", strings.NewReader(changed))).text; got != want {
			t.Errorf("the provider now has %s", got)
		}
	})
}

func serveLinkedDocument(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("ETag", `"7"`)
	http.ServeContent(w, r, "a.json", time.Time{}, strings.NewReader(linkedDocument))
}

func TestAResumedDownloadIsTheFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, named, serveLinkedDocument)
		first := r.get("/api/a.json")
		rest := r.get("/api/a.json", "Range: bytes=80-", "If-Range: "+first.Header.Get("ETag"))
		if got := first.text[:80] + rest.text; got != linkedDocument {
			t.Errorf("the download is %s", got)
		}
	})
}

func TestTheTagOfAChangedBodyStillWorks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, named+"  link_fields: related", serveLinkedDocument)
		first := r.get("/api/a.json")
		tag := first.Header.Get("ETag")
		if a := r.get("/api/a.json", "If-None-Match: "+tag); a.StatusCode != http.StatusNotModified || a.Header.Get("ETag") != tag {
			t.Errorf("If-None-Match: %d, %v", a.StatusCode, a.Header)
		}
		r.expect(r.get("/api/a.json", "If-Match: "+tag), 200, "")
		if a := r.get("/api/a.json", "Range: bytes=80-", "If-Range: "+tag); a.text != first.text || a.text == linkedDocument {
			t.Errorf("If-Range: %d, %s", a.StatusCode, a.text)
		}
	})
}
