package landing

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/wb-local/wb-local/internal/check"
	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/store"
)

// errOvertaken means that an entry ended elsewhere, so the work on it no longer matters.
var errOvertaken = errors.New("an entry was cancelled")

// check gets the verdict on a candidate, unless one of its entries ends first.
func (t *turn) check(ctx context.Context, b *batch, c candidate) error {
	if slices.ContainsFunc(b.inLine, func(l layer) bool { return l.entry.State == Queued }) {
		if err := t.change(ctx, t.verify, func(ctx context.Context, tx store.Tx) error {
			open, err := t.openEntries(ctx, tx)
			if err != nil {
				return err
			}
			return markChecking(ctx, tx, open, ids(entriesOf(b.inLine)))
		}); err != nil {
			return err
		}
	}

	inCandidate := ids(entriesOf(c.layers))
	watched, w := t.watch(ctx, slices.Concat(inCandidate, t.own), func(entries []Entry) error {
		cancelled := slices.ContainsFunc(entries[:len(inCandidate)], func(e Entry) bool { return e.State.Final() })
		if cancelled || allEnded(entries[len(inCandidate):]) {
			return errOvertaken
		}
		return nil
	})
	defer w.close()
	run, err := t.judge(watched, b, c)
	switch cause := context.Cause(watched); {
	case errors.Is(cause, errOvertaken):
		return nil
	case cause != nil:
		return cause
	case err != nil:
		return err
	}
	t.verdicts[b.verdictKey(c.layers...)] = run
	return nil
}

// judge checks a candidate by the target's rules, or by its own where those are invalid.
func (t *turn) judge(ctx context.Context, b *batch, c candidate) (CheckRun, error) {
	own, err := rulesAt(ctx, t.repo, c.commit.ID, b.terms)
	if err != nil {
		return CheckRun{}, err
	}
	rules := b.rules
	if rules.invalid != nil {
		rules = own
	}
	run := CheckRun{Commit: c.commit.ID, Tree: c.commit.Tree, Commands: rules.commands, StartedAt: time.Now().UTC()}
	switch {
	case own.invalid != nil:
		return run.ended(check.Failed, own.invalid.Error()), nil
	case rules.lackCheck(b.terms):
		return run.ended(check.Failed, "its settings have no check"), nil
	case len(rules.commands) == 0:
		return run.ended(check.Passed, ""), nil
	}
	for {
		run.Log = t.newLog()
		t.report(CheckStarted{Entries: entriesOf(c.layers), Log: run.Log})
		if run, err = t.attempt(ctx, t.worktree, run, rules); err != nil {
			return run, err
		}
		if ctx.Err() != nil {
			return run, context.Cause(ctx)
		}
		t.report(CheckEnded{Run: run})
		if run.Passed() || len(run.Retried) == rules.CheckRetries {
			return run, nil
		}
		run.Retried = append(run.Retried, run.Log)
	}
}

// attempt runs the check once.
func (t *turn) attempt(ctx context.Context, worktree *git.Worktree, run CheckRun, rules rules) (CheckRun, error) {
	run, err := t.execute(ctx, worktree, run, rules, t.marker)
	if err != nil || !run.Passed() {
		return run, err
	}
	// What passed must be the tree that lands.
	switch modified, err := worktree.Modified(ctx, run.Commit); {
	case err != nil:
		return run.ended(check.Failed, "the check damaged its worktree: "+err.Error()), nil
	case len(modified) > 0:
		return run.ended(check.Failed, "the check changed tracked files: "+strings.Join(modified, ", ")), nil
	}
	return run, nil
}
