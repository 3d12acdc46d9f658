package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/landing"
	"github.com/wb-local/wb-local/internal/store"
	"github.com/wb-local/wb-local/landinglane"
)

func newLaneCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lane",
		Short: "Hold, inspect and take over the lane of a target branch",
		Long: `A lane gives a repository's target branch one owner at a time. A claim (acquire)
belongs to a session until it is released. An operation (run, or a landing) lasts
as long as its command.`,
		Example: "  wb-local lane run --wait 5m -- ./deploy.sh\n  wb-local lane acquire --session release-42\n  wb-local lane show",
	}
	f := &laneFlags{app: a}
	cmd.PersistentFlags().StringVar(&f.repository, "repo", "", "the repository: a remote's URL, a checkout's path or any `NAME` (default: this checkout's)")
	cmd.PersistentFlags().StringVar(&f.target, "target", "", "the target `BRANCH` (default: this checkout's)")
	cmd.AddCommand(
		newLaneRunCommand(f), newLaneAcquireCommand(f), newLaneHeartbeatCommand(f), newLaneReleaseCommand(f),
		newLaneShowCommand(f), newLaneHistoryCommand(f), newLaneListCommand(a),
	)
	return cmd
}

// laneFlags say which lane a command is about.
type laneFlags struct {
	*app
	repository, target string
}

type storeLanes = landinglane.Lanes[store.Tx]

// withLane fills in the flags' defaults, and calls use with the lanes open.
func (f *laneFlags) withLane(cmd *cobra.Command, use func(context.Context, *storeLanes) error) error {
	if err := refuseEmptyFlags(cmd, "repo", "target"); err != nil {
		return err
	}
	ctx := cmd.Context()
	s, err := f.resolve(ctx)
	if err != nil {
		return err
	}
	return useLanes(ctx, s, use)
}

func useLanes(ctx context.Context, s *store.Store, use func(context.Context, *storeLanes) error) error {
	defer func() { _ = s.Close() }()
	lanes, err := landinglane.New(s.Driver, landinglane.Config{})
	if err != nil {
		return err
	}
	return laneFailure(use(ctx, lanes))
}

// resolve names the lane that land would use. It returns that lane's store, open.
func (f *laneFlags) resolve(ctx context.Context) (s *store.Store, err error) {
	var repo *git.Repo
	if filepath.IsAbs(f.repository) || len(f.repository) > 0 && f.repository[0] == '.' {
		if repo, err = git.Open(ctx, f.repository); err == nil {
			f.repository = ""
		}
	}
	if f.repository != "" && f.target != "" {
		return f.openStore(ctx)
	}
	if repo == nil {
		if repo, err = git.Open(ctx, "."); err != nil {
			return nil, usagef("%w; or name the lane with --repo and --target", err)
		}
	}

	foreign := f.repository != ""
	locate := sync.OnceValue(func() error {
		destination, err := landing.Locate(ctx, repo, f.target)
		f.repository, f.target = cmp.Or(f.repository, destination.Repository), destination.Target.Short()
		return landMistake(err)
	})
	if foreign {
		if err := locate(); err != nil {
			return nil, err
		}
		return f.openStore(ctx)
	}
	// Git takes as long to answer as the store does to open, so they overlap.
	go func() { _ = locate() }()
	s, err = f.openCloneStore(ctx, repo.CommonDir, func(*store.Store) error { return locate() })
	return s, cmp.Or(locate(), err)
}

// addEntryFlags adds the flags that say what to do about a held lane.
func addEntryFlags(cmd *cobra.Command, req *landinglane.AcquireRequest) {
	cmd.Flags().DurationVar(&req.Wait, "wait", 0, "wait up to `DURATION` for a held lane (default: exit 3 at once)")
	cmd.Flags().BoolVar(&req.TakeOver, "take-over-lane", false, "take the lane from whoever holds it")
	cmd.Flags().StringVar(&req.TakeoverReason, "lane-reason", "", "why you take it over: `TEXT` for the record")
}

// request completes req with the lane, the session and a report of any wait.
func (f *laneFlags) request(req landinglane.AcquireRequest) landinglane.AcquireRequest {
	req.Repository, req.Target = f.repository, f.target
	req.Self.WBSessionID = landinglane.SessionID(f.session)
	var told landinglane.Token
	var toldAt time.Time
	req.OnWait = func(conflict *landinglane.ConflictError) {
		// A long line that moves quickly would fill the screen.
		if conflict.Record.Token != told && conflict.Place == 1 || time.Since(toldAt) >= time.Second {
			told, toldAt = conflict.Record.Token, time.Now()
			f.progressf("Waiting, number %d in line: %s", conflict.Place, conflict.Summary())
		}
	}
	return req
}

// laneFailure gives an error of the lanes its exit code, and the flags for its way out.
func laneFailure(err error) error {
	const takeOver = "--take-over-lane --lane-reason TEXT"
	conflict, held := errors.AsType[*landinglane.ConflictError](err)
	switch {
	case held && conflict.Nested:
		return fail(codeLaneHeld, err)
	case held:
		return fail(codeLaneHeld, fmt.Errorf("%s; wait with --wait DURATION, or take it over with %s", conflict.Summary(), takeOver))
	case errors.Is(err, landinglane.ErrLost):
		return fail(codeLaneLost, err)
	case is[*landinglane.CorruptRecordError](err):
		return fail(code{"lane_corrupt", codeError.exit}, fmt.Errorf("%w: %s", err, takeOver))
	case errors.Is(err, landinglane.ErrTakeoverReasonRequired):
		return usagef("%w; add --lane-reason TEXT", err)
	case errors.Is(err, landinglane.ErrInvalid):
		return fail(codeUsage, err)
	}
	return err
}
