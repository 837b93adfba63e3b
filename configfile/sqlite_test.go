package configfile_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/throttle/throttle/configfile"
)

const beforeSQLite = "version: 1\nupstreams: [{name: api, url: \"https://api.example.com\", rules: []}]\n"

func TestSQLitePaths(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	t.Setenv("USERPROFILE", dir)
	for line, want := range map[string]string{
		"sqlite: quota.db":                      filepath.Join("etc", "app", "quota.db"),
		"SQLite:  \" ../My Data/Q.db \"\r":      filepath.Join("etc", "My Data", "Q.db"),
		"sqlite: ~/quota.db":                    filepath.Join(dir, "quota.db"),
		"sqlite: " + filepath.Join(dir, "a.db"): filepath.Join(dir, "a.db"),
	} {
		f, err := configfile.Parse(filepath.Join("etc", "app", "throttle.yaml"), strings.NewReader(beforeSQLite+line+"\n"))
		if err != nil || f.SQLite != (configfile.SQLite{Path: want, Line: 3}) {
			t.Errorf("%q gave %+v, %v", line, f, err)
		}
	}
}

func TestSQLiteMistakes(t *testing.T) {
	for lines, want := range map[string]string{
		"sqlite: true":                           ":3: sqlite: want the path",
		"sqlite: sqlite:///quota.db":             ":3: sqlite: want the path",
		`sqlite: ":memory:"`:                     ":3: sqlite: want the path",
		"sqlite: ${DATA}/quota.db":               ":3: sqlite: environment variables",
		"sqlite: {path: quota.db}":               ":3: sqlite: want a single value",
		"sqlite:":                                ":3: sqlite",
		"sqlite: a.db\nredis: redis://localhost": ":4: budgets are kept in one store",
		"sqlite: a.db":                           ":3: the file names SQLite",
	} {
		path := filepath.Join(t.TempDir(), "throttle.yaml")
		if err := os.WriteFile(path, []byte(beforeSQLite+lines), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := configfile.Load(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", lines, err, want)
		}
	}
}
