package landing

import (
	"context"
	"strings"
	"time"

	"github.com/wb-local/wb-local/internal/check"
	"github.com/wb-local/wb-local/internal/git"
)

// judge checks a candidate by the target's rules, or by its own where those are invalid.
func (t *branchTurn) judge(ctx context.Context, worktree *git.Worktree, c candidate, terms Terms, rules, own rules) (run CheckRun, err error) {
	if rules.invalid != nil {
		rules = own
	}
	run = CheckRun{Commit: c.commit.ID, Tree: c.commit.Tree, Commands: rules.commands, StartedAt: time.Now().UTC()}
	switch {
	case own.invalid != nil:
		return run.ended(check.Failed, own.invalid.Error()), nil
	case rules.lackCheck(terms):
		return run.ended(check.Failed, "its settings have no check"), nil
	case len(rules.commands) == 0:
		return run.ended(check.Passed, ""), nil
	}
	for {
		run.Log = t.newLog()
		run, err = t.announced(ctx, entriesOf(c.layers), run, func() (CheckRun, error) { return t.attempt(ctx, worktree, run, rules) })
		if err != nil || run.Passed() || len(run.Retried) == rules.CheckRetries {
			return run, err
		}
		run.Retried = append(run.Retried, run.Log)
	}
}

// attempt runs the check once.
func (t *branchTurn) attempt(ctx context.Context, worktree *git.Worktree, run CheckRun, rules rules) (CheckRun, error) {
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
