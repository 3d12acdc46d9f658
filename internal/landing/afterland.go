package landing

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/internal/store"
)

// afterLandVariable marks the commands that after_land starts.
const afterLandVariable = "WB_LOCAL_AFTER_LAND"

// afterLandKey is the engine's key for a queue's after_land. Only the queue's own
// clone can name its kind, so no other ever takes it.
func afterLandKey(queueID string) engine.KeyID {
	return engine.KeyID{Kind: engine.Kind("after_land/" + queueID), Key: "tip"}
}

func (q *Queue) signalAfterLand(ctx context.Context, tx store.Tx) error {
	e, err := engine.New(q.store.Driver, engine.Config{})
	if err != nil {
		return err
	}
	id := afterLandKey(q.id)
	_, err = e.SignalTx(ctx, tx, engine.Signal{Kind: id.Kind, Key: id.Key, Queue: engine.QueueInteractive})
	return err
}

// afterLand makes one attempt at an outstanding after_land, unless another
// process serves it first. A failure parks the key for the next command.
func (q branchLander) afterLand(ctx context.Context) error {
	if os.Getenv(afterLandVariable) == q.id {
		return nil // it would wait for its own parent
	}
	waiting, attempted := context.WithCancel(ctx)
	defer attempted()
	e, err := engine.New(q.store.Driver, engine.Config{
		Queues:      map[engine.Queue]int{engine.QueueInteractive: 1},
		MaxAttempts: 1,
		Observers: []engine.Observer{{Attempted: func(_ context.Context, attempt engine.Attempt) {
			if !attempt.StartedAt.IsZero() { // not a dead process's, which we only recorded
				attempted()
			}
		}}},
	})
	if err != nil {
		return err
	}
	id := afterLandKey(q.id)
	status, found, err := e.Get(ctx, id)
	if err != nil || !found || status.State == engine.Idle {
		return err
	}

	var started atomic.Bool
	e.Handle(id.Kind, func(ctx context.Context, _ *engine.Run[store.Tx]) error {
		if started.Swap(true) {
			<-ctx.Done() // a later landing's run is for that landing's command
			return ctx.Err()
		}
		ended := q.runAfterLand(ctx)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if q.report(ended); ended.Problem != "" {
			return errors.New(ended.Problem)
		}
		return nil
	})
	if err := e.Start(ctx); err != nil {
		return err
	}
	if status.State == engine.Running {
		q.report(Waiting{For: "an earlier run of after_land"})
	}
	// The key parks without our attempt if another failed, or was killed.
	for err = (&engine.ParkedError{}); is[*engine.ParkedError](err) && !started.Load(); {
		if _, err = e.Retry(waiting, id); err == nil {
			err = e.Wait(waiting, engine.Ticket{KeyID: id, Generation: status.Generation})
		}
	}
	if started.Load() {
		<-waiting.Done()
		err = context.Cause(ctx)
	}
	stopping, cancel := lastWords(ctx)
	defer cancel()
	return errors.Join(err, e.Stop(stopping))
}

func (q branchLander) runAfterLand(ctx context.Context) AfterLandEnded {
	tip, err := q.target.tip(ctx)
	if err != nil {
		return AfterLandEnded{Problem: err.Error()}
	}
	terms, err := q.lastLandedTerms(ctx)
	if err != nil {
		return AfterLandEnded{Problem: err.Error()}
	}
	rules, err := rulesAt(ctx, q.repo, tip.ID, terms)
	if err = errors.Join(err, rules.invalid); err != nil {
		return AfterLandEnded{Problem: err.Error()}
	}
	if rules.AfterLand == "" {
		return AfterLandEnded{}
	}
	worktree, err := q.repo.ClaimWorktree(q.worktreeDir)
	if err != nil {
		return AfterLandEnded{Problem: err.Error()}
	}
	defer worktree.Release()
	run := CheckRun{Commit: tip.ID, Tree: tip.Tree, Log: q.newLog(), Commands: []string{rules.AfterLand}}
	q.report(AfterLandStarted{Log: run.Log})
	if run, err = q.execute(ctx, worktree, run, rules, afterLandVariable+"="+q.id); err != nil {
		return AfterLandEnded{Problem: err.Error()}
	}
	if !run.Passed() && run.Log != "" {
		run.Problem = fmt.Sprintf("%s (log: %s)", run.Problem, run.Log)
	}
	return AfterLandEnded{Problem: run.Problem, Log: run.Log}
}

// lastLandedTerms holds the settings for a target that has no file of its own.
func (q *Queue) lastLandedTerms(ctx context.Context) (Terms, error) {
	entries, err := q.selectEntries(ctx, q.store,
		`position = (SELECT max(position) FROM wb.entries WHERE queue = $1 AND state = 'landed')`, q.id)
	if err == nil && len(entries) == 0 {
		return Terms{}, errors.New("the landing that asked for it is too old to be on record; it runs again with the next one")
	}
	if err != nil || !entries[0].authentic {
		return Terms{}, err
	}
	return Terms{Settings: entries[0].Terms.Settings}, nil
}
