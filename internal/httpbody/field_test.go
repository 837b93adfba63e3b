package httpbody_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"reflect"
	"runtime/debug"
	"strconv"
	"strings"
	"testing"

	"github.com/throttle/throttle/internal/httpbody"
)

const (
	jsonType  = "application/json"
	formType  = "application/x-www-form-urlencoded"
	partsType = "multipart/form-data; boundary=XX"
)

// parts builds a multipart body from pairs of a disposition and a value.
func parts(pairs ...string) string {
	var body strings.Builder
	for i := 0; i < len(pairs); i += 2 {
		fmt.Fprintf(&body, "--XX\r\nContent-Disposition: form-data; %s\r\n\r\n%s\r\n", pairs[i], pairs[i+1])
	}
	return body.String() + "--XX--\r\n"
}

var lookupTests = []struct{ contentType, body, path, want string }{
	{jsonType, `{"to":{"id":"123"}}`, "to.id", "123"},
	{jsonType, `{"to":{"id":123}}`, "to.id", "123"},
	{jsonType, `{"id":12345678901234567890123}`, "id", "12345678901234567890123"},
	{jsonType, `{"t\u006f":"\u00e9\""}`, "to", `é"`},
	{jsonType, `{"m":[{"role":"a"},{"role":"bc"}]}`, "m.1.role", "bc"},
	{jsonType, `[{"0":true}]`, "0.0", "true"},
	{jsonType, `{"to":{"a":{"id":1}}}`, "to", `{"a":{"id":1}}`},
	{jsonType, `{"to":null}`, "to", ""},
	{jsonType, `{"to":"{\"id\":1}"}`, "to.id", ""},
	{jsonType, `{"x":{"to":1}}`, "to", ""},
	{jsonType, `{"":1}`, "", ""},
	{jsonType, `{"m":[1,2]}`, "m.#", ""},
	{jsonType, `{"m":[1,2]}`, "m.18446744073709551616", ""},
	{jsonType, `{"ab":1}`, "a*", ""},
	{jsonType, `{"ab":1}`, "@this", ""},
	{jsonType, `{"@type":{"a|b":{"#":"yes"}}}`, "@type.a|b.#", "yes"},
	{"Application/Vnd.Api+JSON; charset=UTF-8", "\ufeff\r\n {\"a\":12}", "a", "12"},
	{"", `{"a":12}`, "a", "12"},
	{formType, `{"a":12}`, "a", "12"},
	{"text/plain", `note {"a":12}`, "a", ""},
	{"image/png", "a=12", "a", ""},

	{formType, "aa=1&a=x+y%21&a=2", "a", "x y!"},
	{" Application/X-WWW-Form-Urlencoded ;charset=utf-8", "b=%zz&a=12\r\n", "a", "12"},
	{"", "a=12", "a", "12"},
	{formType, "a.b=12", "a.b", "12"},
	{formType, "a%5Bc%5D=1&a%5Bb%5D%5B0%5D=23", "a.b.0", "23"},
	{formType, "a[]=12&a[]=3", "a.0", "12"},
	{formType, "a[b]=12", "a[b]", "12"},
	{formType, "ab=12", "a.b", ""},
	{formType, "to=" + url.QueryEscape(`{"text":"it's","id":123}`), "to.id", "123"},
	{formType, `to={'text':'it\'s "so"','id':'123'}`, "to.id", "123"},
	{formType, `to={'text':'it\'s "so"'}`, "to.text", `it's "so"`},

	{partsType, parts(`name="a"; filename="f"`, "file", `name="a"`, "x\r\ny"), "a", "x\r\ny"},
	{partsType, parts(`name="a[b]"`, "12"), "a.b", "12"},
	{partsType, parts(`name="to"`, "{'id':'123'}"), "to.id", "123"},
	{`Multipart/Form-Data; Boundary="XX"`, "preamble\r\n" + parts("name=a", "12"), "a", "12"},
	{"multipart/form-data", parts("name=a", "12"), "a", "12"},
	{partsType, parts("name=a", "12"), "b", ""},
}

func TestLookup(t *testing.T) {
	for _, tt := range lookupTests {
		if got := field(tt.contentType, []byte(tt.body), tt.path); got != tt.want {
			t.Errorf("%q in %q: got %q, want %q", tt.path, tt.body, got, tt.want)
		}
	}
}

func TestNoCutGivesPartOfAValue(t *testing.T) {
	for _, tt := range lookupTests {
		for end := range len(tt.body) {
			if got := httpbody.FieldInStart(tt.contentType, []byte(tt.body[:end]), false, tt.path); got != "" && got != tt.want {
				t.Errorf("%q in %q: got %q, want %q or nothing", tt.path, tt.body[:end], got, tt.want)
			}
		}
	}
}

func TestBodyCutAtOneMiB(t *testing.T) {
	long := strings.Repeat("x", 1<<20)
	embedded := `{"id":"123","text":"` + long + `"}`
	for contentType, body := range map[string]string{
		jsonType:  `{"to":` + embedded + `}`,
		formType:  "to=" + url.QueryEscape(embedded),
		partsType: parts("name=to", embedded),
	} {
		for path, want := range map[string]string{"to.id": "123", "to.text": "", "to": ""} {
			if got := field(contentType, []byte(body[:1<<20]), path); got != want {
				t.Errorf("%q in %s: got %.20q, want %q", path, contentType, got, want)
			}
		}
	}
}

func TestDeepNestingNeedsNoStack(t *testing.T) {
	defer debug.SetMaxStack(debug.SetMaxStack(1 << 20))
	open := `{"a":` + strings.Repeat("[", 400_000)
	if got := field(jsonType, []byte(open), "a.0.0"); got != "" {
		t.Errorf("unclosed: got %.20q", got)
	}
	if got := field(jsonType, []byte(open+strings.Repeat("]", 400_000)+`,"b":1}`), "b"); got != "1" {
		t.Errorf("closed: got %.20q", got)
	}
}

func FuzzCut(f *testing.F) {
	for _, tt := range lookupTests {
		f.Add(tt.contentType, tt.body, tt.path, uint(len(tt.body)/2))
	}
	f.Fuzz(func(t *testing.T, contentType, body, path string, end uint) {
		whole := field(contentType, []byte(body), path)
		start := body[:end%uint(len(body)+1)]
		got := httpbody.FieldInStart(contentType, []byte(start), false, path)
		if json.Valid([]byte(body)) && (body[0] == '{' || body[0] == '[') && got != "" && got != whole {
			t.Errorf("got %q from %q, but %q from the whole", got, start, whole)
		}
	})
}

// FuzzJSON checks Lookup against a walk over what encoding/json decodes.
func FuzzJSON(f *testing.F) {
	for _, tt := range lookupTests {
		f.Add(tt.body, tt.path)
	}
	f.Fuzz(func(t *testing.T, body, path string) {
		var want any
		if path == "" || json.Unmarshal([]byte(body), &want) != nil {
			return
		}
		canonical, _ := json.Marshal(want) // without repeated keys
		for step := range strings.SplitSeq(path, ".") {
			object, _ := want.(map[string]any)
			array, _ := want.([]any)
			want = object[step]
			if i, err := strconv.ParseUint(step, 10, 30); err == nil && int(i) < len(array) {
				want = array[i]
			}
		}
		text := field(jsonType, canonical, path)
		var got any = text
		if _, isString := want.(string); !isString {
			got = nil
			_ = json.Unmarshal([]byte(text), &got)
		}
		if !reflect.DeepEqual(got, want) || want == nil && text != "" {
			t.Errorf("%q in %s: got %q, want %v", path, canonical, text, want)
		}
	})
}

func BenchmarkField(b *testing.B) {
	to, file := `{"id":"1234567890"}`, strings.Repeat("x", 1e6)
	for name, c := range map[string][2]string{
		"json":          {jsonType, `{"message":{"text":"hello"},"to":` + to + `}`},
		"json-1MB":      {jsonType, `{"file":"` + file + `","to":` + to + `}`},
		"form":          {formType, "text=hello&to=" + url.QueryEscape(to)},
		"multipart-1MB": {partsType, parts("name=file; filename=f", file, "name=to", to)},
	} {
		body := []byte(c[1])
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				field(c[0], body, "to.id")
			}
		})
	}
}

// field reads a body that was cut short if it has the default limit of 1 MiB.
func field(contentType string, body []byte, path string) string {
	return httpbody.FieldInStart(contentType, body, len(body) < 1<<20, path)
}
