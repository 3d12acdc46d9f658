package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/wb-local/wb-local/internal/display"
	"github.com/wb-local/wb-local/landinglane"
)

func newLaneAcquireCommand(f *laneFlags) *cobra.Command {
	req := landinglane.AcquireRequest{Self: landinglane.Owner{Command: "wb-local lane acquire"}}
	cmd := &cobra.Command{
		Use:   "acquire",
		Short: "Claim the lane for a session",
		Long: `Claim the lane until the session releases it or goes silent, or the process named
by --pid dies. Meanwhile only this session's landings and commands run on it.
Acquiring again renews the claim, and keeps its token.`,
		Example: "  wb-local lane acquire --session release-42 --pid $$ --wait 10m",
		Args:    cobra.NoArgs,
		PreRunE: f.needSession,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return f.withLane(cmd, func(ctx context.Context, lanes *storeLanes) error {
				record, err := lanes.Acquire(ctx, f.request(req))
				if err != nil {
					return err
				}
				return f.print(heldLane{record, true}, func(w io.Writer) {
					fmt.Fprintf(w, "Claimed %s, with token %d.\n", record.Name, record.Token)
					if record.TakenOver {
						fmt.Fprintln(w, "Taken over", describeTakeover(record.Takeover))
					}
				})
			})
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&req.Self.PID, "pid", 0, "free the lane when the process with this `PID` dies")
	flags.StringVar(&req.Self.Runtime, "runtime", "", "the `NAME` of the agent's runtime, for the record")
	flags.StringVar(&req.Self.Model, "model", "", "the `NAME` of the agent's model, for the record")
	flags.StringVar(&req.Self.ReceiptPath, "receipt", "", "the `PATH` of the work's receipt, for the record")
	flags.DurationVar(&req.StaleAfter, "stale-after", 0, "free the lane after `DURATION` without a heartbeat (default 30m)")
	addEntryFlags(cmd, &req)
	return cmd
}

type heldLane struct {
	landinglane.Record
	Held bool `json:"held"`
}

func newLaneHeartbeatCommand(f *laneFlags) *cobra.Command {
	return claimCommand(f, "heartbeat", "Keep a session's claim from going stale", "Renewed", (*storeLanes).Heartbeat)
}

func newLaneReleaseCommand(f *laneFlags) *cobra.Command {
	return claimCommand(f, "release", "End a session's claim", "Released", (*storeLanes).Release)
}

type claimAction func(lanes *storeLanes, ctx context.Context, repository, target string, session landinglane.SessionID) (bool, error)

func claimCommand(f *laneFlags, name, short, done string, act claimAction) *cobra.Command {
	return &cobra.Command{
		Use:     name,
		Short:   short,
		Long:    short + ".\nFor a session that does not have the claim, it says so, changes nothing and exits 0.",
		Example: "  wb-local lane " + name + " --session release-42",
		Args:    cobra.NoArgs,
		PreRunE: f.needSession,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return f.withLane(cmd, func(ctx context.Context, lanes *storeLanes) error {
				held, err := act(lanes, ctx, f.repository, f.target, landinglane.SessionID(f.session))
				if err != nil {
					return err
				}
				document := map[string]any{"lane": landinglane.LaneID(f.repository, f.target), "held": held}
				return f.print(document, func(w io.Writer) {
					if held {
						fmt.Fprintln(w, done, "the claim.")
					} else {
						fmt.Fprintf(w, "The lane is not held by session %s; nothing changed.\n", display.Line(f.session))
					}
				})
			})
		},
	}
}

func (f *laneFlags) needSession(cmd *cobra.Command, _ []string) error {
	if f.session == "" {
		return usagef("lane %s needs a session; name it with --session ID or WB_LOCAL_SESSION", cmd.Name())
	}
	return nil
}
