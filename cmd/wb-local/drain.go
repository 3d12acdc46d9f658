package main

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/wb-local/wb-local/internal/landing"
)

func newDrainCommand(a *app) *cobra.Command {
	var timeout patience
	cmd := &cobra.Command{
		Use:   "drain",
		Short: "Land what is queued from this clone, then exit",
		Long: `Land all that is queued from this clone, for every target, and finish whatever a
killed command left undone, after_land included. Ctrl-C leaves the entries queued.

` + exitCodeHelp,
		Example: "  wb-local land --no-wait fix-parser add-docs\n  wb-local drain --timeout 30m",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.drain(cmd.Context(), timeout)
		},
	}
	timeout.addFlag(cmd)
	return cmd
}

func (a *app) drain(ctx context.Context, timeout patience) error {
	d, err := a.openDeskHere(ctx)
	if err != nil {
		return err
	}
	defer d.close()
	queues, err := d.ledger.Queues(ctx)
	if err != nil {
		return err
	}
	var errands []errand
	drained := make([][]landing.EntryID, len(queues))
	for i, info := range queues {
		follower := d.follow(destinationName(info))
		queue, err := d.ledger.Open(ctx, info, d.config("drain", follower))
		if errors.Is(err, landing.ErrForeignQueue) {
			continue
		} else if err != nil {
			return err
		}
		errands = append(errands, errand{queue.Info(), follower, func(ctx context.Context) (err error) {
			drained[i], err = queue.Drain(ctx)
			return err
		}})
	}
	stopped := d.attend(ctx, timeout, errands...)
	return d.conclude(ctx, slices.Concat(drained...), stopped)
}
