package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/landing"
	"github.com/wb-local/wb-local/internal/settings"
	"github.com/wb-local/wb-local/landinglane"
)

type landOptions struct {
	landing.Options
	timeout    patience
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
			if err := cmp.Or(refuseEmptyFlags(cmd, "target", "remote"), o.validate(cmd)); err != nil {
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
	o.addWaitFlags(cmd)
	return cmd
}

func (o *landOptions) addWaitFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	o.timeout.addFlag(cmd)
	flags.BoolVar(&o.noWait, "no-wait", false, "queue and exit; the next land, wait or drain does the work")
	flags.BoolVar(&o.takeOver, "take-over-lane", false, "depose whoever holds the lane; needs --lane-reason")
	flags.StringVar(&o.laneReason, "lane-reason", "", "the `REASON` for a takeover, kept in the lane's history and the receipt")
	cmd.MarkFlagsMutuallyExclusive("no-wait", "take-over-lane")
}

func (o landOptions) validate(cmd *cobra.Command) error {
	if _, err := settings.ParseStrategy(string(o.Terms.Strategy)); err != nil && cmd.Flags().Changed("strategy") {
		return usagef("--strategy %w", err)
	}
	if err := settings.ValidateParallel(o.Terms.Parallel); err != nil && cmd.Flags().Changed("parallel") {
		return usagef("--parallel %w", err)
	}
	blank := func(text string) bool { return strings.TrimSpace(text) == "" }
	switch {
	case slices.ContainsFunc(o.Terms.Checks, blank):
		return usagef("--check is empty; give it a command, or use --no-check")
	case o.Terms.CheckTimeout < 0:
		return usagef("--check-timeout cannot be negative")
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
	d, err := a.openDesk(ctx, repo, submission.Admit)
	if err != nil {
		return err
	}
	defer d.close()
	follower := d.follow(submission.Destination.String())
	queue, err := landing.Open(repo, d.store, submission.Destination, d.config("land "+branchList(submission.Requests), follower))
	if err != nil {
		return err
	}
	own, err := queue.Submit(ctx, submission.Requests)
	if err != nil {
		return waitFailure(err)
	}
	if paths, err := submission.Uncommitted(); len(paths) > 0 {
		a.progressf("left out, because they are not committed: %s", someOf(paths))
	} else if err != nil && ctx.Err() == nil {
		a.progressf("cannot tell whether uncommitted files were left out: %v", err)
	}
	return d.seeThrough(ctx, queue, follower, own, o)
}

// seeThrough waits for the entries that this command submitted, and reports them. Ctrl-C withdraws them.
func (d *desk) seeThrough(ctx context.Context, queue *landing.Queue, follower *follower, own []landing.EntryID, o landOptions) error {
	var stopped error
	if !o.noWait {
		stopped = d.attend(ctx, o.timeout, errand{queue.Info(), follower, func(ctx context.Context) error {
			return queue.Await(ctx, own, o.laneReason)
		}})
	}
	withdraw := interrupted(ctx)
	ctx, cancel := afterwards(ctx)
	defer cancel()
	if withdraw {
		if err := queue.Withdraw(ctx, "withdrawn by Ctrl-C"); err != nil {
			return fmt.Errorf("could not withdraw, so it may still land: %w", err)
		}
	}
	entries, err := d.report(ctx, own, stopped)
	if err != nil || o.noWait && !withdraw {
		return err
	}
	return verdictStatus(entries, stopped)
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
