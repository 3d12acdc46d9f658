package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/landing"
	"github.com/wb-local/wb-local/internal/settings"
	"github.com/wb-local/wb-local/landinglane"
)

type landOptions struct {
	landing.Options
	timeout    time.Duration
	noWait     bool
	takeOver   bool
	laneReason string
}

func newLandCommand(a *app) *cobra.Command {
	var o landOptions
	cmd := &cobra.Command{
		Use:   "land [BRANCH...]",
		Short: "Queue branches, and land them if the merged tree passes the check",
		Long: `Queue the branches (default: the current one) and wait for the verdict. All that
waits is merged onto the target and checked together, in a private worktree. The
target moves only to a tree that passed.

Ctrl-C withdraws the branches. Any other end leaves them queued, and whichever
land gets the lane next lands them.

` + exitCodeHelp,
		Example: `  wb-local land
  wb-local land --check 'go test ./...' fix-parser add-docs
  wb-local land --target release --timeout 20m --json`,
		RunE: func(cmd *cobra.Command, args []string) error {
			o.Branches = args
			if err := o.validate(); err != nil {
				return err
			}
			return a.land(cmd.Context(), o)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.Target, "target", "", "the `BRANCH` to land on (default: the target setting, else the default branch)")
	flags.StringVar(&o.Remote, "remote", "", "publish to the `REMOTE` of this name (default: the remote setting, else land in this clone)")
	flags.StringVar((*string)(&o.Terms.Strategy), "strategy", "", "merge, squash or rebase (default: the strategy setting)")
	flags.IntVar(&o.Terms.Parallel, "parallel", 0, "check up to `N` candidates at once (default: the parallel setting)")
	flags.StringArrayVar(&o.Terms.Checks, "check", nil, "a shell `COMMAND` that must pass besides the configured check; can be repeated")
	flags.BoolVar(&o.Terms.NoCheck, "no-check", false, "land even if no check is set; a configured one still runs")
	flags.DurationVar(&o.Terms.CheckTimeout, "check-timeout", 0, "how long setup and the checks may take (default: the check_timeout setting)")
	flags.DurationVar(&o.timeout, "timeout", 0, "give up waiting after this long, leaving the branches queued (default: no limit)")
	flags.BoolVar(&o.noWait, "no-wait", false, "queue and exit; the next land does the work")
	flags.BoolVar(&o.takeOver, "take-over-lane", false, "depose whoever holds the lane; needs --lane-reason")
	flags.StringVar(&o.laneReason, "lane-reason", "", "the `REASON` for a takeover, kept in the lane's history and the receipt")
	cmd.MarkFlagsMutuallyExclusive("no-wait", "take-over-lane")
	return cmd
}

func (o landOptions) validate() error {
	blank := func(text string) bool { return strings.TrimSpace(text) == "" }
	switch {
	case slices.ContainsFunc(o.Terms.Checks, blank):
		return usagef("--check is empty; give it a command, or use --no-check")
	case o.Terms.CheckTimeout < 0, o.timeout < 0:
		return usagef("--timeout and --check-timeout cannot be negative")
	case o.takeOver && blank(o.laneReason):
		return usagef("%w; give one with --lane-reason", landinglane.ErrTakeoverReasonRequired)
	case !o.takeOver && o.laneReason != "":
		return usagef("--lane-reason explains a takeover; add --take-over-lane")
	}
	return nil
}

func (a *app) land(ctx context.Context, o landOptions) error {
	repo, err := git.Open(ctx, ".")
	if err != nil {
		return landMistake(err)
	}
	submission, err := landing.Prepare(ctx, repo, o.Options)
	if err != nil {
		return landMistake(err)
	}
	if place, err := a.findPlace(repo.CommonDir); err == nil && repo.Surrounds(place.Dir) {
		return fail(codeSettings, fmt.Errorf("checks would run inside your checkout, under %s; set WB_LOCAL_HOME to a directory outside it", place.Dir))
	}
	s, err := a.openCloneStore(ctx, repo.CommonDir)
	if err != nil {
		return err
	}
	defer s.Close()
	view := &landView{app: a, repo: repo, target: submission.Destination.Target.Short()}
	queue, err := landing.Open(repo, s, submission.Destination, landing.Config{
		Home:    a.home,
		Session: landinglane.SessionID(a.session),
		Command: "wb-local land " + branchList(submission.Requests),
		Report:  view.progress,
	})
	if err != nil {
		return err
	}
	own, err := queue.Submit(ctx, submission.Requests)
	if is[*landinglane.ConflictError](err) {
		return fail(codeLaneHeld, err)
	} else if err != nil {
		return err
	}
	if len(submission.Uncommitted) > 0 {
		a.progressf("left out, because they are not committed: %s", someOf(submission.Uncommitted))
	}

	var stopped error
	if !o.noWait {
		stopped = awaitEntries(ctx, queue, own, o)
	}
	withdraw := interrupted(ctx)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	if withdraw {
		if err := queue.Withdraw(ctx, "withdrawn by Ctrl-C"); err != nil {
			return fmt.Errorf("could not withdraw, so it may still land: %w", err)
		}
	}
	entries, err := queue.Entries(ctx, own)
	if err != nil {
		return errors.Join(stopped, err)
	}
	if err := view.result(ctx, entries, stopped); err != nil || o.noWait && !withdraw {
		return err
	}
	return verdictStatus(entries, stopped)
}

func awaitEntries(ctx context.Context, queue *landing.Queue, own []landing.EntryID, o landOptions) error {
	if o.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, o.timeout, fail(codeTimeout, fmt.Errorf("gave up waiting after %s", o.timeout)))
		defer cancel()
	}
	err := queue.Await(ctx, own, o.laneReason)
	if is[*landinglane.CorruptRecordError](err) {
		return fail(codeLaneHeld, fmt.Errorf("%w (--take-over-lane --lane-reason REASON)", err))
	}
	return err
}

// verdictStatus lets the first entry that did not land decide the exit code.
func verdictStatus(entries []landing.Entry, stopped error) error {
	for _, entry := range entries {
		switch entry.State {
		case landing.Landed:
		case landing.Failed:
			return exitStatus(codeCheckFailed.exit)
		case landing.Conflict:
			return exitStatus(codeConflict.exit)
		case landing.Blocked:
			return exitStatus(codeBlocked.exit)
		case landing.Cancelled:
			return exitStatus(codeCancelled.exit)
		default:
			return stopped
		}
	}
	return nil
}

// landMistake gives bad input its exit code, and the way out in the command line's terms.
func landMistake(err error) error {
	switch {
	case errors.Is(err, landing.ErrNoCheck):
		return fail(codeSettings, fmt.Errorf("%w; set check in %s, or pass --check COMMAND or --no-check", err, settings.FileName))
	case errors.Is(err, git.ErrNoDefaultBranch):
		return usagef("%w; pass --target BRANCH", err)
	case errors.Is(err, git.ErrDetached), errors.Is(err, landing.ErrOwnTarget):
		return usagef("%w; name the branch to land: wb-local land BRANCH", err)
	case errors.Is(err, git.ErrNotRepository), errors.Is(err, git.ErrUnknownBranch), errors.Is(err, git.ErrUnknownRemote),
		errors.Is(err, git.ErrUnsupportedGit), errors.Is(err, git.ErrNoIdentity):
		return fail(codeUsage, err)
	}
	return err
}
