package sqlitestore

import (
	"context"
	"errors"
	"time"

	"github.com/throttle/throttle/store/ledger"
)

// A backend is the ledger's view of the file.
type backend struct {
	path string
	now  func() time.Time

	turn    chan struct{} // a lock, which a context can give up on, for what follows
	file    *file         // nil if it has been deleted and could not be made again
	closed  bool
	sweeper sweeper
}

// Transact implements [ledger.Backend].
func (b *backend) Transact(ctx context.Context, keys []string, change ledger.Change) error {
	select {
	case b.turn <- struct{}{}:
		defer func() { <-b.turn }()
	case <-ctx.Done():
		return explain(b.path, ctx.Err())
	}
	err := b.checkFile(ctx)
	if err == nil {
		err = b.transact(ctx, keys, change)
	}
	if err != nil {
		return explain(b.path, err)
	}
	return nil
}

// checkFile follows the path to a new file if the old one has been deleted or
// replaced, since writes to that would go on succeeding. The Transports then find
// that the store has lost its state, and tell it what they have spent.
func (b *backend) checkFile(ctx context.Context) (err error) {
	if b.closed {
		return setupErrorf("the store is closed")
	}
	if b.file != nil && gone(b.path, b.file.info) {
		_ = b.file.close() // nothing in it matters now
		b.file = nil
	}
	if b.file == nil {
		if b.file, err = openFile(ctx, b.path); err != nil {
			return err
		}
	}
	return b.file.checkSideFiles()
}

func (b *backend) transact(ctx context.Context, keys []string, change ledger.Change) error {
	f := b.file
	// Only the wait for the lock can be given up on. The rest is brief.
	f.conn.SetInterrupt(ctx)
	err := f.begin.Exec()
	f.conn.SetInterrupt(context.Background())
	if err != nil {
		return errors.Join(err, ctx.Err())
	}
	defer func() {
		if !f.conn.GetAutocommit() {
			_ = f.conn.Exec(`ROLLBACK`) // the error that led here says more
		}
	}()

	values, absent := make([][]byte, len(keys)), 0
	for i, key := range keys {
		if values[i], err = f.read(key); err != nil {
			return err
		} else if values[i] == nil {
			absent++
		}
	}
	now := b.now()
	records, err := change(now, values)
	if err != nil {
		return err
	}
	for _, r := range records {
		if err := f.write(r.Key, r.Value, r.Expires.Unix()); err != nil {
			return err
		}
	}
	if err := b.sweeper.sweep(f, now.Unix(), absent); err != nil {
		return err
	}
	return f.commit.Exec()
}

func (b *backend) close() error {
	b.turn <- struct{}{}
	defer func() { <-b.turn }()
	f := b.file
	if b.file, b.closed = nil, true; f == nil {
		return nil
	}
	if err := f.close(); err != nil {
		return explain(b.path, err)
	}
	return nil
}
