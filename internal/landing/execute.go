package landing

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/wb-local/wb-local/internal/check"
	"github.com/wb-local/wb-local/internal/git"
)

// execute runs a run's commands on a clean checkout of its commit. An error means no verdict.
func (w *workspace) execute(ctx context.Context, worktree *git.Worktree, run CheckRun, rules rules, extraEnv ...string) (CheckRun, error) {
	listed := ahead(func() ([]string, error) { return w.repo.Worktrees(ctx) })
	if err := worktree.Reset(ctx, run.Commit, rules.Keep); err != nil {
		// The tree can be the cause, as with a submodule commit that was never pushed.
		run.Log = ""
		return run.ended(check.CannotStart, "cannot check it out: "+err.Error()), nil
	}
	worktrees, err := listed()
	if err != nil {
		return run, err
	}
	release, err := holdLog(run.Log)
	if err != nil {
		return run, err
	}
	defer release()
	env := append(check.Environment(os.Environ(), rules.Env, append(worktrees, worktree.Dir)), extraEnv...)
	result, err := check.Run(ctx, check.Spec{Commands: run.Commands, Dir: worktree.Dir, Env: env, Timeout: rules.CheckTimeout, Log: run.Log})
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
	return run.ended(check.Passed, ""), nil
}

func (r CheckRun) ended(outcome check.Outcome, problem string) CheckRun {
	r.Outcome, r.Problem, r.EndedAt = outcome, problem, time.Now().UTC()
	return r
}
