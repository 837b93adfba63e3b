package configfile_test

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/configfile"
	"github.com/throttle/throttle/provider"
)

func parse(text string) (*configfile.File, error) {
	return configfile.Parse("f", strings.NewReader(text))
}

func mustParse(t *testing.T, text string) *configfile.File {
	t.Helper()
	f, err := parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// show writes out a rule. Zones and functions do not compare by value.
func show(r throttle.Rule) string {
	cost := int64(1)
	if r.Cost != nil {
		cost = r.Cost(nil)
	}
	var extra int64
	if r.ExtraCost != nil {
		extra = r.ExtraCost(nil)
	}
	r.Cost, r.ExtraCost = nil, nil
	return fmt.Sprintf("%+v costing %d and %d", r, cost, extra)
}

func everyField(t *testing.T) *configfile.File {
	t.Helper()
	f, err := configfile.Read("testdata/every-field.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestEveryField(t *testing.T) {
	f := everyField(t)
	paris, _ := time.LoadLocation("Europe/Paris")
	newYork, _ := time.LoadLocation("America/New_York")
	want := []throttle.Rule{
		{Name: "account", Plan: "free", Limit: budget.SlidingWindow(60, time.Minute)},
		{Name: "account", Plan: "pro", Limit: budget.TokenBucket(100, time.Second, 200), Reserve: 0.1,
			Alert: throttle.Alert{Spent: 0.8, CallsPerMinute: 5000}},
		{Name: "posts", Match: []string{"POST /v1/channels/{channel}/messages", "PUT /v1/channels/{channel}/topic"},
			Per: []throttle.Key{throttle.Tenant(), throttle.PathValue("channel")}, Limit: budget.LeakyBucket(1, time.Second), NotIdempotent: true},
		{Name: "tokens", Unit: "tokens", Cost: throttle.Flat(250), CapCost: true, ExtraCost: throttle.Flat(500), Limit: budget.SlidingCounter(90000, time.Minute), Provisional: true,
			Alert: throttle.Alert{RunsOut: time.Hour},
			Per:   []throttle.Key{throttle.FirstOf(throttle.Header("X-Team"), throttle.Query("team"), throttle.BodyField("team.id"), throttle.Host())}},
		{Name: "night", During: throttle.Between(time.Hour, 6*time.Hour, paris), Limit: budget.OnClock(1000, 24*time.Hour, newYork), Cap: true,
			Local: true, Per: []throttle.Key{throttle.Tenant()}},
		{Name: "export", Plan: "free", Match: []string{"/v1/export/"}, Forbid: true},
		{Name: "status", Match: []string{"GET /v1/status"}, Exempt: true},
	}
	chat, stripe := f.Config.Destinations[0], f.Config.Destinations[1]
	if chat.Host != "api.example.com" || chat.Plan != "pro" || !chat.DisableLearning ||
		!slices.EqualFunc(chat.Rules, want, func(a, b throttle.Rule) bool { return show(a) == show(b) }) {
		t.Errorf("chat = %+v", chat)
	}
	changed := slices.IndexFunc(stripe.Rules, func(r throttle.Rule) bool { return r.Name == "search" })
	if stripe.Host != "api.stripe.com" || stripe.Plan != "live" || stripe.Classify == nil ||
		stripe.Rules[changed].Limit != budget.TokenBucket(200, time.Second, 20) || stripe.Rules[changed].Reserve != 0.25 ||
		len(stripe.Rules) != len(provider.Stripe().Rules)+1 || stripe.Rules[len(stripe.Rules)-1].Limit != budget.Concurrent(4) {
		t.Errorf("stripe = %+v", stripe)
	}
	var got []string
	for _, u := range f.Upstreams {
		got = append(got, fmt.Sprintf("%s %s %d", u.Name, u.URL, u.Line))
	}
	if !slices.Equal(got, []string{"chat https://api.example.com/v1 20", "stripe https://api.stripe.com 65"}) {
		t.Errorf("upstreams = %s", got)
	}
	if f.Redis != (configfile.Redis{URL: "redis://localhost:6379/2", Prefix: "shop", Line: 11}) {
		t.Errorf("redis = %+v", f.Redis)
	}
	f.Config.Destinations = nil
	if !reflect.DeepEqual(f.Config, throttle.Config{MaxWait: 30 * time.Second, MaxQueue: 500, MaxAttempts: 3, MaxBody: 64 << 10,
		Outage: throttle.Outage{Policy: throttle.Refuse, Timeout: 250 * time.Millisecond, Replicas: 3}}) {
		t.Errorf("config = %+v", f.Config)
	}
}

// A field that is added to Config has to be added to the format.
func TestFixtureSetsAllOfConfigThatIsData(t *testing.T) {
	set := map[string]bool{}
	var walk func(reflect.Value)
	walk = func(v reflect.Value) {
		if v.Kind() == reflect.Slice {
			for i := range v.Len() {
				walk(v.Index(i))
			}
		} else if v.Kind() == reflect.Struct {
			for field, value := range v.Fields() {
				if name := v.Type().Name() + "." + field.Name; field.IsExported() && value.Kind() != reflect.Func && value.Kind() != reflect.Interface {
					set[name] = set[name] || !value.IsZero()
					walk(value)
				}
			}
		}
	}
	walk(reflect.ValueOf(everyField(t).Config))
	delete(set, "Config.RefuseAs429") // the proxy always answers so
	delete(set, "Destination.RefuseAs429")
	delete(set, "Config.Observe") // the fixture is run to see its rules enforced
	for name, ok := range set {
		if !ok {
			t.Errorf("the fixture never sets %s", name)
		}
	}
}

const head = "version: 1\nupstream: https://api.example.com\n"

func TestMistakesHaveLineAndCause(t *testing.T) {
	const rules, several = head + "rules:\n  - name: a\n", "version: 1\nupstreams:\n  - {name: a, url: a.example, rules: []}\n"
	for _, c := range []struct {
		text  string
		line  int
		cause string
	}{
		{"", 1, "empty"},
		{"upstream: a.example\nrules: []\n", 1, "no version"},
		{"# c\nversion: 2\nnovelty: 1\n", 2, "version 2, and this release reads only version 1"},
		{"version: one\n", 1, "version: want 1"},
		{"- version: 1\n", 1, "pairs"},
		{"version: 1\nrules: []\n", 1, "address is missing"},
		{head, 2, "no rules and no profile"},
		{head + "rules:\n", 3, "rules has no value"},
		{head + "rule: []\n", 3, `unknown field "rule"`},
		{head + "rules: []\nRules: []\n", 4, "set on line 3"},
		{head + "rules: []\n---\nversion: 1\n", 5, "second YAML document"},
		{head + "rules: []\nplan: pro\n", 4, "no rule names a plan"},
		{head + "rules: []\nmax_queue: 0\n", 4, "1 or more"},
		{head + "rules: []\nmax_queue: 1,5\n", 4, "whole number"},
		{head + "rules: []\nmax_body: 1,5 MiB\n", 4, "want a size"},
		{head + "rules: []\nlimits: {a: 1/s}\n", 4, "there is none"},
		{head + "rules: []\nredis: localhost:6379\n", 4, "redis://"},
		{head + "rules: []\nredis:\n  prefix: a\n", 4, "one of url and url_env"},
		{head + "rules: []\nredis:\n  url_env: THROTTLE_TEST_UNSET\n", 5, "is not set"},
		{head + "rules: []\nredis:\n  url: redis://h\n  outage: panic\n", 6, "keep_to_share"},
		{head + "profile: stripe\nreserves:\n  search: 100%\n", 5, "below 100%"},
		{head + "profile: openai\nlimits:\n  tokens: 30000 TPM\n  requests: 30000 TPM\n", 6, `"requests" counts requests, not tokens`},
		{head + "profile: gihtub\n", 3, "unknown provider"},
		{head + "profile: stripe\nplan: gold\n", 4, `unknown plan "gold"`},
		{head + "profile: stripe\nlimits:\n  glboal: 1/s\n", 5, "it has "},
		{head + "profile: stripe\nrules:\n  - {name: search, plan: live, limit: 1/s}\n", 5, "under limits"},
		{rules, 4, "no limit is set"},
		{rules + "    limt: 1/s\n", 5, `unknown field "limt"`},
		{rules + "    limit: 0/s\n", 5, "the count is 0"},
		{rules + "    limit: 30\n", 5, "want a form"},
		{rules + "    limit: “1/s”\n", 5, "curly quotes"},
		{rules + "    limit: 1/s\n    unit: caf\xe9\n", 6, "UTF-8"},
		{rules + "    limit: 1/s\n    forbid: true\n", 5, "only one of limit, forbid and exempt"},
		{rules + "    exempt: true\n", 5, "needs a pattern, a condition or hours"},
		{rules + "    limit: 1/s\n    plan: pro\n", 2, "needs a plan, one of pro"},
		{rules + "    limit: 1/s\n    reserve: 100%\n", 6, "below 100%"},
		{rules + "    limit: 1/s\n    reserve: 20\n", 6, "20%"},
		{rules + "    limit: 1/s\n    cost: 2\n", 6, "every call would be refused"},
		{rules + "    limit: 1/s\n    during: 9-5\n", 6, "want a form"},
		{rules + "    limit: 1/s\n    alert:\n      spend: 1\n", 7, "unknown field"},
		{rules + "    limit: 1/s\n    match:\n      - /a\n      - /b/{x\n", 8, "match: "},
		{rules + "    limit: 1/s\n    match: GET /a, GET /b\n", 6, "comma"},
		{rules + "    limit: 1/s\n    match: []\n", 6, "empty"},
		{rules + "    limit: 1/s\n    per: query:a, tenant\n", 6, "comma"},
		{rules + "    limit: 1/s\n    per: [header: X-Key]\n", 6, "in quotes"},
		{rules + "    limit: 1/s\n    per: cookie:a\n", 6, "want header:NAME"},
		{rules + "    limit: 1/s\n  - name: A\n    limit: 2/s\n", 6, "the rule on line 4"},
		{rules + "    limit: 1/s\n   per: tenant\n", 6, "not valid YAML"},
		{rules + "    limit: 1/s\n\tper: tenant\n", 6, "not tabs"},
		{rules + "    limit: 1/s\n    match: [GET /a/{id}]\n", 6, "in quotes"},
		{"version: 1\nupstream: *.example.com\n", 2, "in quotes"},
		{head + "max_wait:\u00a01s\nrules: []\n", 3, "non-breaking space"},
		{"version:\u00a01\n# c\nupstream: a.example\n", 1, "non-breaking space"},
		{head + "profile: github.com\n", 3, "unknown provider"},
		{head + "profile: none.yaml\n", 3, "none.yaml"},
		{"```yaml\n" + head, 1, "Markdown fence"},
		{rules + "    limit: 1/s\n    per: *nothing\n", 6, "unknown anchor"},
		{several + "  - {name: A, url: b.example, rules: []}\n", 4, "taken on line 3"},
		{several + "  - {name: b, url: 'https://A.example:443/v2', rules: []}\n", 4, "line 3 has the same host"},
		{several + "  - {url: b.example, rules: []}\n", 4, "needs a name"},
		{several + "  - {name: b/c, url: b.example, rules: []}\n", 4, "one path segment"},
		{several + "  - {name: b, url: 'b.example:99999', rules: []}\n", 4, "port"},
		{several + "rules: []\n", 4, "beside upstreams"},
	} {
		_, err := parse(c.text)
		mistake, ok := errors.AsType[*configfile.Error](err)
		if !ok || mistake.Line != c.line || !strings.Contains(err.Error(), c.cause) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%q\n got %v\nwant one mistake on line %d: %s", c.text, err, c.line, c.cause)
		}
	}
}

func TestErrorsKeepSecrets(t *testing.T) {
	for _, line := range []string{
		"upstream: https://me:hunter2@a.example", "upstream: https://a.example/?key=hunter2", "upstream: https://a.example:x/hunter2",
		"redis: redis://:hunter2/@h", "redis: :hunter2@h", "redis: {url_env: 'redis://:hunter2@h'}",
	} {
		if _, err := parse("version: 1\nrules: []\n" + line); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", line, err)
		}
	}
}

func TestAsPeopleTypeIt(t *testing.T) {
	const clean = head + "max_wait: 1m\nmax_queue: 2000\nrules:\n  - limit: 60/m\n    reserve: 0.25\n    per: [tenant]\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	summary := func(text string) string {
		f := mustParse(t, text)
		return fmt.Sprintf("%+v %s", f.Config, f.Upstreams[0].URL)
	}
	for _, text := range []string{
		"\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"),
		utf16,
		"---\n" + clean + "---\n",
		"Version: '1'\nUPSTREAM: API.Example.com/\nmaxWait: 60 S\nmax-queue: 2,000\nRules:\n  Limit: 60 per minute\n  reserve: 25 %\n  per: Tenant\n",
		head + "max_wait: 1m\nmax_queue: 2_000\nrules:\n  - <<: {limit: 1/s, reserve: .25}\n    limit: 60/m\n    per: tenant\n",
		`{"version": 1, "upstream": "https://api.example.com", "max_wait": "1m", "max_queue": 2000,
			"rules": [{"limit": "60/m", "reserve": 0.25, "per": ["tenant"]}]}`,
	} {
		if got, want := summary(text), summary(clean); got != want {
			t.Errorf("%q\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestZeroMaxWaitNeverWaits(t *testing.T) {
	if wait := mustParse(t, head+"rules: []\nmax_wait: 0\n").Config.MaxWait; wait >= 0 {
		t.Errorf("MaxWait = %v", wait)
	}
}

func TestAliasSharesRules(t *testing.T) {
	f := mustParse(t, "version: 1\nupstreams:\n  - {name: a, url: a.example, rules: &r [limit: 7/s]}\n  - {name: b, url: b.example, rules: *r}\n")
	if got := f.Config.Destinations[1].Rules[0].Limit; got != budget.SlidingWindow(7, time.Second) {
		t.Errorf("limit = %v", got)
	}
}

func TestProfiles(t *testing.T) {
	for _, name := range provider.Names() {
		all, _ := provider.ByName(name)
		for i, want := range all {
			text := "version: 1\nprofile: " + name + "\n"
			if i > 0 {
				text += fmt.Sprintf("upstream: %q", want.Host)
			}
			if got := mustParse(t, text).Config.Destinations[0]; got.Host != want.Host || len(got.Rules) != len(want.Rules) {
				t.Errorf("%s: %s with %d rules, want %s with %d", name, got.Host, len(got.Rules), want.Host, len(want.Rules))
			}
		}
	}
}

func TestRedis(t *testing.T) {
	t.Setenv("THROTTLE_TEST_REDIS", "rediss://:pw@h:1")
	f := mustParse(t, head+"rules: []\nredis: {url_env: THROTTLE_TEST_REDIS, mode: Cluster}\n")
	if f.Redis.URL != "rediss://:pw@h:1" || f.Redis.Mode != configfile.Cluster {
		t.Errorf("redis = %+v", f.Redis)
	}
	if _, err := configfile.Load("testdata/every-field.yaml"); err == nil || !strings.Contains(err.Error(), "names Redis") {
		t.Errorf("Load must not drop Redis in silence: %v", err)
	}
}

func TestBounds(t *testing.T) {
	bomb := "version: 1\na0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	plans := head + "plan: p0\nrules:\n"
	for i := range 33 {
		plans += fmt.Sprintf("  - {plan: p%d, limit: 1/s}\n", i)
	}
	for cause, text := range map[string]string{
		"larger than 256 KiB":  head + strings.Repeat("#", 256<<10),
		"more than 20000":      bomb,
		"or 1 MiB":             "a: &a " + strings.Repeat("x", 100_000) + "\nb: [" + strings.Repeat("*a, ", 20) + "]",
		"nested more than":     "version: 1\nrules: &a [*a]\n",
		"more than 1000 rules": head + "rules:\n" + strings.Repeat("  - limit: 1/s\n", 1001),
		"more than 32 plans":   plans,
		"and 30 more":          head + "rules:\n" + strings.Repeat("  - limit: x\n", 50),
	} {
		if _, err := parse(text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %.200v, want %s", err, cause)
		}
	}
}

// Whatever loads must be fit for throttle.New.
func FuzzParse(f *testing.F) {
	for _, name := range []string{"every-field", "single"} {
		data, err := os.ReadFile("testdata/" + name + ".yaml")
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(data))
	}
	for _, name := range []string{"anthropic", "telegram"} {
		source, _ := provider.Source(name)
		f.Add(string(source))
	}
	f.Fuzz(func(t *testing.T, text string) {
		if file, err := parse(text); err == nil {
			if _, err := throttle.New(file.Config); err != nil {
				t.Error(err)
			}
		}
	})
}
