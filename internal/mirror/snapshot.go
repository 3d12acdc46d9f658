package mirror

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/wb-local/wb-local/engine/refresh"
	"github.com/wb-local/wb-local/internal/store"
)

// A snapshot is something that is read and replaced whole.
type snapshot interface {
	kind() string
	state() string
}

type (
	checkList  []Check
	branchHead struct {
		SHA string `json:"sha"`
	}
)

func (checkList) kind() string  { return "checks" }
func (Stack) kind() string      { return "stack" }
func (Rules) kind() string      { return "rules" }
func (branchHead) kind() string { return "head" }

func (c checkList) state() string { return string(c.outcome()) }
func (Rules) state() string       { return "" }
func (branchHead) state() string  { return "" }

func (s Stack) state() string {
	if s.Open {
		return string(Open)
	}
	return string(Closed)
}

type snapshotRow struct {
	span
	state, body string
	gone        bool
	changedAt   int64
}

// loadSnapshot gives zero values for one that was never stored.
func loadSnapshot[T snapshot](ctx context.Context, q store.Querier, repo RepositoryID, name string) (value T, row snapshotRow, err error) {
	err = q.QueryRow(ctx, `
		SELECT state, body, gone, read_at, stored_at, changed_at FROM wb.snapshots
		WHERE repository = $1 AND kind = $2 AND name = $3`, int64(repo), value.kind(), name,
	).Scan(&row.state, &row.body, &row.gone, &row.began, &row.stored, &row.changedAt)
	if errors.Is(err, store.ErrNoRows) {
		return value, row, nil
	}
	if err == nil {
		err = json.Unmarshal([]byte(row.body), &value)
	}
	return value, row, err
}

// saveSnapshot stores value, unless a newer read is there. A nil value leaves a
// tombstone on what is stored. again is what reads it once more.
func saveSnapshot[T snapshot](ctx context.Context, w *write, name string, value *T, again refresh.Args) (prior T, changed bool, err error) {
	prior, row, err := loadSnapshot[T](ctx, w.tx, w.ID, name)
	gone := value == nil
	if err != nil || (gone && !row.exists()) {
		return prior, false, err
	}
	if gone {
		value = &prior
	}
	body, err := json.Marshal(value)
	changed = string(body) != row.body || gone != row.gone
	if err != nil || !w.replaces(row.span, changed, again) {
		return prior, false, err
	}
	if changed {
		row.changedAt = w.began
	}
	_, err = w.tx.Exec(ctx, `
		INSERT INTO wb.snapshots (repository, kind, name, state, body, gone, read_at, stored_at, changed_at)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
		ON CONFLICT (repository, kind, name) DO UPDATE
		SET state = $4, body = $5, gone = $6, read_at = $7, stored_at = $8, changed_at = $9`,
		int64(w.ID), prior.kind(), name, (*value).state(), string(body), gone, w.began, w.now, row.changedAt)
	return prior, changed, err
}
