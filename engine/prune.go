package engine

import (
	"context"
	"time"

	"github.com/riverqueue/river/riverdriver"

	"github.com/wb-local/wb-local/driver"
)

const (
	// pruneInterval is how often a started engine prunes.
	pruneInterval = 10 * time.Minute
	// Listeners read a stored notification within a second or not at all.
	notificationRetention = 5 * time.Minute
)

// PruneResult counts what Prune deleted.
type PruneResult struct {
	Keys int `json:"keys"`
	Jobs int `json:"jobs"`
}

// Prune deletes the finished jobs and idle keys that are older than
// Config.Retention, a short transaction at a time. It needs no River leader.
// A started engine calls it by itself.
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
