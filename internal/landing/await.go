package landing

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/wb-local/wb-local/landinglane"
)

const (
	pollInterval = 200 * time.Millisecond
	// lastWordsLimit bounds the writes that must happen even after an interrupt.
	lastWordsLimit = 10 * time.Second
)

var errAllEnded = errors.New("the entries have ended")

// Await returns once the entries have ended. It waits in the lane's line, and lands
// for the whole clone if its turn comes first. With a takeover reason it deposes
// the lane's holder. When ctx ends, the entries stay queued.
func (q *Queue) Await(ctx context.Context, own []EntryID, takeoverReason string) error {
	for {
		err := q.awaitTurn(ctx, own, takeoverReason)
		switch {
		case err == nil:
			// With the lane free again. The entries have ended, whatever becomes of this.
			if err := q.lander.afterLand(ctx); err != nil {
				q.report(Warning{Message: "after_land was stopped, and the next land or drain runs it: " + cmp.Or(context.Cause(ctx), err).Error()})
			}
			return nil
		case errors.Is(err, errAllEnded):
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case !errors.Is(err, landinglane.ErrLost):
			return err
		}
		q.report(Warning{Message: err.Error() + "; waiting in line again"})
		takeoverReason = ""
	}
}

// Drain lands what is queued, and what is queued meanwhile, and finishes whatever
// a killed command left undone. It returns the entries that it waited for.
func (q *Queue) Drain(ctx context.Context) (drained []EntryID, err error) {
	if err := q.refuseNesting(ctx); err != nil {
		return nil, err
	}
	for first := true; ; first = false {
		open, err := q.openEntries(ctx, q.store)
		if err != nil || len(open) == 0 && !first {
			return drained, err
		}
		drained = append(drained, ids(open)...)
		if len(open) == 0 {
			return nil, q.tidy(ctx)
		}
		if err := q.Await(ctx, ids(open), ""); err != nil {
			return drained, err
		}
	}
}

// tidy takes a turn only if a killed one left pins behind, so that an empty
// queue waits for nobody's lane.
func (q *Queue) tidy(ctx context.Context) error {
	if pinned, err := q.lander.keepsAny(ctx); err != nil {
		return err
	} else if pinned {
		return q.Await(ctx, nil, "")
	}
	return q.lander.afterLand(ctx)
}

func (q *Queue) awaitTurn(ctx context.Context, own []EntryID, takeoverReason string) error {
	seen := map[EntryID]State{}
	watched, w := q.watch(ctx, own, func(entries []Entry) error {
		for _, entry := range entries {
			if entry.State != cmp.Or(seen[entry.ID], Queued) {
				seen[entry.ID] = entry.State
				q.report(Changed{Entry: entry})
			}
		}
		if len(own) > 0 && allEnded(entries) { // with none, the turn itself is what is wanted
			return errAllEnded
		}
		return nil
	})
	defer w.close()

	held, err := q.takeLanes(watched, takeoverReason)
	w.stop()
	if err != nil {
		held.end(q.report)
		return cmp.Or(context.Cause(watched), err)
	}
	finishUpkeep := q.startUpkeep(ctx)
	defer finishUpkeep()
	defer held.end(q.report) // first, so that nobody waits for the upkeep
	innermost := held[len(held)-1]
	t := &turn{Queue: q, grant: held.grant(q.lanes), own: own}
	if err = t.closeAbandonedChecks(innermost.Context()); err == nil {
		err = q.lander.drive(innermost.Context(), t)
	}
	if err != nil {
		return cmp.Or(innermost.Err(), err)
	}
	if len(own) > 0 && !t.decided {
		return errAllEnded // by an earlier turn, which also sees to after_land
	}
	return nil
}

// refuseNesting fails if the lane's own operation, such as a check, started this
// process: each would wait for the other.
func (q *Queue) refuseNesting(ctx context.Context) error {
	status, err := q.lanes.Read(ctx, q.destination.Repository, string(q.destination.Target))
	if is[*landinglane.CorruptRecordError](err) {
		return nil // Await refuses it, or takes it over
	} else if err != nil {
		return err
	}
	return status.CheckNesting()
}

// A watcher polls entries in the background.
type watcher struct {
	cancel      context.CancelCauseFunc
	stopPolling context.CancelFunc
	done        chan struct{}
}

// watch calls look with the entries whenever the queue has changed, and ends the
// context that it returns with look's first error. An idle poll reads one number.
func (q *Queue) watch(ctx context.Context, ids []EntryID, look func([]Entry) error) (context.Context, *watcher) {
	w := &watcher{done: make(chan struct{})}
	ctx, w.cancel = context.WithCancelCause(ctx)
	polling, stop := context.WithCancel(ctx)
	w.stopPolling = stop
	go func() {
		defer close(w.done)
		var seen int64
		for pause(polling) == nil {
			// A failed read is tried again. The lane is what notices a store that stays away.
			version, err := q.version(polling)
			if err != nil || version == seen {
				continue
			}
			entries, err := q.Entries(polling, ids)
			if err != nil {
				continue
			}
			seen = version
			if err := look(entries); err != nil {
				w.cancel(err)
			}
		}
	}()
	return ctx, w
}

// stop ends the polling and leaves the context as it is.
func (w *watcher) stop() {
	w.stopPolling()
	<-w.done
}

func (w *watcher) close() {
	w.stop()
	w.cancel(nil)
}

func pause(ctx context.Context) error { return sleep(ctx, pollInterval) }

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

func lastWords(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), lastWordsLimit)
}
