package store

import (
	"context"
	"database/sql"

	"github.com/wb-local/wb-local/driver/sqlite"
)

func openSQLite(ctx context.Context, path string) (*Store, error) {
	dialect := newDialect("wb_",
		"{{serial}}", "INTEGER PRIMARY KEY AUTOINCREMENT",
		"{{blob}}", "BLOB",
		"{{bytewise}}", "COLLATE BINARY",
		"{{now}}", "CAST(unixepoch('subsec') * 1000 AS INTEGER)",
	)
	migrations, err := dialect.migrations()
	if err != nil {
		return nil, err
	}
	native, err := sqlite.Open(ctx, path, sqlite.Config{Migrations: migrations})
	if err != nil {
		return nil, err
	}
	return &Store{
		Driver: erasedDriver[*sql.Tx]{native, conversion[*sql.Tx]{
			wrap:   func(tx *sql.Tx) Tx { return sqliteConn{tx, dialect} },
			unwrap: func(tx Tx) *sql.Tx { return tx.(sqliteConn).native.(*sql.Tx) },
		}},
		Querier: sqliteConn{native.DB(), dialect},
		close:   native.Close,
	}, nil
}

// sqliteConn is a transaction or the pool.
//
// It checks the context before a statement and not during it: interrupting a
// write rolls its transaction back, and later statements would commit singly.
type sqliteConn struct {
	native interface {
		ExecContext(ctx context.Context, statement string, args ...any) (sql.Result, error)
		QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
		QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
	}
	dialect dialect
}

func (c sqliteConn) Exec(ctx context.Context, statement string, args ...any) (int64, error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	result, err := c.native.ExecContext(context.WithoutCancel(ctx), c.dialect.Replace(statement), args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (c sqliteConn) Query(ctx context.Context, query string, args ...any) (Rows, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	rows, err := c.native.QueryContext(context.WithoutCancel(ctx), c.dialect.Replace(query), args...) //nolint:rowserrcheck // the caller checks
	if err != nil {
		return nil, err
	}
	return sqliteRows{rows}, nil
}

func (c sqliteConn) QueryRow(ctx context.Context, query string, args ...any) Row {
	if err := ctx.Err(); err != nil {
		return failedRow{err}
	}
	return c.native.QueryRowContext(context.WithoutCancel(ctx), c.dialect.Replace(query), args...)
}

type sqliteRows struct{ *sql.Rows }

func (r sqliteRows) Close() { _ = r.Rows.Close() }

type failedRow struct{ err error }

func (r failedRow) Scan(...any) error { return r.err }
