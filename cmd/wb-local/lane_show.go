package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/wb-local/wb-local/internal/display"
	"github.com/wb-local/wb-local/landinglane"
)

// laneDocument is a lane in JSON: its holder's record, with the rest beside it.
type laneDocument struct {
	*landinglane.Record
	landinglane.Name
	Held      bool                `json:"held"`
	Token     landinglane.Token   `json:"token"` // on a free lane, the last one granted
	Operation *landinglane.Record `json:"operation,omitempty"`
	Claim     *landinglane.Record `json:"claim,omitempty"`
	Waiters   []landinglane.Owner `json:"waiters"`
	Corrupt   string              `json:"corrupt,omitempty"`
}

func newLaneDocument(status landinglane.Status) laneDocument {
	d := laneDocument{
		Name: status.Name, Token: status.Token, Operation: status.Operation, Claim: status.Claim,
		Waiters: append([]landinglane.Owner{}, status.Waiters...), Corrupt: status.Corrupt, Held: status.Corrupt != "",
	}
	if holder, held := status.Holder(); held {
		d.Record, d.Held, d.Token = &holder, true, holder.Token
	}
	return d
}

func newLaneShowCommand(f *laneFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "show",
		Short:   "Show who holds the lane, and who waits",
		Example: "  wb-local lane show\n  wb-local lane show --target release --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return f.withLane(cmd, func(ctx context.Context, lanes *storeLanes) error {
				status, err := lanes.Read(ctx, f.repository, f.target)
				if err != nil {
					return err
				}
				return f.print(newLaneDocument(status), func(w io.Writer) { printLane(w, status) })
			})
		},
	}
}

func newLaneListCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "Show every lane in the store",
		Example: "  wb-local lane list",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := a.openStore(cmd.Context())
			if err != nil {
				return err
			}
			return useLanes(cmd.Context(), s, func(ctx context.Context, lanes *storeLanes) error {
				all, err := lanes.List(ctx)
				if err != nil {
					return err
				}
				documents := make([]laneDocument, len(all))
				for i, status := range all {
					documents[i] = newLaneDocument(status)
				}
				return a.print(map[string]any{"lanes": documents}, func(w io.Writer) {
					if len(all) == 0 {
						fmt.Fprintln(w, "No lanes.")
					}
					for _, status := range all {
						printLane(w, status)
					}
				})
			})
		},
	}
}

func printLane(w io.Writer, status landinglane.Status) {
	if status.Corrupt != "" {
		fmt.Fprintln(w, status.Corrupt)
		return
	}
	ago := func(then time.Time) time.Duration { return max(0, status.Now.Sub(then)).Round(time.Second) }
	state := "free"
	if _, held := status.Holder(); held {
		state = "held"
	}
	fmt.Fprintf(w, "%s: %s\n", status.Name, state)
	for _, record := range []*landinglane.Record{status.Operation, status.Claim} {
		if record == nil {
			continue
		}
		fmt.Fprintf(w, "  %-9s  %s\n", record.Kind, record.Owner)
		fmt.Fprintf(w, "  %-9s  token %d, held for %s, last heartbeat %s ago\n", "", record.Token, ago(record.Owner.AcquiredAt), ago(record.Owner.HeartbeatAt))
		if record.TakenOver {
			fmt.Fprintf(w, "  %-9s  taken over %s\n", "", describeTakeover(record.Takeover))
		}
	}
	for i, waiter := range status.Waiters {
		fmt.Fprintf(w, "  waiter %-2d  %s, for %s\n", i+1, waiter, ago(waiter.AcquiredAt))
	}
}

// describeTakeover says from whom and why, safe for a terminal.
func describeTakeover(t landinglane.Takeover) string {
	var parts []string
	if t.PriorOwner != nil {
		parts = append(parts, "from session "+string(t.PriorOwner.WBSessionID))
	}
	for _, why := range []string{t.TakeoverNote, t.TakeoverReason} {
		if why != "" {
			parts = append(parts, "("+why+")")
		}
	}
	return display.Line(strings.Join(parts, " "))
}

func newLaneHistoryCommand(f *laneFlags) *cobra.Command {
	var limit int
	cmd := &cobra.Command{
		Use:     "history",
		Short:   "List the lane's acquisitions, takeovers and releases",
		Example: "  wb-local lane history --limit 10",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return f.withLane(cmd, func(ctx context.Context, lanes *storeLanes) error {
				events, err := lanes.History(ctx, f.repository, f.target, limit)
				if err != nil {
					return err
				}
				return f.print(map[string]any{"events": events}, func(w io.Writer) { printLaneEvents(w, events) })
			})
		},
	}
	cmd.Flags().IntVar(&limit, "limit", 100, "list the latest `N` events; 0 lists all that are kept")
	return cmd
}

func printLaneEvents(w io.Writer, events []landinglane.Event) {
	if len(events) == 0 {
		fmt.Fprintln(w, "No events.")
		return
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "TIME\tTOKEN\tKIND\tEVENT\tSESSION\tHOST\tDETAIL")
	for _, e := range events {
		detail := describeTakeover(e.Takeover)
		if detail == "" {
			detail = display.Line(e.Owner.Command)
		}
		fmt.Fprintf(table, "%s\t%d\t%s\t%s\t%s\t%s\t%s\n", e.At.Local().Format(time.DateTime), e.Token, display.Line(string(e.Kind)),
			display.Line(string(e.Action)), display.Line(string(e.Owner.WBSessionID)), display.Line(e.Owner.Host), detail)
	}
	_ = table.Flush()
}
