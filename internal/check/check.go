// Package check runs a repository's commands (setup, checks, after_land) in a
// clean environment, with a time limit and a log of bounded size. Nothing that
// a command starts outlives it.
package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"

	"github.com/wb-local/wb-local/internal/proc"
)

// Outcome is how a run ended.
type Outcome string

// The outcomes.
const (
	Passed      Outcome = "passed"
	Failed      Outcome = "failed"
	TimedOut    Outcome = "timed_out"
	CannotStart Outcome = "cannot_start" // the shell could not find or execute a program
)

// The shell's exit codes for a program that did not start.
const (
	notExecutable = 126
	notFound      = 127
)

var errTimeLimit = errors.New("the time limit passed")

// Spec is one run: setup and its checks, judged together.
type Spec struct {
	Commands []string      // for sh -c, in order, until one fails; empty ones are skipped
	Dir      string        // where they run
	Env      []string      // all that they see; see Environment
	Timeout  time.Duration // for all of them together; zero means no limit
	Log      string        // the file for their stdout and stderr, replaced if it exists
}

// Result is the verdict of a run.
type Result struct {
	Outcome  Outcome
	Command  string // the one that did not pass
	ExitCode int    // that command's, unless it timed out
	Duration time.Duration
}

// Run runs the commands with nothing on their stdin. An error means that there
// is no verdict: ctx ended, or this machine could not run or log them.
func Run(ctx context.Context, spec Spec) (Result, error) {
	log, err := createLog(spec.Log)
	if err != nil {
		return Result{}, fmt.Errorf("create the check's log: %w", err)
	}
	limited := ctx
	if spec.Timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeoutCause(ctx, spec.Timeout, errTimeLimit)
		defer cancel()
	}

	start := time.Now()
	result, err := spec.runCommands(limited, log)
	if err := cmp.Or(log.close(), context.Cause(ctx), err); err != nil {
		return Result{}, err
	}
	result.Duration = time.Since(start)
	return result, nil
}

func (s Spec) runCommands(ctx context.Context, log *cappedLog) (Result, error) {
	for _, command := range s.Commands {
		if command == "" {
			continue
		}
		fmt.Fprintf(log, "$ %s\n", command)
		// Not the sh on the caller's PATH, which may be in one of their worktrees.
		cmd := exec.Command("/bin/sh", "-c", "--", command)
		cmd.Dir, cmd.Stdout, cmd.Stderr = s.Dir, log, log
		cmd.Env = append([]string{"PWD=" + s.Dir}, s.Env...) // never nil, which would inherit ours

		err := proc.Run(ctx, cmd, proc.Options{})
		if errors.Is(err, errTimeLimit) {
			fmt.Fprintf(log, "\n[wb-local: stopped at the time limit of %s]\n", s.Timeout)
			return Result{Outcome: TimedOut, Command: command}, nil
		}
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			result := Result{Outcome: Failed, Command: command, ExitCode: proc.ExitCode(exit)}
			if result.ExitCode == notExecutable || result.ExitCode == notFound {
				result.Outcome = CannotStart
			}
			return result, nil
		}
		if err != nil {
			return Result{}, fmt.Errorf("run the check: %w", err)
		}
	}
	return Result{Outcome: Passed}, nil
}
