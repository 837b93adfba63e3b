package sqlitestore

import (
	"testing"
	"time"
)

// If this test fails, the file needs a new version, and a migration from this one.
func TestFileOfVersion1Opens(t *testing.T) {
	path := newPath(t)
	must(t, execute(t, path, `
		CREATE TABLE records (key TEXT PRIMARY KEY, value BLOB, expires INTEGER NOT NULL) WITHOUT ROWID;
		PRAGMA application_id = 1953002100;
		PRAGMA user_version = 1;
		INSERT INTO records VALUES ('0:0', x'01000000000080e0e2e1a590f4c634000002040000000280e0e2e1a590f4c6340628f5772f', 1893456060); -- 3 spent at the start of 2030`).Close())
	s := open(t, path)
	s.backend.now = func() time.Time { return time.Date(2030, 1, 1, 0, 0, 30, 0, time.UTC) }
	wantLeft(t, s, 96)
}
