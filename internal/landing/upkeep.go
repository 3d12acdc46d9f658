package landing

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/store"
)

// What is kept. Rows count across the store and logs across the state directory,
// so that those of a clone that never lands again go too.
const (
	keptRows     = 10_000 // of entries, and of checks
	keptLogs     = 1000
	keptLogBytes = 256 << 20
	// keptWhile spares whatever has just ended, for those who wait for it.
	keptWhile    = 10 * time.Minute
	worktreeIdle = 7 * 24 * time.Hour
)

const (
	rowSlack      = 100  // surplus rows that are let be, so that most turns write nothing
	rowsPerDelete = 2000 // keeps each hold on the store short
)

// startUpkeep prunes the past while a turn runs. The function that it returns waits
// for that, and then prunes worktrees, which the turn would have competed for.
func (q *Queue) startUpkeep(ctx context.Context) (finish func()) {
	// A long drain still has to report what it landed first.
	spared := max(keptWhile, time.Since(q.openedAt))
	pruned := make(chan error, 1)
	go func() {
		pruned <- errors.Join(
			pruneLogs(filepath.Dir(q.logDir), spared),
			pruneRows(ctx, q.store, "wb.entries", spared),
			pruneRows(ctx, q.store, "wb.checks", spared),
		)
	}()
	return func() {
		if err := <-pruned; ctx.Err() == nil {
			if err = errors.Join(err, q.lander.pruneWorktrees()); err != nil {
				q.report(Warning{Message: "could not prune old entries, logs or worktrees: " + err.Error()})
			}
		}
	}
}

// pruneRows deletes the ended rows that come before a table's newest keptRows.
func pruneRows(ctx context.Context, s *store.Store, table string, spared time.Duration) error {
	var newest, now int64
	if err := s.QueryRow(ctx, `SELECT coalesce(max(position), 0), {{now}} FROM `+table).Scan(&newest, &now); err != nil || newest <= keptRows {
		return err
	}
	surplus := `SELECT position FROM ` + table + ` WHERE position <= $1 AND ended_at < $2 ORDER BY position LIMIT $3`
	last, before := newest-keptRows, now-spared.Milliseconds()
	for {
		var found int
		if err := s.QueryRow(ctx, `SELECT count(*) FROM (`+surplus+`) AS surplus`, last, before, rowSlack).Scan(&found); err != nil || found < rowSlack {
			return err
		}
		if err := s.Transact(ctx, func(ctx context.Context, tx store.Tx) error {
			_, err := tx.Exec(ctx, `DELETE FROM `+table+` WHERE position IN (`+surplus+`)`, last, before, rowsPerDelete)
			return err
		}); err != nil {
			return err
		}
	}
}

func (w *workspace) pruneWorktrees() error {
	return errors.Join(w.repo.PruneWorktrees(w.worktreeDir, worktreeIdle), git.PruneOrphanedWorktrees(filepath.Dir(w.worktreeDir)))
}
