package throttle

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/throttle/throttle/internal/httpbody"
	"github.com/throttle/throttle/internal/match"
)

// Key finds the value in a call by which a provider counts it: an account, a
// channel, a model. Values are hashed at once, so they may be secrets.
//
// Its text forms are "header:X-Key", "query:key", "path:channel",
// "body:recipient.id", "param:chat_id", "const:text", "bearer", "host", "method",
// "path", "account" and "tenant", and several joined by "|" for [FirstOf].
type Key struct {
	kind    keyKind
	name    string
	choices []Key
	find    func(*Call) string
}

type keyKind string

const (
	headerKey    keyKind = "header"
	queryKey     keyKind = "query"
	pathKey      keyKind = "path"
	bodyKey      keyKind = "body"
	paramKey     keyKind = "param"
	constKey     keyKind = "const"
	bearerKey    keyKind = "bearer"
	hostKey      keyKind = "host"
	methodKey    keyKind = "method"
	accountKey   keyKind = "account"
	tenantKey    keyKind = "tenant"
	firstOfKey   keyKind = "first"
	funcKey      keyKind = "func"
	wholePathKey keyKind = "whole path" // written "path", with no name
	noSuchRule   keyKind = "mistake"    // left by WithLimit for a rule that does not exist, so that New reports it
)

// Header is the value of a request header. A token that rotates would get a
// fresh budget each time: use [Account] or [Tenant] for those.
func Header(name string) Key {
	name = http.CanonicalHeaderKey(strings.TrimSpace(name))
	if name == "Host" {
		return Host()
	}
	return Key{kind: headerKey, name: name}
}

// Query is the value of a query parameter.
func Query(name string) Key { return Key{kind: queryKey, name: strings.TrimSpace(name)} }

// PathValue is the value of a wildcard in the rule's Match.
func PathValue(name string) Key { return Key{kind: pathKey, name: strings.Trim(name, " {}")} }

// Path is the whole path of the call's URL, without a final slash.
func Path() Key { return Key{kind: wholePathKey} }

// BodyField is a field of a JSON, form or multipart body, such as "channel" or
// "recipient.id". It is looked for in the first [Config.MaxBody] bytes.
func BodyField(path string) Key { return Key{kind: bodyKey, name: strings.TrimSpace(path)} }

// Param is a parameter that may be in the query or in the body. In either, a
// dotted path reaches into a parameter that holds JSON.
func Param(path string) Key { return Key{kind: paramKey, name: strings.TrimSpace(path)} }

// Const is the same text for every call. At the end of [FirstOf], it says that a
// call with none of the other keys is not missing one.
func Const(text string) Key { return Key{kind: constKey, name: strings.TrimSpace(text)} }

// Bearer is the Authorization header without its scheme, whichever that is, so
// that a token has one budget in the header and in a parameter.
func Bearer() Key { return Key{kind: bearerKey} }

// Method is the call's HTTP method.
func Method() Key { return Key{kind: methodKey} }

// Host is the host of the call's URL.
func Host() Key { return Key{kind: hostKey} }

// Account is the name given to [WithAccount].
func Account() Key { return Key{kind: accountKey} }

// Tenant is the name given to [WithTenant].
func Tenant() Key { return Key{kind: tenantKey} }

// FirstOf is the first of keys that the call has.
func FirstOf(keys ...Key) Key { return Key{kind: firstOfKey, choices: slices.Clone(keys)} }

// KeyFunc is what f returns, with "" for no key. The name stands for it in events.
func KeyFunc(name string, f func(*Call) string) Key { return Key{kind: funcKey, name: name, find: f} }

func (k *Key) value(c *Call) string {
	switch k.kind {
	case headerKey:
		return c.header(k.name)
	case queryKey:
		return c.query(k.name)
	case pathKey:
		return c.PathValue(k.name)
	case bodyKey:
		return c.Field(k.name)
	case paramKey:
		if query := c.Request.URL.RawQuery; query != "" {
			if value := httpbody.FieldInStart("", []byte(query), true, k.name); value != "" {
				return value
			}
		}
		return c.Field(k.name)
	case constKey:
		return k.name
	case bearerKey:
		value := c.header("Authorization")
		return value[strings.LastIndexByte(value, ' ')+1:]
	case methodKey:
		return cmp.Or(c.Request.Method, http.MethodGet)
	case wholePathKey:
		return cmp.Or(strings.TrimRight(c.Request.URL.Path, "/"), "/")
	case hostKey:
		return c.host
	case accountKey:
		return c.options.account
	case tenantKey:
		return c.options.Tenant
	case funcKey:
		return k.find(c)
	}
	return c.firstOf(k.choices)
}

// A choice is the value that a [FirstOf] was found to have.
type choice struct {
	of    *Key // the first of its keys, which every copy of it shares
	value string
}

// firstOf returns the first value that the call has for keys. Rules often share
// such a key, so it is remembered, unless a rule's pattern could change it.
func (c *Call) firstOf(keys []Key) (value string) {
	remember := c.pattern == nil && !c.handMade && len(keys) > 0
	for i := 0; remember && i < len(c.chosen); i++ {
		if c.chosen[i].of == &keys[0] {
			return c.chosen[i].value
		}
	}
	for i := 0; i < len(keys) && value == ""; i++ {
		if c.membersToken && tenantForToken(keys[i:]) {
			continue // or all the members would draw on the tenant's one budget
		}
		value = keys[i].value(c)
	}
	if remember {
		c.chosen[1], c.chosen[0] = c.chosen[0], choice{&keys[0], value}
	}
	return value
}

// tenantForToken reports whether keys begin with a tenant that stands for a customer's token.
func tenantForToken(keys []Key) bool {
	return keys[0].kind == tenantKey && slices.ContainsFunc(keys, func(k Key) bool { return k.kind == bearerKey })
}

var headerName = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")

// check returns what is wrong with k in a rule that has the given patterns.
func (k Key) check(patterns []*match.Pattern) error {
	switch {
	case k.kind == noSuchRule:
		return errors.New("it is to be changed, but the destination has no such rule")
	case k.kind == "", k.kind == firstOfKey && len(k.choices) == 0:
		return errors.New("a key is empty")
	case k.kind == funcKey && k.find == nil:
		return fmt.Errorf("key %q has no function", k)
	case k.name == "" && k.kind.named():
		return fmt.Errorf("key %q has no name", k)
	case k.kind == headerKey && !headerName.MatchString(k.name):
		return fmt.Errorf("key %q is not the name of a header", k)
	case k.kind == pathKey && !slices.ContainsFunc(patterns, func(p *match.Pattern) bool { return p.Has(k.name) }):
		return fmt.Errorf("key %q: the rule matches no path with {%s}", k, k.name)
	}
	for _, choice := range k.choices {
		if err := choice.check(patterns); err != nil {
			return err
		}
	}
	return nil
}

// The kinds of key that have a text form, with a name and without.
var (
	namedKeys = map[keyKind]func(string) Key{
		headerKey: Header, queryKey: Query, pathKey: PathValue, bodyKey: BodyField, paramKey: Param, constKey: Const,
	}
	bareKeys = map[keyKind]func() Key{
		bearerKey: Bearer, hostKey: Host, methodKey: Method, pathKey: Path, accountKey: Account, tenantKey: Tenant,
	}
)

func (k keyKind) named() bool { return namedKeys[k] != nil }

// String returns the text form. That of a [KeyFunc] cannot be read back.
func (k Key) String() string {
	if k.kind == firstOfKey {
		return strings.Join(keyTexts(k.choices), "|")
	}
	if k.kind == wholePathKey {
		return string(pathKey)
	}
	if k.name == "" {
		return string(k.kind)
	}
	return string(k.kind) + ":" + k.name
}

func keyTexts(keys []Key) (texts []string) {
	for _, key := range keys {
		texts = append(texts, key.String())
	}
	return texts
}

// MarshalText returns the text form.
func (k Key) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText reads the text form, of 1,024 bytes at most.
func (k *Key) UnmarshalText(text []byte) error {
	if len(text) > 1024 {
		return errors.New("key is longer than 1,024 bytes")
	}
	var choices []Key
	for part := range strings.SplitSeq(string(text), "|") {
		before, name, hasName := strings.Cut(part, ":")
		var key Key
		kind, blank := keyKind(fold(before)), strings.TrimSpace(name) == ""
		lacksItsName := hasName && kind.named()
		switch {
		case !blank && kind.named():
			key = namedKeys[kind](name)
		case blank && bareKeys[kind] != nil && !lacksItsName:
			key = bareKeys[kind]()
		default:
			return fmt.Errorf("key %q: want header:NAME, query:NAME, path:NAME, body:FIELD, param:NAME, const:TEXT, bearer, host, method, path, account or tenant", part)
		}
		choices = append(choices, key)
	}
	*k = FirstOf(choices...)
	if len(choices) == 1 {
		*k = choices[0]
	}
	return nil
}

// Call is a request, as a rule's functions and a classifier see it. They must
// not keep it after they return. To test one, pass it &Call{Request: req}.
type Call struct {
	// Request must not be changed. Read its body only through Body and Field.
	Request *http.Request
	// Message is [Op.Message]. It is nil for a call over HTTP.
	Message Message

	host    string
	options *options       // nil in a Call that was made by hand
	pattern *match.Pattern // the one by which the rule in hand matched
	// membersToken says that a pool's member has put its own token in the request.
	membersToken bool

	body     httpbody.Request
	handMade bool
	fields   [][2]string // the paths and values that Field has found
	chosen   [2]choice   // the latest that firstOf has found
}

// Body returns the first [Config.MaxBody] bytes of the request body, which is
// still sent whole. In a classifier, it has them only if a rule asked for them.
func (c *Call) Body() []byte {
	c.completeHandMade()
	if c.Message != nil && !c.body.Looked() {
		c.body.Set(c.Message.Body())
	}
	start, _ := c.body.Start(c.Request)
	return start
}

// Field returns the value that [BodyField] would, or "".
func (c *Call) Field(path string) string {
	if c.Message != nil {
		return c.Message.Field(path)
	}
	for _, f := range c.fields {
		if f[0] == path {
			return f[1]
		}
	}
	c.completeHandMade()
	start, whole := c.body.Start(c.Request)
	value := httpbody.FieldInStart(c.header("Content-Type"), start, whole, path)
	c.fields = append(c.fields, [2]string{path, value})
	return value
}

// PathValue returns the value of a wildcard in the pattern by which the rule
// matched, or "". In a Call that was made by hand, it is the value given to
// [http.Request.SetPathValue].
func (c *Call) PathValue(name string) string {
	c.completeHandMade()
	switch {
	case c.pattern != nil:
		return c.pattern.Value(c.Request.URL, name)
	case c.handMade:
		return c.Request.PathValue(name)
	}
	return ""
}

// Value returns the call's value for key, or "".
func (c *Call) Value(key Key) string {
	c.completeHandMade()
	return key.value(c)
}

// completeHandMade fills in what the Transport would have, if a test made c.
func (c *Call) completeHandMade() {
	if c.options != nil {
		return
	}
	if c.Request == nil {
		c.Request = &http.Request{Method: http.MethodGet, URL: &url.URL{Path: "/"}, Header: http.Header{}}
	}
	c.handMade, c.options = true, optionsOf(c.Request.Context())
	c.body.Max = httpbody.DefaultMax
	if c.Request.URL != nil {
		c.host = match.NormalHost(c.Request.URL.Host)
	}
	if c.Request.GetBody != nil {
		c.body.Rewind(c.Request) // which leaves the request's own body unread
	} else {
		c.body.Take(c.Request.Body)
	}
}

// header returns the header with the given canonical name, even if the caller
// put it in the map under another spelling.
func (c *Call) header(name string) string {
	if values := c.Request.Header[name]; len(values) > 0 {
		return strings.TrimSpace(values[0])
	}
	for key, values := range c.Request.Header {
		if len(key) == len(name) && len(values) > 0 && strings.EqualFold(key, name) {
			return strings.TrimSpace(values[0])
		}
	}
	return ""
}

func (c *Call) query(name string) string {
	if c.Request.URL.RawQuery == "" {
		return ""
	}
	values, _ := url.ParseQuery(c.Request.URL.RawQuery) // the well-formed pairs are enough
	return values.Get(name)
}

// Idempotent reports whether req is safe to send again after it may have taken
// effect: by its method, or because it has an Idempotency-Key.
func Idempotent(req *http.Request) bool {
	return idempotentMethod(req.Method) || req.Header.Get("Idempotency-Key") != "" || req.Header.Get("X-Idempotency-Key") != ""
}

func idempotentMethod(method string) bool {
	switch method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete:
		return true
	}
	return false
}
