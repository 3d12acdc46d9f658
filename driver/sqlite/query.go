package sqlite

import (
	"context"
	"database/sql"
	"time"
)

// querier is the database or a transaction.
type querier interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

type reader struct {
	q     querier
	clock clock
}

// writer's q is a transaction, which holds the database's one write lock: every
// row that it reads is locked.
type writer struct{ reader }

// clock is the store's clock. Every process shares a host, so it is the host's.
// Times are stored as Unix microseconds.
type clock func() time.Duration

func (offset clock) now() time.Time {
	if offset == nil {
		return time.Now()
	}
	return time.Now().Add(offset())
}

// collect runs a query and scans each of its rows.
func collect[T any](ctx context.Context, q querier, scan func(*sql.Rows, *T) error, query string, args ...any) ([]T, error) {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []T
	for rows.Next() {
		var one T
		if err := scan(rows, &one); err != nil {
			return nil, err
		}
		all = append(all, one)
	}
	return all, rows.Err()
}
