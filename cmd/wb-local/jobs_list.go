package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/internal/display"
	"github.com/wb-local/wb-local/internal/store"
)

// alignedRows is how many rows share column widths, and so wait in memory.
const alignedRows = 10_000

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
				keys := listKeys(ctx, e, args, states...)
				if a.json {
					return printList(a, "keys", keys)
				}
				var failed error
				err := a.print(nil, func(w io.Writer) { failed = printKeys(w, keys) })
				return cmp.Or(failed, err)
			})
		},
	}
	cmd.Flags().StringVar(&state, "state", "", fmt.Sprintf("list only keys in one of %v", known))
	return cmd
}

// listKeys yields the keys of the kind in args, or of every kind if there is none.
func listKeys(ctx context.Context, e *engine.Engine[store.Tx], args []string, states ...engine.State) iter.Seq2[engine.Status, error] {
	var kind engine.Kind
	if len(args) > 0 {
		kind = engine.Kind(args[0])
	}
	return e.List(ctx, kind, states...)
}

func printKeys(w io.Writer, keys iter.Seq2[engine.Status, error]) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	rows := 0
	for key, err := range keys {
		if err != nil {
			return cmp.Or(err, table.Flush())
		}
		if rows == 0 {
			fmt.Fprintln(table, "KIND\tKEY\tQUEUE\tSTATE\tGENERATION\tCOMPLETED\tERROR")
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%d\t%d\t%s\n", display.Line(string(key.Kind)), display.Line(key.Key),
			display.Line(string(key.Queue)), key.State, key.Generation, key.Completed, display.Line(key.Error))
		if rows++; rows%alignedRows == 0 {
			if err := table.Flush(); err != nil {
				return err
			}
		}
	}
	if rows == 0 {
		fmt.Fprintln(table, "No keys.")
	}
	return table.Flush()
}
