package main

import (
	"context"
	"database/sql"
	"net/url"
	"path/filepath"

	"github.com/riverqueue/river/riverdriver/riversqlite"

	"github.com/wb-local/wb-local/driver"
)

// stockSQLite runs a job on a plain pool of one connection, as River advises,
// with the same durability as ours.
func stockSQLite(o options) func(jobOn[*sql.Tx]) jobOn[*sql.Tx] {
	return func(job jobOn[*sql.Tx]) jobOn[*sql.Tx] {
		return func(ctx context.Context, db *database[*sql.Tx]) (sample, error) {
			settings := url.Values{"_txlock": {"immediate"}, "_pragma": {"busy_timeout(5000)", "journal_mode(WAL)", "synchronous(FULL)", "fullfsync(1)"}}
			dsn := url.URL{Scheme: "file", Path: filepath.Join(o.scratch, db.name, "wb.db"), RawQuery: settings.Encode()}
			pool, err := sql.Open("sqlite", dsn.String())
			if err != nil {
				return sample{}, err
			}
			defer pool.Close()
			pool.SetMaxOpenConns(1)
			stock := *db
			stock.Driver = stockDriver{db.Driver, pool}
			return job(ctx, &stock)
		}
	}
}

type stockDriver struct {
	driver.Driver[*sql.Tx]
	pool *sql.DB
}

func (d stockDriver) River() driver.River[*sql.Tx] {
	return driver.River[*sql.Tx]{Driver: riversqlite.New(d.pool)}
}

func (d stockDriver) Transact(ctx context.Context, fn func(context.Context, *sql.Tx) error) error {
	tx, err := d.pool.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	if err := fn(ctx, tx); err != nil {
		return err
	}
	return tx.Commit()
}
