package landing

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/wb-local/wb-local/internal/check"
	"github.com/wb-local/wb-local/internal/git"
)

func (q *Queue) newLog() string {
	return filepath.Join(q.logDir, time.Now().UTC().Format("20060102-150405-")+newID()+".log")
}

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
	if err := os.MkdirAll(filepath.Dir(run.Log), 0o700); err != nil {
		return run, err
	}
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
