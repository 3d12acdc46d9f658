package landing

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/wb-local/wb-local/internal/check"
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
		run.Log = filepath.Join(t.logDir, time.Now().UTC().Format("20060102-150405-")+newID()+".log")
		t.report(CheckStarted{Entries: entriesOf(c.layers), Log: run.Log})
		if run, err = t.attempt(ctx, run, rules); err != nil {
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

func (t *turn) attempt(ctx context.Context, run CheckRun, rules rules) (CheckRun, error) {
	if err := t.worktree.Reset(ctx, run.Commit, rules.Keep); err != nil {
		// The tree can be the cause, as with a submodule commit that was never pushed.
		run.Log = ""
		return run.ended(check.CannotStart, "cannot check it out: "+err.Error()), nil
	}
	worktrees, err := t.repo.Worktrees(ctx)
	if err != nil {
		return run, err
	}
	if err := os.MkdirAll(t.logDir, 0o700); err != nil {
		return run, err
	}
	env := append(check.Environment(os.Environ(), rules.Env, worktrees), t.marker)
	result, err := check.Run(ctx, check.Spec{Commands: rules.commands, Dir: t.worktree.Dir, Env: env, Timeout: rules.CheckTimeout, Log: run.Log})
	switch {
	case err != nil:
		return run, err
	case result.Outcome == check.TimedOut:
		return run.ended(result.Outcome, fmt.Sprintf("`%s` ran past its limit of %s", result.Command, rules.CheckTimeout)), nil
	case result.Outcome == check.CannotStart:
		return run.ended(result.Outcome, fmt.Sprintf("`%s` could not start (exit code %d)", result.Command, result.ExitCode)), nil
	case result.Outcome != check.Passed:
		return run.ended(result.Outcome, fmt.Sprintf("`%s` exited with code %d", result.Command, result.ExitCode)), nil
	}
	// What passed must be the tree that lands.
	switch modified, err := t.worktree.Modified(ctx, run.Commit); {
	case err != nil:
		return run.ended(check.Failed, "the check damaged its worktree: "+err.Error()), nil
	case len(modified) > 0:
		return run.ended(check.Failed, "the check changed tracked files: "+strings.Join(modified, ", ")), nil
	}
	return run.ended(check.Passed, ""), nil
}

func (r CheckRun) ended(outcome check.Outcome, problem string) CheckRun {
	r.Outcome, r.Problem, r.EndedAt = outcome, problem, time.Now().UTC()
	return r
}
