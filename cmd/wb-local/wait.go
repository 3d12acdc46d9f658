package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/wb-local/wb-local/internal/landing"
)

const idHelp = "The start of an ID is enough, if no other entry shares it."

func newWaitCommand(a *app) *cobra.Command {
	var timeout patience
	cmd := &cobra.Command{
		Use:   "wait ID...",
		Short: "Wait for the verdict on queued entries",
		Long: `Wait for the entries' verdicts, and land them if the lane comes free. An entry of
another clone is only watched. Ctrl-C leaves the entries queued.

` + idHelp + "\n\n" + exitCodeHelp,
		Example: "  wb-local wait k3vq --timeout 20m",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.wait(cmd.Context(), args, timeout)
		},
	}
	timeout.addFlag(cmd)
	return cmd
}

func (a *app) wait(ctx context.Context, prefixes []string, timeout patience) error {
	d, err := a.openDeskHere(ctx)
	if err != nil {
		return err
	}
	defer d.close()
	entries, ids, err := d.find(ctx, prefixes)
	if err != nil {
		return err
	}
	var errands []errand
	for info, own := range openByQueue(entries) {
		follower := d.follow(destinationName(info), own...)
		queue, err := d.ledger.Open(ctx, info, d.config("wait "+someOf(prefixes), follower))
		switch {
		case errors.Is(err, landing.ErrForeignQueue):
			follower.observe(landing.Waiting{For: "the clone that queued it, which alone can land it"})
			errands = append(errands, errand{info, follower, func(ctx context.Context) error { return d.ledger.Await(ctx, own) }})
		case err != nil:
			return err
		default:
			errands = append(errands, errand{queue.Info(), follower, func(ctx context.Context) error { return queue.Rejoin(ctx, own) }})
		}
	}
	return d.conclude(ctx, ids, d.attend(ctx, timeout, errands...))
}
