package mirror

import (
	"context"
	"time"

	"github.com/wb-local/wb-local/internal/store"
)

// pruneBatch keeps each transaction short, since on SQLite it holds up all writers.
const pruneBatch = 1000

// prune deletes a batch of what has expired, and runs again at once if there may
// be more. A tombstone on something open never expires: access may come back.
func (m *Mirror) prune(ctx context.Context, r *run) error {
	return r.Commit(ctx, func(ctx context.Context, tx store.Tx) error {
		for _, statement := range []string{
			`DELETE FROM wb.pull_requests WHERE state <> 'open' AND (repository, number) IN (
				SELECT repository, number FROM wb.pull_requests WHERE state <> 'open' AND changed_at < {{now}} - $1 LIMIT $2)`,
			`DELETE FROM wb.snapshots WHERE changed_at < {{now}} - $1 AND (repository, kind, name) IN (
				SELECT repository, kind, name FROM wb.snapshots s WHERE changed_at < {{now}} - $1 AND (
					(kind = 'stack' AND state <> 'open') OR
					(kind = 'checks' AND name NOT IN (SELECT head_sha FROM wb.pull_requests)))
				LIMIT $2)`,
			`DELETE FROM wb.drift WHERE (repository, number) IN (
				SELECT repository, number FROM wb.drift WHERE COALESCE(resolved_at, found_at) < {{now}} - $1 LIMIT $2)`,
		} {
			deleted, err := tx.Exec(ctx, statement, m.config.Retention.Milliseconds(), pruneBatch)
			if err != nil {
				return err
			}
			if deleted == pruneBatch {
				_, _, _, pruning := m.timers()
				r.Signal(pruning.signalAt(time.Now()))
			}
		}
		return nil
	})
}
