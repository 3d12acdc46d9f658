package store

import (
	"context"
	"slices"
)

// Collect scans each row of a query into a new T. No rows give an empty slice,
// not nil, so that JSON shows a list.
func Collect[T any](ctx context.Context, q Querier, scan func(Row, *T) error, query string, args ...any) ([]T, error) {
	rows, err := q.Query(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	all := []T{}
	for rows.Next() {
		if len(all) == cap(all) {
			all = slices.Grow(all, len(all)) // append grows a long slice by only a quarter
		}
		var zero T
		all = append(all, zero)
		if err := scan(rows, &all[len(all)-1]); err != nil {
			return nil, err
		}
	}
	return all, rows.Err()
}

// Column collects a query of one column.
func Column[T any](ctx context.Context, q Querier, query string, args ...any) ([]T, error) {
	return Collect(ctx, q, func(row Row, value *T) error { return row.Scan(value) }, query, args...)
}
