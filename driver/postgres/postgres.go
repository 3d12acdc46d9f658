// Package postgres stores the engine and the lanes in a Postgres schema, which
// any number of hosts may share.
//
// Transactions that callers bring may come from any pool on the same database.
// Like all Postgres transactions, they should be retried after a deadlock
// (SQLSTATE 40P01); [Driver.Transact] does that.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"

	"github.com/wb-local/wb-local/driver"
)

// DefaultSchema holds our tables and River's unless Config names another.
const DefaultSchema = "wb_local"

const deadlockRetries = 5

// Config holds the optional settings of Open and New.
type Config struct {
	// Schema is created if it is missing. Empty means DefaultSchema.
	Schema string

	// PollOnly makes workers poll where they would LISTEN, as PgBouncer's
	// transaction mode requires. Open sets it when it finds a pooler.
	PollOnly bool

	// Migrations are the application's own, applied after ours.
	Migrations []driver.Migrations

	// ClockOffset is added to the store's clock, so that tests need not wait
	// out a lease. Nil adds nothing.
	ClockOffset func() time.Duration
}

// Driver is an open Postgres database.
type Driver struct {
	reader
	pool     *pgxpool.Pool
	ownsPool bool
	river    driver.River[pgx.Tx]
}

var _ driver.Driver[pgx.Tx] = (*Driver)(nil)

// Open connects to url, and brings the schema up to date. Its errors never hold
// the URL's password.
func Open(ctx context.Context, url string, config Config) (*Driver, error) {
	poolConfig, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	pool, pooler, err := connect(ctx, poolConfig)
	if err != nil {
		return nil, cannotOpen(poolConfig.ConnConfig, err)
	}
	config.PollOnly = config.PollOnly || pooler
	d, err := New(ctx, pool, config)
	if err != nil {
		pool.Close()
		return nil, err
	}
	d.ownsPool = true
	return d, nil
}

// New is Open on the application's own pool, which Close leaves open.
func New(ctx context.Context, pool *pgxpool.Pool, config Config) (*Driver, error) {
	schema := cmp.Or(config.Schema, DefaultSchema)
	d := &Driver{
		reader: reader{explainedPool{pool}, &site{prefix: pgx.Identifier{schema}.Sanitize() + ".", clockOffset: config.ClockOffset}},
		pool:   pool,
		river:  driver.River[pgx.Tx]{Driver: riverpgxv5.New(pool), Schema: schema, PollOnly: config.PollOnly},
	}
	if err := d.migrate(ctx, config.Migrations); err != nil {
		return nil, cannotOpen(pool.Config().ConnConfig, err)
	}
	return d, nil
}

// Pool returns the pool, for the application's own tables and transactions.
func (d *Driver) Pool() *pgxpool.Pool { return d.pool }

// Querier returns the pool too, for reads whose errors a person will see: a
// failure to connect is one sentence, where pgx gives a line for each attempt.
func (d *Driver) Querier() Querier { return d.q }

// Schema returns the name of the schema that holds our tables.
func (d *Driver) Schema() string { return d.river.Schema }

// Close closes the pool that Open made.
func (d *Driver) Close() error {
	if d.ownsPool {
		d.pool.Close()
	}
	return nil
}

// Transact implements [driver.Driver]. A transaction that sends nothing for 30
// seconds is ended, so that a frozen process cannot hold its locks for ever.
func (d *Driver) Transact(ctx context.Context, fn func(context.Context, pgx.Tx) error) error {
	for attempt := 0; ; attempt++ {
		err := d.transactOnce(ctx, fn)
		if sqlState(err) != deadlockDetected || attempt == deadlockRetries {
			return err
		}
	}
}

func (d *Driver) transactOnce(ctx context.Context, fn func(context.Context, pgx.Tx) error) error {
	options := pgx.TxOptions{BeginQuery: `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '30s'`}
	tx, err := d.pool.BeginTx(ctx, options)
	if disconnected(err) {
		d.pool.Reset() // what ended one idle connection has probably ended them all
		tx, err = d.pool.BeginTx(ctx, options)
	}
	if err != nil {
		return explain(err)
	}
	defer tx.Rollback(ctx)
	if err := fn(ctx, tx); err != nil {
		return err
	}
	err = tx.Commit(ctx)
	if _, silent := errors.AsType[silenceError](err); silent || disconnected(err) {
		return fmt.Errorf("it is not known whether the change was stored: %w", explain(err))
	}
	return err
}

// Writer implements [driver.Driver].
func (d *Driver) Writer(tx pgx.Tx) driver.Writer { return writer{reader{tx, d.site}} }

// River implements [driver.Driver].
func (d *Driver) River() driver.River[pgx.Tx] { return d.river }
