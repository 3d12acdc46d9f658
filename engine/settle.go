package engine

import (
	"context"
	"errors"
	"time"
)

// An outcome is the end of a run that did not commit by itself.
type outcome[Tx any] struct {
	run      *Run[Tx]
	err      error // nil for a success
	handBack bool  // the run was interrupted, through no fault of its key
	endedAt  time.Time

	fencedOut bool // set by the commit
}

var errWorkerLost = errors.New("its worker died or went silent")

// settle records an outcome in the background, so that a worker goes on to its
// next key at once and completions share commits. The key stays claimed until
// then, so a crash in between is an ordinary recovery.
func (w *worker[Tx]) settle(o *outcome[Tx]) {
	w.outcomes.add(w.life, o, len(o.run.touches()), func(err error) {
		if err != nil && w.life.Err() == nil {
			w.config.Logger.WarnContext(w.life, "cannot record a run yet", "kind", o.run.Kind, "key", o.run.Key, "error", err)
			time.AfterFunc(retryPause, func() { w.settle(o) })
			return
		}
		// A lost run that is no longer current was recorded by someone else.
		if err == nil && (!o.fencedOut || !errors.Is(o.err, errWorkerLost)) {
			o.run.superseded = o.run.superseded || o.fencedOut
			if o.err == nil && !o.fencedOut {
				o.run.committedAt = w.config.Now()
			}
			o.run.report(w.life, o.err, o.endedAt)
		}
		w.runs.remove(o.run.token)
	})
}

func (w *worker[Tx]) commitOutcomes(ctx context.Context, outcomes []*outcome[Tx], patience time.Duration) error {
	var ids []KeyID
	for _, o := range outcomes {
		ids = append(ids, o.run.touches()...)
	}
	defer w.settled.send()
	return w.change(ctx, func(ctx context.Context, keys *keySet[Tx]) error {
		if err := keys.lock(ctx, ids, patience); err != nil {
			return err
		}
		for _, o := range outcomes {
			if o.fencedOut = !o.run.current(keys.records); !o.fencedOut {
				o.apply(keys.records, w.config)
			}
		}
		return nil
	})
}

func (o *outcome[Tx]) apply(records map[KeyID]*record, config Config) {
	r := records[o.run.KeyID]
	again, asked := errors.AsType[*runAgainError](o.err)
	switch {
	case o.err == nil:
		r.succeed()
	case asked:
		r.putOff(at(again.at))
	case o.handBack:
		r.putOff(0)
	case errors.Is(o.err, errWorkerLost):
		r.fail(o.err, 0, config.MaxAttempts) // it has waited out a lease already
	default:
		r.fail(o.err, config.Backoff(r.Failures+1), config.MaxAttempts)
	}
	if o.err == nil || r.state == Parked {
		o.run.page.release(records)
	}
}
