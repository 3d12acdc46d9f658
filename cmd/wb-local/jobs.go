package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/internal/display"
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

func newJobsListCommand(a *app) *cobra.Command {
	known := []engine.State{engine.Running, engine.Waiting, engine.Parked, engine.Idle}
	var state string
	cmd := &cobra.Command{
		Use:     "list [KIND]",
		Short:   "List keys and where they stand",
		Example: "  wb-local jobs list\n  wb-local jobs list page --state parked --json",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, states := cmd.Context(), known
			if state != "" {
				if states = []engine.State{engine.State(state)}; !slices.Contains(known, states[0]) {
					return usagef("there is no state %q; choose one of %v", state, known)
				}
			}
			return a.withEngine(ctx, engine.Config{}, func(e *engine.Engine[store.Tx]) error {
				keys, err := listKeys(ctx, e, args, states...)
				if err != nil {
					return err
				}
				return a.print(map[string]any{"keys": keys}, func(w io.Writer) { printKeys(w, keys) })
			})
		},
	}
	cmd.Flags().StringVar(&state, "state", "", fmt.Sprintf("list only keys in one of %v", known))
	return cmd
}

// listKeys returns the keys of kinds, or of every kind if none is given.
func listKeys(ctx context.Context, e *engine.Engine[store.Tx], kinds []string, states ...engine.State) ([]engine.Status, error) {
	keys := []engine.Status{}
	for key, err := range e.List(ctx, states...) {
		if err != nil {
			return nil, err
		}
		if len(kinds) == 0 || slices.Contains(kinds, string(key.Kind)) {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

func printKeys(w io.Writer, keys []engine.Status) {
	if len(keys) == 0 {
		fmt.Fprintln(w, "No keys.")
		return
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "KIND\tKEY\tQUEUE\tSTATE\tGENERATION\tCOMPLETED\tERROR")
	for _, key := range keys {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%d\t%d\t%s\n", display.Line(string(key.Kind)), display.Line(key.Key),
			display.Line(string(key.Queue)), key.State, key.Generation, key.Completed, display.Line(key.Error))
	}
	_ = table.Flush()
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
		parked, err := listKeys(ctx, e, args, engine.Parked)
		for _, key := range parked {
			ids = append(ids, key.KeyID)
		}
		return ids, err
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
