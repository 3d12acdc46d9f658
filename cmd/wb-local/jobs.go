package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/internal/store"
)

func newJobsCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "jobs",
		Short:   "List, retry and repair signalled keys",
		Example: "  wb-local jobs list --state parked\n  wb-local jobs retry",
	}
	cmd.AddCommand(newJobsListCommand(a), newJobsRetryCommand(a), newJobsRepairCommand(a))
	return cmd
}

func newJobsRetryCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "retry [KIND [KEY...]]",
		Short: "Give parked keys a new set of attempts",
		Long: `Give the parked keys, or those of KIND, a new set of attempts. A KEY that is named
is also retried at once if it is waiting out a back-off.`,
		Example: "  wb-local jobs retry\n  wb-local jobs retry page docs/index.md",
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			return a.withEngine(ctx, engine.Config{}, func(e *engine.Engine[store.Tx]) error {
				ids, err := keysToRetry(ctx, e, args)
				if err != nil {
					return err
				}
				retried, err := e.Retry(ctx, ids...)
				if err != nil {
					return err
				}
				return a.print(map[string]any{"retried": append([]engine.KeyID{}, retried...)}, func(w io.Writer) {
					fmt.Fprintf(w, "Retrying %s.\n", countKeys(len(retried)))
				})
			})
		},
	}
}

func keysToRetry(ctx context.Context, e *engine.Engine[store.Tx], args []string) ([]engine.KeyID, error) {
	var ids []engine.KeyID
	if len(args) < 2 {
		for key, err := range listKeys(ctx, e, args, engine.Parked) {
			if err != nil {
				return nil, err
			}
			ids = append(ids, key.KeyID)
		}
		return ids, nil
	}
	for _, key := range args[1:] {
		named := engine.Signal{Kind: engine.Kind(args[0]), Key: key}
		if err := named.Validate(); err != nil {
			return nil, err
		}
		if _, found, err := e.Get(ctx, named.ID()); err != nil {
			return nil, err
		} else if !found {
			return nil, usagef("%s has no key %q; `wb-local jobs list` shows the keys", named.Kind, key)
		}
		ids = append(ids, named.ID())
	}
	return ids, nil
}

func newJobsRepairCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "repair",
		Short: "Give a new job to each waiting key that lost its own",
		Long: `Give a new job to each waiting key whose River job was cancelled, discarded or
deleted from outside. Running workers also do this by themselves.`,
		Example: "  wb-local jobs repair --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			return a.withEngine(ctx, engine.Config{}, func(e *engine.Engine[store.Tx]) error {
				total := engine.RepairResult{Orphans: []engine.Orphan{}, More: true}
				for total.More {
					pass, err := e.Repair(ctx, engine.RepairOptions{})
					if err != nil {
						return err
					}
					total.Scanned += pass.Scanned
					total.Delayed += pass.Delayed
					total.Orphans, total.More = append(total.Orphans, pass.Orphans...), pass.More
				}
				return a.print(total, func(w io.Writer) {
					fmt.Fprintf(w, "Looked at %s, and repaired %d.\n", countKeys(total.Scanned), len(total.Orphans))
				})
			})
		},
	}
}
