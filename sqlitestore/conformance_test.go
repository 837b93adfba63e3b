package sqlitestore

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/throttle/throttle/store"
	"github.com/throttle/throttle/store/storetest"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	storetest.Run(t, func(t *testing.T, now func() time.Time) store.Store {
		s := open(t, newPath(t))
		s.backend.now = now
		return s
	})
}

func newPath(t *testing.T) string { return filepath.Join(t.TempDir(), "throttle.db") }

func open(t *testing.T, path string) *Store {
	t.Helper()
	s, err := Open(path)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
