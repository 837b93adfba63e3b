package profile_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/profile"
)

const head = "version: 1\nupstream: api.example.com\n"

var funcs = profile.Funcs{
	Keys:       map[string]func(*throttle.Call) string{"shard": func(*throttle.Call) string { return "north" }},
	Conditions: map[string]func(*throttle.Call) bool{"never": func(*throttle.Call) bool { return false }},
	Costs:      map[string]func(*throttle.Call) int64{"hundred": throttle.Flat(100)},
	Classifiers: map[string]func(*throttle.Reply, throttle.Verdict) throttle.Verdict{
		"longer": func(_ *throttle.Reply, v throttle.Verdict) throttle.Verdict { v.Wait *= 2; return v },
	},
}

func mustParse(t *testing.T, text string) throttle.Destination {
	t.Helper()
	destinations, err := profile.Parse([]byte(head+text), funcs)
	if err != nil {
		t.Fatalf("%s\n%v", text, err)
	}
	return destinations[0]
}

type base func(*http.Request) (*http.Response, error)

func (f base) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// A reply is a status, a body, and the names and values of headers.
type reply struct {
	status  int
	body    string
	headers []string
}

// exchange sends one call to d, which gets the reply, and returns the verdict.
func exchange(t *testing.T, d throttle.Destination, r reply) (verdict throttle.Verdict) {
	t.Helper()
	if classify := d.Classify; classify != nil {
		d.Classify = func(r *throttle.Reply) throttle.Verdict { verdict = classify(r); return throttle.Verdict{} }
	}
	tr, err := throttle.New(throttle.Config{Destinations: []throttle.Destination{d}, Base: base(func(*http.Request) (*http.Response, error) {
		resp := &http.Response{StatusCode: r.status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(r.body))}
		for i := 0; i < len(r.headers); i += 2 {
			resp.Header.Add(r.headers[i], r.headers[i+1])
		}
		return resp, nil
	})})
	if err != nil {
		t.Fatal(err)
	}
	req, _ := http.NewRequest(http.MethodPost, "https://api.example.com/v1/sendPhoto?Action=Publish", strings.NewReader(`{"to":{"id":7}}`))
	req.Header.Set("X-Mode", "Fast")
	resp, err := tr.RoundTrip(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if body, _ := io.ReadAll(resp.Body); string(body) != r.body {
		t.Errorf("the caller got %.40q of %.40q", body, r.body)
	}
	return verdict
}

// costOf returns what the first rule charges for the call of exchange, or -1 if
// the rule does not apply.
func costOf(t *testing.T, d throttle.Destination) int64 {
	cost, of := int64(-1), d.Rules[0].Cost
	d.Rules[0].Cost = func(c *throttle.Call) int64 {
		if cost = 1; of != nil {
			cost = of(c)
		}
		return 1
	}
	exchange(t, d, reply{status: 200})
	return cost
}

func TestConditionsAndCosts(t *testing.T) {
	const no = -1
	for fields, want := range map[string]int64{
		`if: {method: post}`:                                    1,
		`if: {method: [GET, PUT]}`:                              no,
		`if: {"path:call": [copy*, SEND*]}`:                     1,
		`if: {"path:call": "*photo", "header:x-mode": fast}`:    1,
		`if: {"path:call": "*photo", "header:x-mode": slow}`:    no,
		`if: {path: "/*/s*d*o"}`:                                1,
		`if: {path: "/v1/send*dPhoto"}`:                         no,
		`if: {path: /v1/sendphoto/}`:                            1,
		`if: {path: "*o*s*"}`:                                   no,
		`if: [{method: GET}, {"param:Action": Publish}]`:        1,
		`if: {"body:to.id": 7}`:                                 1,
		`if: {"body:to.name": "*"}`:                             no,
		`if: {"body:to.name": ""}`:                              1,
		`if: {who: 7}`:                                          1,
		`unless: {method: POST, who: 8}`:                        1,
		`unless: [{who: 8}, {method: POST}]`:                    no,
		`if: {"func:shard": north, "func:never": false}`:        1,
		`if: {"func:never": true}`:                              no,
		`cost: "func:hundred"`:                                  100,
		`cost: [{if: {method: GET}, amount: 2}, 5]`:             5,
		`cost: [{if: {who: 7}, amount: 0}, {amount: 5}]`:        0,
		`cost: [{unless: {"header:X-Mode": "*"}, amount: 500}]`: 1,
	} {
		d := mustParse(t, `rules: [{match: "/v1/{call}", limit: 999/s, `+fields+"}]\nkeys: {id: 'body:to.id', who: tenant|id}")
		if got := costOf(t, d); got != want {
			t.Errorf("%s: got %d, want %d", fields, got, want)
		}
	}
}

func TestRuleOnSeveralPlans(t *testing.T) {
	var got []string
	for _, r := range mustParse(t, "plan: a\nrules: [{name: x, plan: [a, B], per: plan, limit: 1/s}, {name: y, limit: {a: 2/s, b: 3/s}}]").Rules {
		got = append(got, fmt.Sprint(r.Name, r.Plan, r.Per, r.Limit.Size()))
	}
	if want := "[xa[const:a] 1 xB[const:b] 1 ya[] 2 yb[] 3]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestSignsMatch(t *testing.T) {
	const xml = `<?xml version="1.0"?><ErrorResponse xmlns="x"><Error><Code> Throttling </Code></Error></ErrorResponse>`
	for _, c := range []struct {
		sign  string
		reply reply
		want  bool
	}{
		{`status: 4xx`, reply{status: 499}, true},
		{`status: [400-403, 5XX]`, reply{status: 404}, false},
		{`status: 400, if: {"body:error.code": 4}`, reply{400, "\ufeff\n" + `{"error":{"code":4}}`, nil}, true},
		{`status: 400, if: {"body:error.code": 4}`, reply{400, `{"error":{"code":44}}`, nil}, false},
		{`status: 400, if: {"body:error.code": 4}`, reply{400, `<p>{"error":{"code":4}}`, nil}, false},
		{`if: {"body:error.details.code": slow}`, reply{403, `[{"error":{"details":[{"a":1},{"code":"SLOW"}]}}]`, nil}, true},
		{`if: {"body:errors.0.code": slow}`, reply{403, `{"errors":[{"code":"a"},{"code":"slow"}]}`, nil}, false},
		{`if: {"body:errors.*": slow}`, reply{403, `{"errors":{"product":["a","slow"]}}`, nil}, true},
		{`if: {"body:e.@type": slow}`, reply{403, `{"e":{"@type":"slow"}}`, nil}, true},
		{`if: {"body:code": slow}`, reply{400, `{"message":"` + strings.Repeat("x", 60_000) + `","code":"slow"}`, nil}, true},
		{`if: {"body:code": slow}`, reply{400, strings.Repeat("[", 60_000), nil}, false},
		{`if: {"body:Error.Code": Throttling}`, reply{400, xml, nil}, true},
		{`if: {"body:Other.Code": Throttling}`, reply{400, xml, nil}, false},
		{`if: {body: "*code: 1015"}`, reply{403, "error code: 1015\n", nil}, true},
		{`if: {"body:error": slow}`, reply{200, `{"ok":false,"error":"slow"}`, nil}, true},
		{`if: {"body:error.code": slow}`, reply{200, `{"error":{"text":"` + strings.Repeat("x", 5000) + `","code":"slow"}}`, nil}, true},
		{`if: {"body:error": slow}`, reply{200, `{"message":{"error":"slow"}}`, nil}, false},
		{`if: {"body:error": slow}`, reply{200, `{"error":"slow"}`, []string{"Content-Type", "text/event-stream"}}, false},
		{`if: {"header:x-reason": slow}`, reply{400, "", []string{"X-Reason", "a", "X-Reason", "Slow"}}, true},
		{`status: 400, if: {"header:X-Reason": ""}`, reply{status: 400}, true},
		{`status: 400, if: {"header:X-Mode": fast}`, reply{status: 400}, false},
		{`status: 400, if: {mode: fast, "query:Action": Publish, method: POST}`, reply{status: 400}, true},
		{`status: 400, unless: {path: "*/send*"}`, reply{status: 400}, false},
	} {
		d := mustParse(t, "keys: {mode: 'header:X-Mode'}\nsigns: [{kind: busy, "+c.sign+"}]")
		if got := exchange(t, d, c.reply).Kind == throttle.Busy; got != c.want {
			t.Errorf("%s on %.80v: got %v", c.sign, c.reply, got)
		}
	}
}

func TestWaits(t *testing.T) {
	d := mustParse(t, `signs: [{status: [200, 429], unless: {"body:ok": true}, kind: throttled, wait: ["body: error.details.retryDelay s", "header:X-Hold  MS", 1m]}]`)
	delay := func(value string) string { return `{"error":{"details":[{},{"retryDelay":` + value + `}]}}` }
	for want, r := range map[time.Duration]reply{
		time.Minute:              {429, delay(`"soon"`), nil},
		34500 * time.Millisecond: {429, delay(`"34.5s"`), nil},
		2500 * time.Millisecond:  {200, delay(`2.5`), nil},
		7 * time.Second:          {200, "", []string{"Retry-After", "7"}},
		9 * time.Second:          {429, delay(`3`), []string{"Retry-After", "9"}},
		250 * time.Millisecond:   {429, "", []string{"X-Hold", "250"}},
		time.Hour:                {429, delay(`"2030-01-01T01:00:00Z"`), []string{"Date", "Tue, 01 Jan 2030 00:00:00 GMT"}},
	} {
		if got := exchange(t, d, r).Wait; got != want {
			t.Errorf("%v: got %v, want %v", r, got, want)
		}
	}
}

func TestFirstSignCountsAndFunctionsComeLast(t *testing.T) {
	d := mustParse(t, `
rules: [{name: Room, unit: Tokens, limit: 9/s}]
signs: [{status: 429, pause: ROOM, wait: 1s, used: {tokens: 0}}, {status: 4xx, kind: final}]
classify: func:longer`)
	want := throttle.Verdict{Kind: throttle.Throttled, Wait: 2 * time.Second, Rules: []string{"room"}, Used: []throttle.Cost{{Unit: "tokens"}}}
	if got := exchange(t, d, reply{status: 429}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestQuotas(t *testing.T) {
	d := mustParse(t, `
rules: [{name: a, limit: 9/s}, {name: b, limit: 9/s}, {name: day, limit: 9/s}]
quotas:
  - {rule: a, if: {method: GET}}
  - {rule: a, name: tokens, window: 1m}
  - {rule: b}
  - {rule: day, limit: "header:X-Max", used: "body:used", reset: "header:X-Back", window: 24h}
  - {rule: day, remaining: "header:X-Absent"}`)
	var got []string
	for _, q := range exchange(t, d, reply{200, `{"used":30}`, []string{
		"X-RateLimit-Remaining", "1", "X-RateLimit-Remaining-Tokens", "2", "X-Max", "100", "X-Back", "60",
	}}).Quotas {
		got = append(got, fmt.Sprint(q.Rule, ": ", q.Remaining, q.Limit, q.Window, q.Reset))
	}
	if want := "[b: 1 0 0s 0s a: 2 0 1m0s 0s day: 70 100 24h0m0s 1m0s]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestMistakesHaveLineAndCause(t *testing.T) {
	const rule, sign, quota = "rules:\n  - limit: 9/s\n    ", "rules: [{name: a, limit: 9/s}]\nsigns:\n  - ", "rules: [{name: a, limit: 9/s}]\nquotas:\n  - "
	for text, cause := range map[string]string{
		rule + `if: fast`:                                               "want keys and their values",
		rule + `if: {}`:                                                 "want keys and their values",
		rule + `if: {method: }`:                                         "method has no value",
		rule + `if: {method: []}`:                                       "the list is empty",
		rule + `if: {method: "GET, POST"}`:                              "comma",
		rule + `if: {method: {is: GET}}`:                                "want a single value",
		rule + `if: {method: !GET }`:                                    "no expressions",
		rule + `if: {"body:n": != 5}`:                                   "no expressions",
		rule + `if: {"body:n": "> 5"}`:                                  "no expressions",
		rule + `if: {path: "/a/{id}"}`:                                  "want a path",
		rule + `if: {path: v1/a}`:                                       "want a path",
		rule + `if: {"cookie:a": b}`:                                    "want header:NAME",
		rule + `if: {"path:id": 7}`:                                     "with {id}",
		rule + `unless: {"func:nevr": true}`:                            `unknown function "nevr"; those for this place are never`,
		rule + `unless: {"func:never": maybe}`:                          "want true or false",
		rule + `per: "func:never"`:                                      "those for this place are shard",
		rule + `per: plan`:                                              "names its plans",
		rule + `cost: "func:shard"`:                                     "unknown function",
		rule + `cost: [1, 2]`:                                           "never counts",
		rule + `cost: [{if: {method: GET}}]`:                            "amount is missing",
		rule + `cost: [{if: {method: GET}, amount: 10}]`:                "would be refused",
		"plan: a\nrules:\n  - {plan: a, limit: {a: 1/s}}":               "not both",
		"plan: a\nrules:\n  - {limit: {a: 1/s, b: fast}}":               "fast",
		"rules: []\nkeys:\n  tenant: host":                              "not a key already",
		"rules: [{per: a, limit: 1/s}]\nkeys:\n  a: b":                  "want header:NAME",
		"rules: []\n\nclassify: longer":                                 "want func:NAME",
		"rules: []\n\nmax_wait: 1s":                                     `unknown field "max_wait"`,
		sign + `{kind: final}`:                                          "every response",
		sign + `{status: 400}`:                                          "needs a kind",
		sign + `{status: 503, wait: 1s}`:                                "needs a kind",
		sign + `{status: 42, kind: final}`:                              "want a status",
		sign + `{status: 500-400, kind: final}`:                         "want a status",
		sign + `{status: 400, kind: fatal}`:                             "want one of busy, final",
		sign + `{status: 429, pause: b}`:                                `no rule named "b"; the rules with names are: a`,
		sign + `{status: 429, used: {tokens: 0}}`:                       `no unit named "tokens"`,
		sign + `{status: 429, kind: busy, pause: a}`:                    "pauses nothing",
		sign + `{status: 429, kind: final, wait: 1s}`:                   "nothing waits",
		sign + `{status: 429, wait: 30}`:                                "a time such as 30s",
		sign + `{status: 429, wait: "header:X-Wait min"}`:               "want header:NAME",
		sign + `{kind: final, if: {"body:errors[0].code": 1}}`:          "errors.0.code",
		sign + `{kind: final, if: {"body:a|body:b": 1}}`:                "write a list",
		sign + `{kind: final, if: {"path:id": 1}}`:                      "with {id}",
		sign + `{status: 429, wait: "body:wait minutes"}`:               `" ms" after it`,
		sign + `{status: 2xx, kind: throttled}`:                         "succeeded sent again",
		sign + `{if: [{"body:code": slow}, {path: /send}], kind: busy}`: "succeeded sent again",
		sign + `[{status: 4xx, kind: throttled}, {status: 429, if: {"body:code": 1}, kind: final}]`: "never counts, since the one on line 5",
		sign + `{if: {status: 429}, kind: final}`:                                                   "a field of its own",
		sign + `{kind: final, if: {"body:message": *too fast*}}`:                                    "put the value in quotes",
		rule + `if: {"header:throttle-tenant": a}`:                                                  `the key is "tenant"`,
		quota + `{window: 1m}`:                                                                      "needs the rule",
		quota + `{rule: b}`:                                                                         `no rule named "b"`,
		quota + `{rule: a, reset: 1m}`:                                                              "remaining, used or limit",
		quota + `{rule: a, name: x, remaining: "header:X-A"}`:                                       "standard quota headers",
	} {
		_, err := profile.Parse([]byte(head+text), funcs)
		mistake, ok := errors.AsType[*profile.Error](err)
		if !ok || mistake.Line != 5 || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s\n got %v\nwant one mistake on line 5: %s", text, err, cause)
		}
	}
}

func TestNamedKeysCannotGrowWithoutBound(t *testing.T) {
	text := "rules: []\nkeys:\n  k0: host\n"
	for i := range 60 {
		text += fmt.Sprintf("  k%d: k%d|k%[2]d\n", i+1, i)
	}
	if _, err := profile.Parse([]byte(head+text), funcs); err == nil || !strings.Contains(err.Error(), "longer than 1024") {
		t.Errorf("got %.200v", err)
	}
}

// Whatever loads must be fit for throttle.New, and hand on any response whole.
func FuzzSigns(f *testing.F) {
	f.Add(`{if: {"body:a.*.0.b": "*x*y"}, kind: busy, wait: "body:a"}`, `{"a":[[{"b":"xy"}]]}`)
	f.Add(`{status: 2xx, unless: [{"body:A.B": ""}, {body: a*}], used: {requests: 0}}`, `<A><B>1</B></A></A>`)
	f.Fuzz(func(t *testing.T, sign, body string) {
		if all, err := profile.Parse([]byte(head+"signs: ["+sign+"]"), funcs); err == nil {
			exchange(t, all[0], reply{200, body, nil})
			exchange(t, all[0], reply{400, body, nil})
		}
	})
}

func TestRulesShareTheLookUpOfAKeyButNotOfAWildcard(t *testing.T) {
	var lookUps int
	counting := profile.Funcs{Keys: map[string]func(*throttle.Call) string{"account": func(*throttle.Call) string { lookUps++; return "a" }}}
	all, err := profile.Parse([]byte(head+`
keys: {who: "tenant|func:account", part: "tenant|path:part"}
rules:
  - {name: a, per: who, limit: 9/s}
  - {name: b, per: who, limit: 9/m}
  - {name: first, match: "/{part}/", unless: {part: v1}, forbid: true}
  - {name: second, match: "/v1/{part}", unless: {part: sendPhoto}, forbid: true}`), counting)
	if err != nil {
		t.Fatal(err)
	}
	exchange(t, all[0], reply{status: 200})
	if exchange(t, all[0], reply{status: 200}); lookUps != 2 {
		t.Errorf("two calls looked the key up %d times", lookUps)
	}
}

func TestRulesThatHostsShareFollowEachOnesKeys(t *testing.T) {
	destinations, err := profile.Parse([]byte(`
version: 1
upstreams:
  - &first
    name: first
    url: a.example.com
    keys: {who: tenant}
    rules: [{name: calls, per: who, limit: 1/s}]
  - {<<: *first, name: second, url: b.example.com}
  - {<<: *first, name: third, url: c.example.com, keys: {who: bearer}}
`), profile.Funcs{})
	if err != nil {
		t.Fatal(err)
	}
	destinations[0].Rules[0].Per[0] = throttle.Method()
	for i, want := range []throttle.Key{throttle.Method(), throttle.Tenant(), throttle.Bearer()} {
		if got := destinations[i].Rules[0].Per[0]; got.String() != want.String() {
			t.Errorf("%s is per %v, want %v", destinations[i].Host, got, want)
		}
	}
}
