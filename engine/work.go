package engine

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/wb-local/wb-local/driver"
)

// claimPatience is how long a locked key may occupy a worker.
const claimPatience = 100 * time.Millisecond

// jobWorker is the River worker for every kind that has a handler.
type jobWorker[Tx any] struct {
	river.WorkerDefaults[pointer]
	worker *worker[Tx]
}

// Timeout is none: the lease tells a slow handler from a dead one.
func (*jobWorker[Tx]) Timeout(*river.Job[pointer]) time.Duration { return -1 }

func (j *jobWorker[Tx]) Work(ctx context.Context, job *river.Job[pointer]) error {
	w := j.worker
	if !job.Args.Issued {
		return w.turnIntoSignal(ctx, job)
	}
	a := w.runs.assignment(job.JobRow)
	if a.stale {
		return nil
	}
	return w.execute(ctx, a)
}

// aroundJob is the outermost middleware. It completes a job's claim and ends its
// assignment, so that a plugin that fails the job before Work costs one attempt.
func (w *worker[Tx]) aroundJob(ctx context.Context, job *rivertype.JobRow, work func(context.Context) error) (err error) {
	defer func() {
		a := w.runs.unassign(job)
		if a == nil {
			return
		}
		w.slots.give(1)
		if a.run != nil && w.runs.finish(a.run.token) {
			w.settle(&outcome[Tx]{run: a.run, err: errors.Join(errors.New("its handler did not get to return"), err), endedAt: w.config.Now()})
		}
	}()
	if a := w.runs.assignment(job); a != nil && a.run == nil && !a.stale {
		if w.claimLocked(ctx, job, a.term) != nil {
			return river.JobSnooze(retryPause)
		}
	}
	return work(ctx)
}

func (w *worker[Tx]) turnIntoSignal(ctx context.Context, job *river.Job[pointer]) error {
	_, err := w.Signal(ctx, job.Args.signal(kindOf(job.JobRow), Queue(job.Queue)))
	if errors.Is(err, ErrInvalid) {
		return river.JobCancel(err)
	}
	if err != nil {
		return river.JobSnooze(retryPause)
	}
	return nil
}

// claimLocked waits its turn for a key that the fetch found locked. Skipping it
// again would starve a key that is always being signalled.
func (w *worker[Tx]) claimLocked(ctx context.Context, job *rivertype.JobRow, term term) error {
	id, _ := w.issuedFor(job)
	a := &assignment[Tx]{term: term}
	undo := func() {
		if a.run != nil {
			w.runs.remove(a.run.token)
		}
	}
	err := w.change(ctx, func(ctx context.Context, keys *keySet[Tx]) error {
		undo()
		if err := keys.lock(ctx, []KeyID{id}, claimPatience); err != nil {
			return err
		}
		a = w.claim(keys.records[id], job, term)
		w.runs.assign(job, a)
		return nil
	})
	if err != nil && !errors.Is(err, driver.ErrLocked) {
		undo()
		w.doubt()
	}
	return err
}

// execute runs the handler and settles the run. It returns what River should record.
func (w *worker[Tx]) execute(ctx context.Context, a *assignment[Tx]) error {
	handlerCtx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(a.term, func() { cancel(context.Cause(a.term)) })()

	run, err := a.run, context.Cause(a.term)
	run.startedAt = w.config.Now()
	if err == nil {
		err = w.handle(handlerCtx, run)
	}
	if err == nil && run.committedAt.IsZero() && !run.none() {
		err = run.Commit(ctx, nil)
	}
	o := &outcome[Tx]{run: run, err: err, handBack: a.term.Err() != nil, endedAt: w.config.Now()}
	_, asked := errors.AsType[*runAgainError](err)
	failed := err != nil && !asked && !o.handBack && !run.superseded
	switch {
	case !w.runs.finish(run.token):
	case run.committedAt.IsZero():
		w.settle(o)
	default:
		run.report(ctx, err, o.endedAt)
		w.runs.remove(run.token)
	}
	if !failed {
		return nil
	}
	w.config.Logger.WarnContext(ctx, "a run failed", "kind", run.Kind, "key", run.Key, "attempt", run.Attempt, "error", err)
	// As text, so that River takes none of the handler's errors as an order to snooze or cancel.
	return errors.New(errorText(err))
}

func (w *worker[Tx]) handle(ctx context.Context, run *Run[Tx]) (err error) {
	defer func() {
		if p := recover(); p != nil {
			w.config.Logger.ErrorContext(ctx, "a handler panicked", "kind", run.Kind, "key", run.Key, "stack", string(debug.Stack()))
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	if run.page != nil {
		if err := run.loadTargets(ctx); err != nil || len(run.Targets) == 0 {
			run.skipped = err == nil
			return err
		}
	}
	return w.handlers[run.Kind](ctx, run)
}
