package sqlitestore

import (
	"context"
	"errors"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/throttle/throttle/store/ledger"
)

const (
	// expiryStep is the seconds to which expiry times are rounded up, so that most
	// writes leave the index of them alone.
	expiryStep = 16
	// sweepSize is how many expired records one transaction may delete, beyond as
	// many as it writes. It keeps the first call after a long break quick.
	sweepSize = 200
)

// A backend is the ledger's view of the file.
type backend struct {
	path string
	now  func() time.Time

	turn    chan struct{} // a lock, which a context can give up on, for what follows
	file    *file         // nil if it has been deleted and could not be made again
	closed  bool
	sweptAt int64 // the last second in which no expired record was left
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

	values, expiries := make([][]byte, len(keys)), make(map[string]int64, len(keys))
	for i, key := range keys {
		if values[i], expiries[key], err = f.read(key); err != nil {
			return err
		}
	}
	now := b.now()
	records, err := change(now, values)
	if err != nil {
		return err
	}
	for _, r := range records {
		if err := f.write(r, expiries[r.Key]); err != nil {
			return err
		}
	}
	if err := b.sweep(now.Unix(), sweepSize+len(records)); err != nil {
		return err
	}
	return f.commit.Exec()
}

// sweep deletes up to n expired records.
func (b *backend) sweep(now int64, n int) error {
	if now == b.sweptAt {
		return nil
	}
	f := b.file
	if err := errors.Join(f.expire.BindInt64(1, now), f.expire.BindInt(2, n), f.expire.Exec()); err != nil {
		return err
	}
	if f.conn.Changes() < int64(n) {
		b.sweptAt = now
	}
	return nil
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

type statements struct{ begin, commit, get, update, put, expire *sqlite3.Stmt }

func (s *statements) prepare(conn *sqlite3.Conn) (err error) {
	for statement, sql := range map[**sqlite3.Stmt]string{
		&s.begin:  `BEGIN IMMEDIATE`,
		&s.commit: `COMMIT`,
		&s.get:    `SELECT value, expires FROM records WHERE key = ?1`,
		&s.update: `UPDATE records SET value = ?2 WHERE key = ?1`,
		&s.put:    `INSERT OR REPLACE INTO records (key, value, expires) VALUES (?1, ?2, ?3)`,
		&s.expire: `DELETE FROM records WHERE key IN (SELECT key FROM records WHERE expires < ?1 LIMIT ?2)`,
	} {
		if *statement, _, err = conn.PrepareFlags(sql, sqlite3.PREPARE_PERSISTENT); err != nil {
			return err
		}
	}
	return nil
}

// read returns nil and zero for a key that has no record.
func (s *statements) read(key string) (value []byte, expires int64, err error) {
	if err := s.get.BindText(1, key); err != nil {
		return nil, 0, err
	}
	if s.get.Step() {
		value, expires = s.get.ColumnBlob(0, []byte{}), s.get.ColumnInt64(1)
	}
	return value, expires, s.get.Reset()
}

// write saves a record that has had the given expiry until now.
func (s *statements) write(r ledger.Record, had int64) error {
	statement := s.update
	if expires := (r.Expires.Unix()/expiryStep + 1) * expiryStep; expires != had {
		statement = s.put
		if err := statement.BindInt64(3, expires); err != nil {
			return err
		}
	}
	if err := errors.Join(statement.BindText(1, r.Key), statement.BindBlob(2, r.Value)); err != nil {
		return err
	}
	return statement.Exec()
}
