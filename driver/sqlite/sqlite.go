// Package sqlite stores the engine and the lanes in one SQLite file, which any
// number of processes on one host may share. It needs no cgo.
//
// The file must be on a local disk: SQLite's write-ahead log does not work over
// a network file system or a folder shared with a virtual machine.
package sqlite

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/wb-local/wb-local/driver"
	"github.com/wb-local/wb-local/internal/migrate"
)

//go:embed migrations/*.sql
var migrations embed.FS

// Config holds the optional settings of Open.
type Config struct {
	// Migrations are the application's own, applied after ours.
	Migrations []driver.Migrations

	// ClockOffset is added to the store's clock, so that tests need not wait
	// out a lease. Nil adds nothing.
	ClockOffset func() time.Duration
}

// Driver is an open SQLite database. Our tables are named wb_*, River's river_*.
type Driver struct {
	reader
	db    *sql.DB
	river *riversqlite.Driver
}

var _ driver.Driver[*sql.Tx] = (*Driver)(nil)

// Open opens or creates the database at path, and brings its schema up to date.
func Open(ctx context.Context, path string, config Config) (*Driver, error) {
	d, err := open(ctx, path, config)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	return d, nil
}

func open(ctx context.Context, path string, config Config) (*Driver, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := refuseEmptied(path); err != nil {
		return nil, err
	}
	createPrivately(path)
	db := sql.OpenDB(newRouter(path))
	db.SetMaxIdleConns(maxIdleSessions)
	d := &Driver{reader: reader{db, clock(config.ClockOffset)}, db: db, river: riversqlite.New(db)}
	if err := d.migrate(ctx, config.Migrations); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	if mark := usedMark(path); !hasContent(mark) {
		if file, err := os.OpenFile(mark, os.O_WRONLY, 0); err == nil { // not for a reader who may not write
			_, _ = file.WriteString("used\n")
			_ = file.Close()
		}
	}
	return d, nil
}

// usedMark names the lock file whose content tells an emptied database from a new one.
func usedMark(path string) string { return realPath(path) + "-write" }

func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

// refuseEmptied fails if the database was emptied, or removed while in use.
// SQLite would start anew, and forget who owns each lane.
func refuseEmptied(path string) error {
	path = realPath(path)
	// In this order, because a new database gets its first page before its log does.
	if hasContent(path+"-wal") && !hasContent(path) {
		return fmt.Errorf("the database is empty or missing, but its log is not; end the processes that use it, then remove %s-wal and restore a backup or start anew", path)
	}
	isEmpty := func() bool {
		info, err := os.Stat(path)
		return err == nil && info.Size() == 0
	}
	// Twice, because another process may be making and marking a new one.
	if isEmpty() && hasContent(usedMark(path)) && isEmpty() {
		return errors.New("the database has been emptied; restore it from a backup, or remove it to start anew")
	}
	return nil
}

func hasContent(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Size() > 0
}

// createPrivately makes a missing database readable by its user alone, as its
// log will then be. It links a file into place, since closing a descriptor of
// the database would drop this process's locks. Any failure is SQLite's to report.
func createPrivately(path string) {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return
	}
	_ = os.Truncate(usedMark(path), 0) // of a database that was removed on purpose
	if empty, err := os.CreateTemp(filepath.Dir(path), ".new-*"); err == nil {
		_, _, _ = empty.Close(), os.Link(empty.Name(), path), os.Remove(empty.Name())
	}
}

func (d *Driver) migrate(ctx context.Context, extra []driver.Migrations) error {
	qualify := func(query string) string { return strings.ReplaceAll(query, "wb.", "wb_") }
	plan, err := migrate.New(d.River(), qualify, migrations, extra)
	if err != nil {
		return err
	}
	if pending, err := plan.Pending(ctx, d.river.GetExecutor()); err != nil || !pending {
		return err
	}
	river, err := plan.RiverMigrator()
	if err != nil {
		return err
	}
	// The write transaction is the lock, and makes the whole change atomic.
	return d.Transact(ctx, func(ctx context.Context, tx *sql.Tx) error {
		if pending, err := plan.Pending(ctx, d.river.UnwrapExecutor(tx)); err != nil || !pending {
			return err
		}
		//nolint:staticcheck // deprecated only because Postgres cannot change an enum and use it in one transaction
		if _, err := river.MigrateTx(ctx, tx, rivermigrate.DirectionUp, nil); err != nil {
			return err
		}
		return plan.Apply(ctx, tx)
	})
}

// DB returns the database, for the application's own tables and transactions.
// Its writers take turns with those of every process, and its readers never
// wait. Inside a write transaction, write only through that transaction.
func (d *Driver) DB() *sql.DB { return d.db }

// Close closes the database.
func (d *Driver) Close() error { return d.db.Close() }

// Transact implements [driver.Driver].
func (d *Driver) Transact(ctx context.Context, fn func(context.Context, *sql.Tx) error) error {
	tx, err := d.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	if err = fn(ctx, tx); err == nil {
		err = tx.Commit()
	}
	if errors.Is(err, sql.ErrTxDone) && ctx.Err() != nil {
		return ctx.Err() // database/sql rolled back for that reason
	}
	return err
}

// Writer implements [driver.Driver].
func (d *Driver) Writer(tx *sql.Tx) driver.Writer { return writer{reader{tx, d.clock}} }

// River implements [driver.Driver].
func (d *Driver) River() driver.River[*sql.Tx] {
	return driver.River[*sql.Tx]{Driver: d.river, NoReindex: true}
}
