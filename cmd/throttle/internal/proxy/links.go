package proxy

import (
	"bytes"
	"cmp"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"unicode"

	"github.com/throttle/throttle/configfile"
)

// links leads the links in one response back through the proxy.
//
// Only links to the host that answered are changed. Clients drop their credentials
// when a redirect leads to another host, and could not tell if both were the proxy.
type links struct {
	// The upstream's address. The port is empty if it is the scheme's default.
	scheme, hostname, port, base string
	// The same place, as the client reaches it.
	origin, mount string
}

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// rewriteLinks changes those of a response's links that the upstream's settings ask for.
func (c *call) rewriteLinks(resp *http.Response) error {
	if c.Links == configfile.NoLinks {
		return nil
	}
	links := c.links()
	links.rewriteHeaders(resp.Header, c.url)
	confirmTag(c.in, resp)
	if !c.changesBodies() || !isJSONAnswer(resp.Header) || !mayTransform(c.in, resp) {
		return nil
	}
	fields, some := c.linkFields.in(resp)
	if !some {
		return nil
	}
	return newJSONScanner(links, fields).rewriteBody(resp)
}

func (c *call) links() links {
	l := links{scheme: c.URL.Scheme, hostname: c.hostname, port: c.URL.Port(), base: c.URL.EscapedPath(),
		origin: originOf(c.in), mount: c.mount}
	if l.port == defaultPorts[l.scheme] {
		l.port = ""
	}
	if strings.Contains(l.hostname, ":") {
		l.hostname = "[" + l.hostname + "]"
	}
	return l
}

// address returns the upstream's address in its usual spelling.
func (l *links) address() []byte {
	host := l.hostname
	if l.port != "" {
		host += ":" + l.port
	}
	return []byte(l.scheme + "://" + host + l.base)
}

// originOf returns the scheme and host by which the client knows the proxy, which
// may be those of a load balancer.
func originOf(r *http.Request) string {
	forwarded := func(name string) string {
		first, _, _ := strings.Cut(r.Header.Get(name), ",")
		return strings.TrimSpace(first)
	}
	host := cmp.Or(forwarded("X-Forwarded-Host"), r.Host)
	if host == "" || strings.ContainsFunc(host, isNotOfHost) { // it goes into JSON and headers as it is
		host = "localhost"
		if addr, ok := r.Context().Value(http.LocalAddrContextKey).(net.Addr); ok {
			host = addr.String()
		}
	}
	if strings.EqualFold(forwarded("X-Forwarded-Proto"), "https") {
		return "https://" + host
	}
	return "http://" + host
}

func isNotOfHost(r rune) bool {
	isAlphanumeric := r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r))
	return !isAlphanumeric && !strings.ContainsRune(".-_:[]", r)
}

// cut returns what follows the upstream's address in link, if link is under that
// address. It works on the text, so that URI templates and escapes stay as they are.
func (l *links) cut(link []byte) (rest []byte, ok bool) {
	skip := func(prefix string) bool {
		found := len(link) >= len(prefix) && bytes.EqualFold(link[:len(prefix)], []byte(prefix))
		if found {
			link = link[len(prefix):]
		}
		return found
	}
	// An API behind a load balancer often writes http for https. The reverse is a
	// request to change over to TLS, which would loop if it led back to us.
	scheme := "http"
	if l.scheme == "https" && skip("https://") {
		scheme = "https"
	} else if !skip("http://") {
		return nil, false
	}
	if !skip(l.hostname) {
		return nil, false
	}
	if skip(":") {
		if !skip(cmp.Or(l.port, defaultPorts[scheme])) {
			return nil, false
		}
	} else if l.port != "" {
		return nil, false
	}
	rest, ok = bytes.CutPrefix(link, []byte(l.base))
	if !ok || !startsAtBoundary(rest) {
		return nil, false
	}
	return rest, !hasDotDot(rest) && !isPresigned(rest)
}

// signatureParameter matches those of AWS, Google, Azure and their imitators.
var signatureParameter = regexp.MustCompile(`(?i)[?&]([\w-]*signature|sig|hmac)=`)

// isPresigned reports whether a link carries its own authority. Such a link is made to
// be handed to others, who cannot reach the proxy.
func isPresigned(rest []byte) bool {
	query := bytes.IndexByte(rest, '?')
	return query >= 0 && signatureParameter.Match(rest[query:])
}

// startsAtBoundary tells "/x", "?x" and the template "{/x}" from the rest of a
// longer host, port or segment.
func startsAtBoundary(rest []byte) bool {
	if len(rest) > 1 && rest[0] == '{' {
		rest = rest[1:]
	}
	if len(rest) == 0 {
		return true
	}
	return rest[0] == '/' || rest[0] == '?' || rest[0] == '#'
}

var dotDot = regexp.MustCompile(`(?i)^[^?#]*[/\\](\.|%2e){2}([/\\?#]|$)`)

// hasDotDot reports whether a client would remove a segment from the path. That
// could be the one which names the upstream.
func hasDotDot(rest []byte) bool {
	plain := bytes.Contains(rest, []byte(".."))
	escaped := bytes.IndexByte(rest, '%') >= 0 && (bytes.Contains(rest, []byte("%2e")) || bytes.Contains(rest, []byte("%2E")))
	return (plain || escaped) && dotDot.Match(rest)
}

// locationHeaders each hold one link. Azure has the last two for long operations.
var locationHeaders = []string{"Location", "Content-Location", "Operation-Location", "Azure-Asyncoperation"}

// linkParts matches the links in a Link header, and its quoted parameters, which
// may hold anything.
var linkParts = regexp.MustCompile(`<[^>]*>|"(\\.|[^"\\])*"`)

// rewriteHeaders changes the links in the response to a request for the given URL.
func (l *links) rewriteHeaders(h http.Header, request *url.URL) {
	for _, name := range locationHeaders {
		for i, link := range h[name] {
			h[name][i] = l.rewrite(link, request)
		}
	}
	for i, value := range h["Link"] {
		h["Link"][i] = linkParts.ReplaceAllStringFunc(value, func(part string) string {
			if part[0] != '<' {
				return part
			}
			return "<" + l.rewrite(part[1:len(part)-1], request) + ">"
		})
	}
}

var hasScheme = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]*:`)

// rewrite returns a link that leads the client where link would without the proxy.
func (l *links) rewrite(link string, request *url.URL) string {
	switch {
	case hasScheme.MatchString(link):
	case strings.HasPrefix(link, "//"):
		link = l.scheme + ":" + link
	case l.mount == "" && l.base == "":
		return link // paths are the same on both sides
	default:
		// A template or query is left out, since url.Parse would escape or refuse parts of it.
		path, tail := link, ""
		if i := strings.IndexAny(link, "{?#"); i >= 0 {
			path, tail = link[:i], link[i:]
		}
		resolved, err := request.Parse(path)
		if err != nil {
			return link
		}
		if tail != "" && tail[0] != '#' {
			resolved.RawQuery = ""
		}
		link = resolved.String() + tail
	}
	if rest, ok := l.cut([]byte(link)); ok {
		return l.origin + l.mount + string(rest)
	}
	return link
}
