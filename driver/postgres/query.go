package postgres

import (
	"context"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Querier is the pool or a transaction.
type Querier interface {
	Exec(ctx context.Context, query string, args ...any) (pgconn.CommandTag, error)
	Query(ctx context.Context, query string, args ...any) (pgx.Rows, error)
	QueryRow(ctx context.Context, query string, args ...any) pgx.Row
	SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults
}

// explainedPool is a pool whose reads say plainly why they could not connect.
type explainedPool struct{ *pgxpool.Pool }

func (p explainedPool) Query(ctx context.Context, query string, args ...any) (pgx.Rows, error) {
	rows, err := p.Pool.Query(ctx, query, args...)
	return rows, explain(err)
}

func (p explainedPool) QueryRow(ctx context.Context, query string, args ...any) pgx.Row {
	return explainedRow{p.Pool.QueryRow(ctx, query, args...)}
}

type explainedRow struct{ pgx.Row }

func (r explainedRow) Scan(dest ...any) error { return explain(r.Row.Scan(dest...)) }

type reader struct {
	q Querier
	*site
}

// writer's q is a transaction.
type writer struct{ reader }

// site is what every statement needs to know about its database.
type site struct {
	prefix      string
	clockOffset func() time.Duration
}

// sql puts each table written "wb.name" in our schema. Callers' transactions
// have a search_path of their own.
func (s *site) sql(query string) string { return strings.ReplaceAll(query, "wb.", s.prefix) }

// offset is what a statement adds to clock_timestamp() to read the store's clock.
func (s *site) offset() time.Duration {
	if s.clockOffset == nil {
		return 0
	}
	return s.clockOffset()
}

// collect runs a query and scans each of its rows.
func collect[T any](ctx context.Context, r reader, scan pgx.RowToFunc[T], query string, args ...any) ([]T, error) {
	rows, err := r.q.Query(ctx, r.sql(query), args...)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, scan)
}
