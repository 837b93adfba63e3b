package main

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/driver"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"
)

// jobsFile is River's database, which one process has to itself.
type jobsFile struct{ db *sql.DB }

func openJobs(ctx context.Context, path string) (jobsFile, error) {
	const pragmas = "?_pragma=busy_timeout(2000)&_pragma=locking_mode(exclusive)&_pragma=journal_mode(wal)&_pragma=synchronous(normal)"
	db, err := driver.Open("file:" + url.PathEscape(path) + pragmas)
	if err != nil {
		return jobsFile{}, err
	}
	db.SetMaxOpenConns(1) // as River asks, on SQLite
	if err = migrate(ctx, db); errors.Is(err, sqlite3.BUSY) {
		err = fmt.Errorf("another process is using %s", path)
	}
	if err != nil {
		db.Close()
	}
	return jobsFile{db}, err
}

func migrate(ctx context.Context, db *sql.DB) error {
	if _, err := db.ExecContext(ctx, `CREATE TABLE IF NOT EXISTS campaign (digest BLOB NOT NULL)`); err != nil {
		return err
	}
	migrator, err := rivermigrate.New(riversqlite.New(db), &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	if err == nil {
		_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	}
	return err
}

var errOtherCampaign = errors.New("holds a campaign with other recipients or another text")

// enqueue adds a job for each token, all or none, unless an earlier run has.
func (f jobsFile) enqueue(ctx context.Context, client *river.Client[*sql.Tx], tokens []string, text string) (added bool, err error) {
	tx, err := f.db.BeginTx(ctx, nil)
	if err != nil {
		return false, err
	}
	defer tx.Rollback() //nolint:errcheck // it does nothing after Commit

	digest := sha256.Sum256([]byte(strings.Join(slices.Sorted(slices.Values(tokens)), " ") + "\n" + text))
	var same bool
	switch err := tx.QueryRowContext(ctx, `SELECT digest = ? FROM campaign`, digest[:]).Scan(&same); {
	case err == nil && !same:
		return false, errOtherCampaign
	case !errors.Is(err, sql.ErrNoRows):
		return false, err
	}
	for chunk := range slices.Chunk(tokens, 1000) {
		inserts := make([]river.InsertManyParams, len(chunk))
		for i, token := range chunk {
			inserts[i].Args = push{Token: token, Text: text}
		}
		if _, err := client.InsertManyFastTx(ctx, tx, inserts); err != nil {
			return false, err
		}
	}
	if _, err := tx.ExecContext(ctx, `INSERT INTO campaign VALUES (?)`, digest[:]); err != nil {
		return false, err
	}
	return true, tx.Commit()
}

// takeOver frees the jobs and the leadership of a process that was killed, and returns
// how many jobs it was running. River does that only after an hour, since it cannot
// know that the process is gone. We can, as we hold the file's lock.
func (f jobsFile) takeOver(ctx context.Context) (running int64, err error) {
	result, err := f.db.ExecContext(ctx, `DELETE FROM river_leader;
		UPDATE river_job SET state = 'available', attempt = attempt - 1 WHERE state = 'running'`)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// count returns how many of the campaign's jobs have yet to end, and how many have failed.
func (f jobsFile) count(ctx context.Context) (left, failed int, err error) {
	err = f.db.QueryRowContext(ctx, `SELECT
		(SELECT count(*) FROM river_job WHERE queue = ?1 AND state IN ('available', 'retryable', 'running', 'scheduled')),
		(SELECT count(*) FROM river_job WHERE queue = ?1 AND state IN ('cancelled', 'discarded'))`, campaignQueue).Scan(&left, &failed)
	return left, failed, err
}
