package main

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/wb-local/wb-local/driver"
	"github.com/wb-local/wb-local/driver/postgres"
	"github.com/wb-local/wb-local/driver/sqlite"
)

// A backend opens databases of one kind. Both sides of a workload get the same
// pool, with the same durability.
type backend[Tx any] struct {
	name string
	open func(ctx context.Context, name string) (*database[Tx], error)

	// stock moves a job to the pool that River's docs describe, where ours differs.
	stock func(jobOn[Tx]) jobOn[Tx]
}

type jobOn[Tx any] = func(context.Context, *database[Tx]) (sample, error)

type database[Tx any] struct {
	driver.Driver[Tx]
	name        string
	tablePrefix string // of our tables
	riverPrefix string
	exec        func(ctx context.Context, tx Tx, query string, args ...any) error
	settle      string // a statement that leaves the database as it would be long after a bulk load
	close       func() error
	drop        func() error // closes it too
}

func (b backend[Tx]) create(ctx context.Context) (*database[Tx], error) {
	return b.open(ctx, "wb_bench_"+strings.ToLower(rand.Text()[:10]))
}

// fresh makes job run on a new database each time.
func (b backend[Tx]) fresh(job jobOn[Tx]) func(context.Context) (sample, error) {
	return func(ctx context.Context) (sample, error) {
		db, err := b.create(ctx)
		if err != nil {
			return sample{}, err
		}
		s, err := job(ctx, db)
		return s, errors.Join(err, db.drop())
	}
}

func sqliteBackend(o options) backend[*sql.Tx] {
	return backend[*sql.Tx]{name: "sqlite", stock: stockSQLite(o), open: func(ctx context.Context, name string) (*database[*sql.Tx], error) {
		dir := filepath.Join(o.scratch, name)
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
		d, err := sqlite.Open(ctx, filepath.Join(dir, "wb.db"), sqlite.Config{})
		if err != nil {
			return nil, err
		}
		return &database[*sql.Tx]{
			Driver: d, name: name, tablePrefix: "wb_", settle: `PRAGMA wal_checkpoint(TRUNCATE)`, close: d.Close,
			exec: func(ctx context.Context, tx *sql.Tx, query string, args ...any) error {
				_, err := tx.ExecContext(ctx, query, args...)
				return err
			},
			drop: func() error { return errors.Join(d.Close(), os.RemoveAll(dir)) },
		}, nil
	}}
}

func postgresBackend(o options) backend[pgx.Tx] {
	return backend[pgx.Tx]{name: "postgres", open: func(ctx context.Context, name string) (*database[pgx.Tx], error) {
		d, err := postgres.Open(ctx, o.postgres, postgres.Config{Schema: name})
		if err != nil {
			return nil, err
		}
		db := &database[pgx.Tx]{
			Driver: d, name: name, tablePrefix: name + ".", riverPrefix: name + ".", close: d.Close,
			settle: fmt.Sprintf(`VACUUM ANALYZE %s.keys, %[1]s.river_job`, name),
			exec: func(ctx context.Context, tx pgx.Tx, query string, args ...any) error {
				_, err := tx.Exec(ctx, query, args...)
				return err
			},
			drop: func() error {
				_, err := d.Pool().Exec(context.WithoutCancel(ctx), `DROP SCHEMA `+name+` CASCADE`)
				return errors.Join(err, d.Close())
			},
		}
		var durable bool
		err = d.Pool().QueryRow(ctx, `SELECT current_setting('fsync') = 'on' AND current_setting('synchronous_commit') <> 'off'`).Scan(&durable)
		if err == nil && !durable && !o.tiny {
			err = errors.New("the server does not sync its commits; turn fsync and synchronous_commit on")
		}
		if err != nil {
			return nil, errors.Join(err, db.drop())
		}
		return db, nil
	}}
}

// storeFinishedKeys adds n idle keys, each with the finished job that it would have left.
func (db *database[Tx]) storeFinishedKeys(ctx context.Context, n int) error {
	numbers := fmt.Sprintf(`WITH RECURSIVE numbers (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM numbers WHERE i < %d) `, n)
	pool := db.River().Driver.GetExecutor()
	if err := db.Transact(ctx, func(ctx context.Context, tx Tx) error {
		// One key saved by the driver gives the rest its time, in the driver's own form.
		first := []driver.KeyID{{Kind: kind, Key: "key"}}
		rows, err := db.Writer(tx).LockKeys(ctx, first, 1, driver.NoLimit)
		if err != nil {
			return err
		}
		rows[0].Completed, rows[0].Detail = 1, []byte(`{"last_queue":"event"}`)
		return db.Writer(tx).SaveKeys(ctx, rows)
	}); err != nil {
		return err
	}
	return errors.Join(
		pool.Exec(ctx, numbers+`INSERT INTO `+db.tablePrefix+`keys (kind, key, generation, completed, detail, saved_at)
			SELECT kind, 'key ' || i || ' old', generation, completed, detail, saved_at FROM numbers, `+db.tablePrefix+`keys`),
		pool.Exec(ctx, numbers+`INSERT INTO `+db.riverPrefix+`river_job (kind, args, queue, state, max_attempts, finalized_at)
			SELECT '`+string(kind)+`', '{"key":"old","wb_issued":true}', 'event', 'completed', 1, CURRENT_TIMESTAMP FROM numbers`),
		pool.Exec(ctx, db.settle))
}
