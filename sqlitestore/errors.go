package sqlitestore

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/ncruces/go-sqlite3"

	"github.com/throttle/throttle/budget"
)

// A setupError is one that lasts until somebody changes something.
type setupError struct{ error }

func (e setupError) Unwrap() []error { return []error{e.error, budget.ErrStoreSetup} }

func setupErrorf(format string, args ...any) error { return setupError{fmt.Errorf(format, args...)} }

// explain names the file and the cause. What it does not mark as a fault of the
// set-up, such as a full disk, may pass, and so is an outage.
func explain(path string, err error) error {
	switch {
	case errors.Is(err, sqlite3.NOTADB):
		err = setupErrorf("the file is damaged or is not a throttle store: %w", err)
	case errors.Is(err, sqlite3.CORRUPT), errors.Is(err, sqlite3.ERROR): // ERROR: a table is missing
		err = setupErrorf("the file is damaged; delete it to start afresh: %w", err)
	case errors.Is(err, sqlite3.FULL), errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		err = fmt.Errorf("the disk is full: %w", err)
	case errors.Is(err, sqlite3.READONLY), errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		err = setupErrorf("the file and its folder must be writable: %w", err)
	case errors.Is(err, sqlite3.BUSY):
		err = fmt.Errorf("another process keeps the file locked: %w", err)
	}
	return fmt.Errorf("sqlitestore: %s: %w", path, err)
}
