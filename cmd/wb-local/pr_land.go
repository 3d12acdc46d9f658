package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/github"
	"github.com/wb-local/wb-local/internal/landing"
)

func newPRLandCommand(f *prFlags) *cobra.Command {
	var o landOptions
	cmd := &cobra.Command{
		Use:   "land NUMBER...",
		Short: "Queue pull requests, and merge each once it is up to date and its checks pass",
		Long: `Take the target's lane, bring each pull request up to date, wait for GitHub's checks
on that very commit, and merge it. Where the target requires no check, every
reported one must pass. If someone outside the lane gets in between, so that the
tree that lands is not the one that was checked, it says so and exits 1.

Ctrl-C withdraws the pull requests. Any other end leaves them queued, for the next
pr land, wait or drain.

` + exitCodeHelp,
		Example: "  wb-local pr land 42\n  wb-local pr land 42 43 --repo acme/widgets --strategy squash --json",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			numbers, err := parsePRNumbers(args)
			if err != nil {
				return err
			}
			if err := o.validate(cmd); err != nil {
				return err
			}
			name, err := f.repository(cmd)
			if err != nil {
				return err
			}
			return f.landPulls(cmd.Context(), "pr land "+strings.Join(args, " "), landing.PullOptions{Repository: name, Numbers: numbers, Terms: o.Terms}, o)
		},
	}
	flags := cmd.Flags()
	flags.StringVar((*string)(&o.Terms.Strategy), "strategy", "", "merge, squash or rebase (default: the strategy setting, else the first that the repository allows)")
	flags.BoolVar(&o.Terms.NoCheck, "no-check", false, "land even if no check is required or reported; any that is must still pass")
	flags.DurationVar(&o.Terms.CheckTimeout, "check-timeout", 0, "how long to wait for the checks (default: the check_timeout setting)")
	o.addWaitFlags(cmd)
	return cmd
}

func (a *app) landPulls(ctx context.Context, command string, pulls landing.PullOptions, o landOptions) error {
	d, err := a.openDeskAnywhere(ctx)
	if err != nil {
		return err
	}
	defer d.close()
	follower := d.follow("")
	preparing, cancel := o.timeout.limit(ctx) // it may meet a rate limit
	defer cancel()
	queue, requests, err := d.ledger.PreparePulls(preparing, pulls, d.config(command, follower))
	switch {
	case errors.Is(err, landing.ErrNoCheck):
		return fail(codeSettings, fmt.Errorf("%w; run this again once its checks have started, or pass --no-check", err))
	case errors.Is(err, landing.ErrSeveralTargets):
		return fail(codeUsage, err)
	case err != nil:
		return waitFailure(cmp.Or(context.Cause(preparing), err))
	}
	follower.target = destinationName(queue.Info())
	own, err := queue.Submit(ctx, requests)
	if err != nil {
		return waitFailure(err)
	}
	return d.seeThrough(ctx, queue, follower, own, o)
}

// openDeskAnywhere is openDesk for a command that needs no clone.
func (a *app) openDeskAnywhere(ctx context.Context) (*desk, error) {
	if repo, err := git.Open(ctx, "."); err == nil {
		return a.openDesk(ctx, repo)
	}
	d, err := a.openReadingDesk(ctx)
	if err != nil {
		return nil, err
	}
	if err := d.ledger.AtHome(a.home); err != nil {
		d.close()
		return nil, err
	}
	return d, nil
}

// connect opens the client at its first use, so that landing branches needs no token.
func (d *desk) connect(ctx context.Context) (_ *github.Client, err error) {
	d.connecting.Lock()
	defer d.connecting.Unlock()
	if d.client == nil {
		d.client, err = openGitHub(ctx, d.store)
	}
	return d.client, err
}

func pollFromEnvironment() (time.Duration, error) {
	const name = "WB_LOCAL_GITHUB_POLL"
	text := os.Getenv(name)
	poll, err := time.ParseDuration(text)
	if text != "" && (err != nil || poll <= 0) {
		return 0, fail(codeSettings, fmt.Errorf("%s must be a duration such as 5s, not %q", name, text))
	}
	return poll, nil
}
