package throttle_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/throttletest"
)

func sendsOf(hosts ...string) (all []throttle.Destination) {
	for _, host := range hosts {
		all = append(all, throttle.Destination{Host: host, Rules: []throttle.Rule{
			{Name: "send", Match: []string{"/v1/send"}, Limit: budget.SlidingWindow(1000, time.Second)},
		}})
	}
	return all
}

func callMany(t *testing.T, tr *throttle.Transport, n int, url string) {
	for range n {
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+url, nil)
		resp, err := tr.RoundTrip(req)
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
	}
	synctest.Wait()
}

func neverMatched(tr *throttle.Transport) (hosts []string) {
	for _, d := range tr.Stats().Destinations {
		if d.NeverMatched {
			hosts = append(hosts, d.Host)
		}
	}
	return hosts
}

func TestRulesThatMatchNothingAreReportedOnce(t *testing.T) {
	type calls struct {
		n   int
		url string
	}
	chat := sendsOf("chat.example", "hooks.chat.example")
	both := slices.Concat(chat, sendsOf("api.mail.example"))
	for name, tt := range map[string]struct {
		destinations []throttle.Destination
		calls        []calls
		marked       []string
		detail       string
	}{
		"another base path":       {both, []calls{{1, "api.mail.example/v1/send"}, {200, "chat.example/secret/v1/send"}}, []string{"chat.example"}, "other paths"},
		"under a wildcard":        {sendsOf("*.shop.example"), []calls{{20, "a.shop.example/x"}, {20, "b.shop.example/x"}}, []string{"*.shop.example"}, "other paths"},
		"another host":            {chat, []calls{{200, "localhost:8080/secret"}}, []string{"chat.example", "hooks.chat.example"}, "localhost:8080"},
		"beside one that works":   {both, []calls{{1, "chat.example/v1/send"}, {200, "www.mail.example/v1/send"}}, []string{"api.mail.example"}, "www.mail.example"},
		"beside an idle one":      {both, []calls{{200, "www.mail.example/v1/send"}}, []string{"api.mail.example"}, "www.mail.example"},
		"after many other calls":  {both, []calls{{1, "chat.example/v1/send"}, {130, "other.example/"}, {40, "mail.example/"}}, []string{"api.mail.example"}, "such as mail.example"},
		"a few calls first":       {chat, []calls{{31, "chat.example/login"}, {31, "other.example/"}, {1, "chat.example/v1/send"}, {200, "chat.example/login"}}, nil, ""},
		"a spare host":            {chat, []calls{{1, "chat.example/v1/send"}, {200, "files.chat.example/"}}, nil, ""},
		"idle beside other calls": {both, []calls{{1, "chat.example/v1/send"}, {200, "other.example/"}}, nil, ""},
		"a host without rules":    {append(sendsOf("chat.example"), throttle.Destination{Host: "files.chat.example"}), []calls{{200, "files.chat.example/"}}, nil, ""},
		"nothing to limit": {
			[]throttle.Destination{{Host: "chat.example", Rules: []throttle.Rule{{Match: []string{"/admin/"}, Forbid: true}}}},
			[]calls{{200, "chat.example/"}, {200, "other.example/"}}, nil, "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var events []throttle.Event
				tr, err := throttle.New(throttle.Config{
					Base: throttletest.New(throttletest.Config{}), Destinations: tt.destinations,
					OnEvent: func(e throttle.Event) { events = append(events, e) },
				})
				if err != nil {
					t.Fatal(err)
				}
				for _, c := range tt.calls {
					callMany(t, tr, c.n, c.url)
				}
				if marked := neverMatched(tr); !slices.Equal(marked, tt.marked) || len(events) != min(1, len(marked)) {
					t.Fatalf("marked %v, want %v; events %v", marked, tt.marked, events)
				}
				for _, e := range events {
					if e.Kind != throttle.EventNoMatch || e.Host != tt.marked[0] || !strings.Contains(e.Detail, tt.detail) || strings.Contains(e.Detail, "secret") {
						t.Errorf("got %+v", e)
					}
				}
			})
		})
	}
}

func TestNeverMatchedClears(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr, err := throttle.New(throttle.Config{Base: throttletest.New(throttletest.Config{}), Destinations: sendsOf("api.chat.example")})
		if err != nil {
			t.Fatal(err)
		}
		expect := func(step string, hosts ...string) {
			if got := neverMatched(tr); !slices.Equal(got, hosts) {
				t.Errorf("%s: got %v, want %v", step, got, hosts)
			}
		}
		callMany(t, tr, 40, "chat.example/send")
		expect("with the wrong host", "api.chat.example")
		if err := tr.Reload(throttle.Config{Destinations: sendsOf("chat.example")}); err != nil {
			t.Fatal(err)
		}
		expect("with the host corrected")
		callMany(t, tr, 40, "chat.example/send")
		expect("with the wrong path", "chat.example")
		callMany(t, tr, 1, "chat.example/v1/send")
		time.Sleep(time.Hour)
		expect("long after a match")
		if d := tr.Stats().Destinations[1]; d.Unruled != 40 || d.Sent != 41 {
			t.Errorf("got %+v", d)
		}
	})
}
