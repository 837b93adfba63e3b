package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/throttle/throttle/provider"
)

func TestPrintedProfileCanBeEditedAndLoaded(t *testing.T) {
	printed, err := command(t, "profile", "GitHub").Output()
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	edited := write(t, filepath.Join(dir, "mine.yaml"), strings.Replace(string(printed), "500/h", "777/h", 1))
	for _, file := range []string{edited, write(t, filepath.Join(dir, "throttle.yaml"), "version: 1\nprofile: ./mine.yaml\n")} {
		if out, err := command(t, "proxy", "--check", "--config", file).CombinedOutput(); err != nil || !strings.Contains(string(out), "777/1h") {
			t.Errorf("%s: %v\n%s", file, err, out)
		}
	}
}

func TestProfileListsTheNames(t *testing.T) {
	if out, err := command(t, "profile").Output(); err != nil || strings.Join(provider.Names(), "\n")+"\n" != string(out) {
		t.Errorf("got %q, %v", out, err)
	}
	if out, err := command(t, "profile", "gihtub").CombinedOutput(); err == nil || !strings.Contains(string(out), "github") {
		t.Errorf("got %q, %v", out, err)
	}
}
