package throttle

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/throttle/throttle/internal/hostname"
)

// Op describes a call that is not made over HTTP, such as an email, a WebSocket
// message or a database request. Rules see it as a POST of Body to Host and Name,
// so it shares budgets, queue and pauses with HTTP calls to that host.
type Op struct {
	// Host finds the [Destination], as a URL's host does. It may have a port, and
	// a scheme such as "wss://".
	Host string

	// Name is what [Rule.Match] sees as the path, such as "/mail.v1.Mail/Send".
	// The first slash may be left out.
	Name string

	// Header and Body are for keys and costs. Either may be nil.
	Header http.Header
	Body   []byte

	// Message, if set, takes the place of Body, and is consulted only if a rule asks.
	Message Message

	// Idempotent says that the call may be made again after it may have taken
	// effect, that is, after an [Unavailable] verdict.
	Idempotent bool
}

// Message is the body of an [Op] that has not been encoded, such as a protocol buffer.
type Message interface {
	// Field returns the value at a dotted path, or "". It serves [BodyField] and [Call.Field].
	Field(path string) string
	// Body returns the whole message, encoded. It serves [Call.Body].
	Body() []byte
}

// A standIn is the request by which rules see an Op.
type standIn struct {
	request http.Request
	url     url.URL
	paths   map[string]string // of recent names that lack a slash, since adding one allocates
}

func (c *call) beginOp(ctx context.Context, t *Transport, op *Op) error {
	host, err := op.host()
	if err != nil {
		return fmt.Errorf("throttle: the Op's host %q: %w", hostname.Shown(op.Host), err)
	}
	if c.standIn == nil {
		c.standIn = new(standIn)
	}
	s := c.standIn
	s.url = url.URL{Scheme: "https", Host: host, Path: s.path(op.Name)}
	request := http.Request{Method: http.MethodPost, URL: &s.url, Host: host, Header: op.Header, ContentLength: int64(len(op.Body))}
	s.request = *request.WithContext(ctx)
	c.begin(t, &s.request)
	c.op, c.safe = true, op.Idempotent
	c.Message, c.start, c.whole, c.looked = op.Message, op.Body, true, op.Message == nil
	return nil
}

// host returns op.Host as a URL would have it. Any other spelling would miss its
// destination, and go unthrottled.
func (op *Op) host() (string, error) {
	if isBareHost(op.Host) {
		return op.Host, nil
	}
	if _, rest, ok := strings.Cut(op.Host, "://"); ok {
		return hostname.Parse(rest)
	}
	return hostname.Parse(op.Host)
}

// isBareHost is a quick test for the usual spellings, which need no parsing.
func isBareHost(host string) bool {
	for _, b := range []byte(host) {
		if b <= ' ' || b > 'z' || b == '/' || b == '@' || b == '?' || b == '#' {
			return false
		}
	}
	return host != "" && (host[0] == '[' || strings.Count(host, ":") < 2)
}

func (s *standIn) path(name string) string {
	const maxPaths = 64
	switch name = strings.TrimSpace(name); {
	case name == "":
		return "/"
	case name[0] == '/':
		return name
	}
	path, ok := s.paths[name]
	if !ok {
		if s.paths == nil || len(s.paths) == maxPaths {
			s.paths = map[string]string{}
		}
		path = "/" + name
		s.paths[path[1:]] = path
	}
	return path
}

// forget lets go of the caller's context and header. s may be nil.
func (s *standIn) forget() {
	if s != nil && s.request.URL != nil {
		s.request = http.Request{}
	}
}
