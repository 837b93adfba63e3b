package configfile_test

import (
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/configfile"
)

// readWithProfile reads a config file that has acme.yaml beside it.
func readWithProfile(t *testing.T, config, profile string) (*configfile.File, error) {
	dir := t.TempDir()
	for name, text := range map[string]string{"throttle.yaml": config, "acme.yaml": profile} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("version: 1\n"+text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return configfile.Read(filepath.Join(dir, "throttle.yaml"))
}

func TestProfileInAFile(t *testing.T) {
	f, err := readWithProfile(t, "upstream: sms.eu.acme.example\nprofile: acme.yaml\nlimits: {sms: 7/s}", `
upstreams:
  - {name: mail, url: mail.*.acme.example, rules: [{name: mail, limit: 1/s}]}
  - {name: sms, url: sms.*.acme.example, rules: [{name: sms, per: "func:meta.owner", limit: 2/s}]}`)
	if err != nil {
		t.Fatal(err)
	}
	if d := f.Config.Destinations[0]; d.Host != "sms.eu.acme.example" || d.Rules[0].Name != "sms" || d.Rules[0].Limit.Size() != 7 {
		t.Errorf("got %+v", d)
	}
}

func TestMistakeInAProfileNamesItsFile(t *testing.T) {
	_, err := readWithProfile(t, "profile: ./acme.yaml", "upstream: acme.example\nrules:\n  - limit: fast")
	mistake, ok := errors.AsType[*configfile.Error](err)
	if !ok || filepath.Base(mistake.File) != "acme.yaml" || mistake.Line != 4 || strings.Contains(err.Error(), "\n") {
		t.Errorf("got %v", err)
	}
}

func TestSignsOverrideTheProfiles(t *testing.T) {
	d := mustParse(t, `
version: 1
profile: slack
signs: [{if: {"body:error": message_limit_exceeded}, kind: throttled, pause: post-workspace}]`).Config.Destinations[0]
	for code, want := range map[string]throttle.Kind{"message_limit_exceeded": throttle.Throttled, "ratelimited": throttle.Throttled, "not_found": throttle.Passed} {
		req, _ := http.NewRequest(http.MethodPost, "https://slack.com/api/chat.postMessage", nil)
		resp := &http.Response{StatusCode: http.StatusOK, Request: req, Body: io.NopCloser(strings.NewReader(`{"error":"` + code + `"}`))}
		if got := d.Classify(throttle.NewReply(resp)).Kind; got != want {
			t.Errorf("%s: got %v, want %v", code, got, want)
		}
	}
}
