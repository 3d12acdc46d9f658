package landing

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/wb-local/wb-local/internal/store"
)

// announced runs an attempt in view of this process's listener, and of every
// process that waits or watches.
func (t *turn) announced(ctx context.Context, entries []Entry, run CheckRun, attempt func() (CheckRun, error)) (CheckRun, error) {
	log := run.Log
	covered, err := json.Marshal(ids(entries))
	if err != nil {
		return run, err
	}
	if err := t.noteCheck(ctx, `INSERT INTO wb.checks (queue, log, entries, started_at) VALUES ($1, $2, $3, {{now}})`, log, string(covered)); err != nil {
		return run, err
	}
	t.report(CheckStarted{Entries: entries, Log: log})
	run, err = attempt()
	outcome := string(run.Outcome)
	if err = cmp.Or(context.Cause(ctx), err); err != nil {
		outcome = string(CheckDropped)
		t.report(CheckStopped{Log: log})
	} else {
		t.report(CheckEnded{Entries: entries, Run: run})
	}
	// If this fails the verdict still stands, and the next turn closes the row.
	_ = t.noteCheck(ctx, `UPDATE wb.checks SET outcome = $3, ended_at = {{now}} WHERE queue = $1 AND ended_at IS NULL AND log = $2`, log, outcome)
	return run, err
}

func (t *turn) noteCheck(ctx context.Context, statement, log, detail string) error {
	ctx, cancel := lastWords(ctx)
	defer cancel()
	return t.change(ctx, nil, func(ctx context.Context, tx store.Tx) error {
		_, err := tx.Exec(ctx, statement, t.id, log, detail)
		return err
	})
}

// closeAbandonedChecks ends the rows of checks that died with their turn.
func (t *turn) closeAbandonedChecks(ctx context.Context) error {
	var abandoned bool
	err := t.store.QueryRow(ctx, `SELECT EXISTS (SELECT 1 FROM wb.checks WHERE queue = $1 AND ended_at IS NULL)`, t.id).Scan(&abandoned)
	if err != nil || !abandoned {
		return err
	}
	return t.change(ctx, t.verify, func(ctx context.Context, tx store.Tx) error {
		_, err := tx.Exec(ctx, `UPDATE wb.checks SET outcome = 'stopped', ended_at = {{now}} WHERE queue = $1 AND ended_at IS NULL`, t.id)
		return err
	})
}
