// Package store opens the program's database, SQLite or Postgres, behind one
// transaction type, so that nothing above it is generic or asks which it has.
//
// SQL is written once. Parameters are $1, $2 and so on, a table is wb.name, and
// these placeholders stand for what the dialects spell differently:
//
//	{{serial}}    the type of a primary key that counts up and is never reused
//	{{blob}}      the type of a column of bytes
//	{{bytewise}}  the collation that sorts text as Go does
//	{{now}}       the database's time, in Unix milliseconds
//
// An index takes no prefix: CREATE INDEX wb_entries_state ON wb.entries (state).
package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"strings"

	"github.com/wb-local/wb-local/driver"
)

//go:embed migrations/*.sql
var migrationFiles embed.FS

// ErrUnknownScheme means that a URL names a database that we do not support.
var ErrUnknownScheme = errors.New("the store must be a file's path or a postgres:// URL")

// ErrNoRows is what Row.Scan's error matches when the query found nothing.
var ErrNoRows = sql.ErrNoRows

// Store is an open database. As a Querier it reads committed rows and never
// waits for a writer; writes go through Transact.
type Store struct {
	driver.Driver[Tx]
	Querier
	shared bool
	close  func() error
}

// Querier reads, inside a transaction or outside one.
type Querier interface {
	Query(ctx context.Context, query string, args ...any) (Rows, error)
	QueryRow(ctx context.Context, query string, args ...any) Row
}

// Tx is a write transaction, which the engine and the lanes can join. After any
// statement fails, it must be abandoned.
type Tx interface {
	Querier

	// Exec returns the number of rows that the statement changed.
	Exec(ctx context.Context, statement string, args ...any) (int64, error)
}

// Row is one row of a result.
type Row interface {
	Scan(dest ...any) error
}

// Rows is a result. It must be closed before its transaction is used again.
type Rows interface {
	Row
	Next() bool
	Err() error
	Close()
}

// Open opens and migrates the database at a SQLite path or a postgres:// URL.
func Open(ctx context.Context, location string) (*Store, error) {
	scheme, _, isURL := strings.Cut(location, "://")
	switch {
	case !isURL:
		return openSQLite(ctx, location)
	case scheme == "postgres" || scheme == "postgresql":
		return openPostgres(ctx, location)
	default:
		return nil, ErrUnknownScheme
	}
}

// Shared reports whether other hosts can use this store too.
func (s *Store) Shared() bool { return s.shared }

// Close closes the database.
func (s *Store) Close() error { return s.close() }

// A dialect turns our SQL into one database's.
type dialect struct{ *strings.Replacer }

func newDialect(tablePrefix string, placeholders ...string) dialect {
	// What precedes wb. is matched too, so that a literal such as 'wb.x' stays.
	for _, before := range []string{" ", "\t", "\n", "(", ","} {
		placeholders = append(placeholders, before+"wb.", before+tablePrefix)
	}
	return dialect{strings.NewReplacer(placeholders...)}
}

func (d dialect) migrations() ([]driver.Migrations, error) {
	steps, err := driver.LoadSteps(migrationFiles)
	if err != nil {
		return nil, err
	}
	for i, step := range steps {
		steps[i] = d.Replace(step)
	}
	return []driver.Migrations{{Name: "app", Steps: steps}}, nil
}
