package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/wb-local/wb-local/internal/landing"
)

func newCancelCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "cancel ID...",
		Short: "Take entries out of the queue",
		Long: `Take entries of this clone out of the queue, and stop any check that includes them.
Branches stacked on them are blocked. An entry that is publishing or has ended stays
as it is; the exit code is 0 all the same.

` + idHelp,
		Example: "  wb-local cancel k3vq",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.cancel(cmd.Context(), args)
		},
	}
}

func (a *app) cancel(ctx context.Context, prefixes []string) error {
	d, err := a.openDeskHere(ctx)
	if err != nil {
		return err
	}
	defer d.close()
	entries, ids, err := d.find(ctx, prefixes)
	if err != nil {
		return err
	}
	// Every queue is opened first, so that a refusal cancels nothing.
	doomed := map[*landing.Queue][]landing.EntryID{}
	for info, own := range openByQueue(entries) {
		queue, err := d.ledger.Open(ctx, info, d.config("cancel", d.follow(destinationName(info), own...)))
		if errors.Is(err, landing.ErrForeignQueue) {
			return usagef("cannot cancel entry %s: %w; run this there", own[0], err)
		} else if err != nil {
			return err
		}
		doomed[queue] = own
	}
	for queue, own := range doomed {
		if err := queue.Cancel(ctx, own, "withdrawn by `wb-local cancel`"); err != nil {
			return err
		}
	}
	entries, err = d.report(ctx, ids, nil)
	for _, entry := range entries {
		if entry.State != landing.Cancelled {
			d.progressf("it was too late to cancel %s", entry.Name())
		}
	}
	return err
}
