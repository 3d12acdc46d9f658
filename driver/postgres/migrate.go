package postgres

import (
	"context"
	"embed"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/wb-local/wb-local/driver"
	"github.com/wb-local/wb-local/internal/migrate"
)

const migrationLockPause = 20 * time.Millisecond

const migrationLockLimit = 2 * time.Minute

//go:embed migrations/*.sql
var migrations embed.FS

func (d *Driver) migrate(ctx context.Context, extra []driver.Migrations) error {
	plan, err := migrate.New(d.river, d.sql, migrations, extra)
	if err != nil {
		return err
	}
	db := d.river.Driver.GetExecutor()
	if pending, err := plan.Pending(ctx, db); err != nil || !pending {
		return err
	}
	return d.withMigrationLock(ctx, func() error {
		if pending, err := plan.Pending(ctx, db); err != nil || !pending {
			return err
		}
		if err := d.createSchema(ctx); err != nil {
			return err
		}
		river, err := plan.RiverMigrator()
		if err != nil {
			return err
		}
		if _, err := river.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
			return err
		}
		return d.Transact(ctx, plan.Apply)
	})
}

// withMigrationLock holds the lock on a connection of its own, because River's
// steps need a transaction each. It is a transaction's lock, so that it also
// works through PgBouncer. Waiters poll, or they could fill the pooler and leave
// the holder no connection to migrate on.
func (d *Driver) withMigrationLock(ctx context.Context, fn func() error) error {
	conn, err := pgx.ConnectConfig(ctx, d.pool.Config().ConnConfig)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	for start := time.Now(); time.Since(start) < migrationLockLimit; time.Sleep(migrationLockPause) {
		var locked bool
		err := pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
			err := tx.QueryRow(ctx, `SELECT pg_try_advisory_xact_lock(hashtextextended($1, 0))`, "wb-local migrate "+d.Schema()).Scan(&locked)
			if err != nil || !locked {
				return err
			}
			return fn()
		})
		if err != nil || locked {
			return err
		}
	}
	return fmt.Errorf("another process has been migrating the schema for %s; let it finish, or end it if it is stopped", migrationLockLimit)
}

// createSchema looks first, because even IF NOT EXISTS needs the right to
// create schemas, which a role that was given one may lack.
func (d *Driver) createSchema(ctx context.Context) error {
	var exists bool
	err := d.pool.QueryRow(ctx, `SELECT EXISTS (SELECT 1 FROM pg_namespace WHERE nspname = $1)`, d.Schema()).Scan(&exists)
	if err != nil || exists {
		return err
	}
	_, err = d.pool.Exec(ctx, `CREATE SCHEMA `+pgx.Identifier{d.Schema()}.Sanitize())
	return err
}
