package riverthrottle_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

// startPostgres starts a server that listens only on a socket of its own, and returns its URL.
func startPostgres(t *testing.T) string {
	programs, _ := filepath.Glob("/usr/lib/postgresql/*/bin/pg_ctl") // Debian keeps it off the PATH
	if onPath, err := exec.LookPath("pg_ctl"); err == nil {
		programs = append(programs, onPath)
	}
	switch {
	case len(programs) == 0 && os.Getenv("CI") != "":
		t.Fatal("Postgres is not installed")
	case len(programs) == 0:
		t.Skip("it needs Postgres: apt-get install postgresql")
	}
	dir, err := os.MkdirTemp("", "pg") //nolint:usetesting // another user must reach it, by a short path
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })

	run := func(command ...string) {
		cmd := exec.CommandContext(context.Background(), command[0], command[1:]...)
		cmd.Dir = dir
		if output, err := cmd.CombinedOutput(); err != nil {
			serverLog, _ := os.ReadFile(filepath.Join(dir, "log"))
			t.Fatalf("%v: %v\n%s%s", command, err, output, serverLog)
		}
	}
	pgCtl := []string{programs[len(programs)-1], "--pgdata", filepath.Join(dir, "data")}
	if os.Geteuid() == 0 { // Postgres refuses to run as root
		run("chown", "nobody", dir)
		pgCtl = append([]string{"runuser", "--user", "nobody", "--"}, pgCtl...)
	}
	control := func(arguments ...string) { run(append(slices.Clip(pgCtl), arguments...)...) }
	control("initdb", "--options", "--username test --auth trust --no-sync --no-locale --encoding UTF8")
	control("start", "--log", filepath.Join(dir, "log"), "--options", "-c listen_addresses= -c fsync=off -k "+dir)
	t.Cleanup(func() { control("stop", "--mode", "immediate") })
	return "postgres://test@/postgres?host=" + dir
}
