package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/client"
	"github.com/throttle/throttle/examples/facebook-messaging/standin"
	"github.com/throttle/throttle/provider"
	"github.com/throttle/throttle/throttletest"
)

var token = standin.Token("1001")

func expectOutput(t *testing.T, output string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(output) {
			t.Errorf("no %q in:\n%s", pattern, output)
		}
	}
}

func TestDemonstration(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		start := time.Now()
		if err := run(t.Context(), nil, "", standin.New(), &out); err != nil || time.Since(start) > 15*time.Second {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
		expectOutput(t, out.String(), `\nplain +\d+ +\d{3} +\d{3} `, `\nthrottle +749 +0 +0 .* 30 of 30`,
			`\d+ of 750 sent`, `code 613, subcode 2018338`, `retries by throttle: 0\n`)
	})
}

func TestDemonstrationFailsIfOurClientLosesMessages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		unthrottled := func(base http.RoundTripper, _ *slog.Logger) (*client.Client, error) {
			return &client.Client{Client: &http.Client{Transport: base}}, nil
		}
		err := demonstrate(t.Context(), log.New(io.Discard, "", 0), unthrottled)
		expectOutput(t, fmt.Sprint(err), `lost \d{3} messages`)
	})
}

func TestRepliesOvertakeTheCampaign(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		graph := standin.New()
		c, err := newClient(graph, slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		o := sendTraffic(t.Context(), log.New(io.Discard, "", 0), c.Client, graph)
		if len(o.replies) != pages*repliesEach || slices.Max(o.replies) > 150*time.Millisecond {
			t.Errorf("replies took %v, want about a round trip each", o.replies)
		}
	})
}

// recipientsFile lists the IDs 1 to n, and then the extra lines.
func recipientsFile(t *testing.T, n int, extra ...string) string {
	t.Helper()
	lines := []string{"\uFEFFpsid"}
	for i := range n {
		lines = append(lines, fmt.Sprint(i+1))
	}
	path := filepath.Join(t.TempDir(), "recipients.csv")
	if err := os.WriteFile(path, []byte(strings.Join(append(lines, extra...), "\r\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// runOn returns all that a user would see, the log included.
func runOn(ctx context.Context, t *testing.T, graph http.RoundTripper, token string, args ...string) string {
	t.Helper()
	var out, logged strings.Builder
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged)
	err := run(ctx, args, token, graph, &out)
	synctest.Wait()
	output := fmt.Sprint(logged.String(), out.String(), "error: ", err)
	if secret := strings.TrimSpace(token); secret != "" && strings.Contains(output, secret) {
		t.Errorf("the token shows in:\n%s", output)
	}
	return output
}

func TestACampaignLargerThanTheQueueAndLongerThanMaxWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const n = 12_000
		graph, start := standin.New(), time.Now()
		output := runOn(t.Context(), t, graph, " "+token+"\r\n", recipientsFile(t, n), "Hello")
		expectOutput(t, output, `sent 12000, throttled 0, failed 0`, `error: <nil>`)
		if got := graph.Counts(); got != (standin.Counts{Delivered: n}) || time.Since(start) < 5*time.Minute {
			t.Errorf("got %+v in %v", got, time.Since(start))
		}
	})
}

func TestSlowAnswersDoNotHoldACampaignBack(t *testing.T) {
	expectShareOfLimit(t, 200*time.Millisecond, 0.95)
	expectShareOfLimit(t, 400*time.Millisecond, 0.9) // longer than the slack of 300 ms
}

func expectShareOfLimit(t *testing.T, service time.Duration, share float64) {
	synctest.Test(t, func(t *testing.T) {
		const n, allowed = 9000, 1000
		graph := throttletest.New(throttletest.Config{
			Limits:  []throttletest.Limit{{Algorithm: throttletest.SlidingLog(allowed, time.Second)}},
			Network: throttletest.Network{Delay: 30 * time.Millisecond, Service: service},
			Accept: func(w http.ResponseWriter, _ *http.Request, _ throttletest.Verdict) {
				fmt.Fprint(w, `{"message_id":"m"}`)
			},
		})
		c, err := newClient(graph, slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		meta := provider.Meta().WithLimit("messenger-send", budget.SlidingWindow(allowed, time.Second))
		if err := c.Throttle.Reload(throttle.Config{Destinations: []throttle.Destination{meta}}); err != nil {
			t.Fatal(err)
		}
		start, owner := time.Now(), page{client: c.Client, id: "me", token: token}
		owner.campaign(t.Context(), slices.Repeat([]string{"1"}, n), func(int) message { return message{Text: "Hello"} }, func(_ string, err error) {
			if err != nil {
				t.Error(err)
			}
		})
		if rate := n / time.Since(start).Seconds(); rate < share*allowed || graph.Counts().Refused > 0 {
			t.Errorf("sent %.0f a second of %d, with %+v", rate, allowed, graph.Counts())
		}
	})
}

// blocked answers as Meta does when a Page has spent its daily quota.
type blocked struct {
	until time.Time
	then  http.RoundTripper
}

func (b blocked) RoundTrip(r *http.Request) (*http.Response, error) {
	if !time.Now().Before(b.until) {
		return b.then.RoundTrip(r)
	}
	r.Body.Close()
	return &http.Response{
		StatusCode: http.StatusBadRequest,
		Header: http.Header{
			"Content-Type":              {"application/json"},
			"X-Business-Use-Case-Usage": {`{"1001":[{"type":"messenger","call_count":100,"estimated_time_to_regain_access":20}]}`},
		},
		Body: io.NopCloser(strings.NewReader(`{"error":{"code":80006,"message":"Too many calls"}}`)),
	}, nil
}

func TestACampaignSitsOutALongBlock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := blocked{until: time.Now().Add(20 * time.Minute), then: standin.New()}
		output := runOn(t.Context(), t, network, token, recipientsFile(t, 300), "Hello")
		expectOutput(t, output, `throttle: pause`, `sent 300, throttled [1-9]\d*, failed 0`, `error: <nil>`)
	})
}

func TestFailuresAreNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		output := runOn(t.Context(), t, standin.New(), token, recipientsFile(t, 2, standin.OffLimits), "Hello")
		expectOutput(t, output, standin.OffLimits+`: code 613, subcode 2018338`, `sent 2, throttled 0, failed 1`, `error: 1 of 3`)
	})
}

func TestABadTokenStopsTheCampaign(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		output := runOn(t.Context(), t, standin.New(), "EAAwrong", recipientsFile(t, 500), "Hello")
		expectOutput(t, output, `access token \[token\]`, `not tried: the last 3\d\d recipients, from 1\d\d on`, `error: the token .* was rejected`)
	})
}

func TestAnInterruptedCampaignSaysWhereItStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, interrupt := context.WithCancel(t.Context())
		time.AfterFunc(1500*time.Millisecond, interrupt)
		output := runOn(ctx, t, standin.New(), token, recipientsFile(t, 500), "Hello")
		expectOutput(t, output, `not tried: the last \d+ recipients`, `error: context canceled`)
	})
}

func TestMistakesSendNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		graph, file := standin.New(), recipientsFile(t, 2)
		refused := func(want, token string, args ...string) {
			t.Helper()
			expectOutput(t, runOn(t.Context(), t, graph, token, args...), `^error: .*`+want)
		}
		refused(`set PAGE_ACCESS_TOKEN`, " ", file, "Hello")
		refused(`and the text`, token, file)
		refused(`in quotes`, token, file, "Hello", "there")
		refused(`text is empty`, token, file, " ")
		refused(`not among the arguments`, token, token, file)
		refused(`open .*missing`, token, file+".missing", "Hello")
		refused(`recipients.csv: line 4:`, token, recipientsFile(t, 2, token), "Hello")
		if got := graph.Counts(); got != (standin.Counts{}) {
			t.Errorf("got %+v", got)
		}
	})
}
