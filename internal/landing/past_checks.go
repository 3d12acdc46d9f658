package landing

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/wb-local/wb-local/internal/check"
	"github.com/wb-local/wb-local/internal/store"
)

// What stands in for the outcome of a check that has given no verdict.
const (
	CheckRunning check.Outcome = "running"
	CheckDropped check.Outcome = "stopped"
)

// A PastCheck is a check that was started, whether or not it has ended.
type PastCheck struct {
	CheckUnderWay
	Outcome check.Outcome
	EndedAt time.Time // zero while it runs, and if its driver was killed
}

// PastChecks returns at most the last n checks of a queue, oldest first.
func (l *Ledger) PastChecks(ctx context.Context, queue QueueStatus, n int) ([]PastCheck, error) {
	checks, err := store.Collect(ctx, l.store, func(row store.Row, c *PastCheck) error {
		var entries string
		var startedAt int64
		var endedAt *int64
		err := row.Scan(&entries, &c.Log, &c.Outcome, &startedAt, &endedAt)
		_ = json.Unmarshal([]byte(entries), &c.Entries) // a damaged row must not hide the rest
		c.StartedAt = time.UnixMilli(startedAt).UTC()
		if endedAt != nil {
			c.EndedAt = time.UnixMilli(*endedAt).UTC()
		} else if driver := queue.Lane.Operation; driver == nil || startedAt < driver.Owner.AcquiredAt.UnixMilli() {
			c.Outcome = CheckDropped
		}
		return err
	}, `SELECT entries, log, outcome, started_at, ended_at FROM wb.checks WHERE queue = $1 ORDER BY position DESC LIMIT $2`, queue.Queue, n)
	slices.Reverse(checks)
	return checks, err
}
