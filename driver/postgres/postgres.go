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
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"

	"github.com/wb-local/wb-local/driver"
)

// DefaultSchema holds our tables and River's unless Config names another.
const DefaultSchema = "wb_local"

const (
	defaultMaxConns       = 16
	defaultConnectTimeout = 5 * time.Second
	deadlockRetries       = 5
)

// Config holds the optional settings of Open and New.
type Config struct {
	// Schema is created if it is missing. Empty means DefaultSchema.
	Schema string

	// PollOnly makes workers poll where they would LISTEN, as PgBouncer's
	// transaction mode requires.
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
	poolConfig, err := pgxpool.ParseConfig(url)
	if err != nil {
		// pgx quotes the URL, and cannot find the password in one that is malformed.
		return nil, errors.New("the Postgres URL is not valid; write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE, with special characters %-escaped")
	}
	if !strings.Contains(url, "pool_max_conns") {
		poolConfig.MaxConns = defaultMaxConns
	}
	poolConfig.ConnConfig.ConnectTimeout = cmp.Or(poolConfig.ConnConfig.ConnectTimeout, defaultConnectTimeout)
	pool, err := pgxpool.NewWithConfig(ctx, poolConfig)
	if err != nil {
		return nil, fmt.Errorf("open Postgres: %w", err)
	}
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
		reader: reader{pool, &site{prefix: pgx.Identifier{schema}.Sanitize() + ".", clockOffset: config.ClockOffset}},
		pool:   pool,
		river:  driver.River[pgx.Tx]{Driver: riverpgxv5.New(pool), Schema: schema, PollOnly: config.PollOnly},
	}
	if err := d.migrate(ctx, config.Migrations); err != nil {
		conn := pool.Config().ConnConfig
		return nil, fmt.Errorf("open Postgres database %q at %s:%d: %w", conn.Database, conn.Host, conn.Port, explain(err))
	}
	return d, nil
}

// Pool returns the pool, for the application's own tables and transactions.
func (d *Driver) Pool() *pgxpool.Pool { return d.pool }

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
	options := pgx.TxOptions{BeginQuery: `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '30s'`}
	for attempt := 0; ; attempt++ {
		err := pgx.BeginTxFunc(ctx, d.pool, options, func(tx pgx.Tx) error { return fn(ctx, tx) })
		if sqlState(err) != deadlockDetected || attempt == deadlockRetries {
			return err
		}
	}
}

// Writer implements [driver.Driver].
func (d *Driver) Writer(tx pgx.Tx) driver.Writer { return writer{reader{tx, d.site}} }

// River implements [driver.Driver].
func (d *Driver) River() driver.River[pgx.Tx] { return d.river }
