//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/throttle/throttle/throttletest"
)

func TestQuotaInSQLiteSurvivesAKill(t *testing.T) {
	text := serve(t, throttletest.Enforcing()) + "rules: [{name: daily, limit: 5/day}]\nsqlite: quota.db\n"
	config := tempFile(t, text)
	path := filepath.Join(filepath.Dir(config), "quota.db")
	out, err := command(t, "proxy", "--config", config, "--check").CombinedOutput()
	if _, missing := os.Stat(path); err != nil || !strings.Contains(string(out), path) || missing == nil {
		t.Errorf("--check must name the file, and not create it: %v\n%s", err, out)
	}

	first := startProxy(t, config)
	before := first.passes(3)
	first.signal(syscall.SIGKILL)
	second := startProxy(t, config)
	if after := second.passes(5); before != 3 || after != 2 {
		t.Errorf("%d calls went before the kill and %d after, want 3 and 2", before, after)
	}

	write(t, config, strings.Replace(text, "quota.db", "missing/quota.db", 1))
	second.signal(syscall.SIGHUP)
	if line := second.await("reload failed"); !strings.Contains(line.Error, "sqlite needs a restart") {
		t.Errorf("the reload said %+v", line)
	}
	out, err = command(t, "proxy", "--config", config, "--listen", "0").CombinedOutput()
	if err == nil || !strings.Contains(string(out), ":4: ") || !strings.Contains(string(out), "does not exist") {
		t.Errorf("with a missing folder: %v\n%s", err, out)
	}
}
