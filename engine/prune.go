package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivertype"

	"github.com/wb-local/wb-local/driver"
)

const (
	// pruneInterval is how often a started engine prunes.
	pruneInterval = 10 * time.Minute
	// trimInterval is how often a busy one holds its jobs to Config.KeptJobs.
	trimInterval = 5 * time.Second
	// Listeners read a stored notification within a second or not at all.
	notificationRetention = 5 * time.Minute
)

// tidyUpTimeout bounds what pruning adds to a stop. Tests lift it.
var tidyUpTimeout = 5 * time.Second

// PruneResult counts what Prune deleted.
type PruneResult struct {
	Keys int `json:"keys"`
	Jobs int `json:"jobs"`
}

// Prune deletes the finished jobs and idle keys that are older than
// Config.Retention, and the engine's oldest jobs beyond Config.KeptJobs, a short
// transaction at a time. It needs no River leader. A started engine calls it by
// itself.
func (e *Engine[Tx]) Prune(ctx context.Context) (result PruneResult, err error) {
	db, schema := e.driver.River().Driver.GetExecutor(), e.driver.River().Schema
	horizon := e.config.Now().Add(-e.config.Retention)
	result.Jobs, err = untilShort(func() (int, error) {
		return db.JobDeleteBefore(ctx, &riverdriver.JobDeleteBeforeParams{
			CancelledDoDelete: true, CancelledFinalizedAtHorizon: horizon,
			CompletedDoDelete: true, CompletedFinalizedAtHorizon: horizon,
			DiscardedDoDelete: true, DiscardedFinalizedAtHorizon: horizon,
			Max: groupKeys, Schema: schema,
		})
	})
	if err != nil {
		return result, err
	}
	trimmed, err := e.trimJobs(ctx)
	if result.Jobs += trimmed; err != nil {
		return result, err
	}
	_, err = untilShort(func() (int, error) {
		return db.NotificationDeleteBefore(ctx, &riverdriver.NotificationDeleteBeforeParams{
			CreatedAtHorizon: e.config.Now().Add(-notificationRetention), Max: groupKeys, Schema: schema,
		})
	})
	if err != nil {
		return result, err
	}
	for idle, err := range e.scan(ctx, driver.KeyScan{State: Idle, UnsavedFor: e.config.Retention}) {
		if err != nil {
			return result, err
		}
		n, err := e.pruneKeys(ctx, idle)
		if result.Keys += n; err != nil {
			return result, err
		}
	}
	return result, nil
}

// trimJobs spares the application's own jobs, whose uniqueness may rest on a finished one.
func (e *Engine[Tx]) trimJobs(ctx context.Context) (total int, err error) {
	db, schema := e.driver.River().Driver.GetExecutor(), e.driver.River().Schema
	for _, state := range []rivertype.JobState{rivertype.JobStateCompleted, rivertype.JobStateDiscarded, rivertype.JobStateCancelled} {
		count, err := db.JobCountByState(ctx, &riverdriver.JobCountByStateParams{State: state, Schema: schema})
		if err != nil {
			return total, err
		}
		if count <= e.config.KeptJobs {
			continue
		}
		// Reading the boundary from the table keeps two passes from each deleting the surplus.
		table := "river_job"
		if schema != "" {
			table = fmt.Sprintf("%q.river_job", schema)
		}
		finished := fmt.Sprintf(`state = '%s' AND finalized_at IS NOT NULL`, state)
		params := &riverdriver.JobDeleteManyParams{
			WhereClause: fmt.Sprintf(`%s AND max_attempts = 1 AND args ->> 'wb_issued' IS NOT NULL
				AND finalized_at <= (SELECT finalized_at FROM %s WHERE %[1]s ORDER BY finalized_at DESC LIMIT 1 OFFSET %[3]d)`,
				finished, table, e.config.KeptJobs),
			OrderByClause: "finalized_at", Max: groupKeys, Schema: schema,
		}
		n, err := untilShort(func() (int, error) {
			deleted, err := db.JobDeleteMany(ctx, params)
			return len(deleted), err
		})
		if total += n; err != nil {
			return total, err
		}
	}
	return total, nil
}

func (w *worker[Tx]) prune(ctx context.Context) error {
	_, err := w.Prune(ctx)
	w.pruned.Store(err == nil)
	return err
}

// trim leaves the database alone until this worker has added to it.
func (w *worker[Tx]) trim(ctx context.Context) error {
	fetched := w.untrimmed.Load()
	if fetched == 0 {
		return nil
	}
	_, err := w.trimJobs(ctx)
	if err == nil {
		w.untrimmed.Add(-fetched)
	}
	return err
}

// tidyUp does what a stop cut short. Where every worker is short-lived, nothing
// else would.
func (w *worker[Tx]) tidyUp(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, tidyUpTimeout)
	defer cancel()
	task := w.prune
	if w.pruned.Load() {
		task = w.trim
	}
	if err := task(ctx); err != nil && ctx.Err() == nil {
		w.config.Logger.WarnContext(ctx, "cannot prune", "error", err)
	}
}

// untilShort repeats a bounded deletion until it finds less than its bound.
func untilShort(deleteSome func() (int, error)) (total int, err error) {
	for n := groupKeys; n == groupKeys && err == nil; total += n {
		n, err = deleteSome()
	}
	return total, err
}

func (e *Engine[Tx]) pruneKeys(ctx context.Context, idle []*record) (int, error) {
	seen := make(map[KeyID]Generation, len(idle))
	ids := make([]KeyID, len(idle))
	for i, r := range idle {
		ids[i], seen[r.id] = r.id, r.generation
	}
	var doomed []KeyID
	err := e.change(ctx, func(ctx context.Context, keys *keySet[Tx]) error {
		if err := keys.lockFree(ctx, ids); err != nil {
			return err
		}
		var floor Generation
		doomed = nil
		for _, r := range keys.inOrder {
			if r.state == Idle && r.generation == seen[r.id] {
				doomed, floor = append(doomed, r.id), max(floor, r.generation)
			}
		}
		return keys.store.DeleteKeys(ctx, lockOrder(doomed), floor)
	})
	if err != nil {
		return 0, err
	}
	return len(doomed), nil
}
