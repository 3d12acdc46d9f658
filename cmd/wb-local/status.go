package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wb-local/wb-local/internal/landing"
)

func newStatusCommand(a *app) *cobra.Command {
	var (
		watch bool
		limit int
	)
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the lanes, the queue and recent results",
		Long: `Show the lanes, the queue and recent results of this clone's repository, with those
of other clones on the same store. Outside a clone, show the whole store.`,
		Example: "  wb-local status\n  wb-local status --watch\n  wb-local status --limit 100 --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case limit < 0:
				return usagef("--limit cannot be negative")
			case watch && a.json:
				return usagef("--json prints one document, so it cannot go with --watch; run it again for each")
			}
			ctx := cmd.Context()
			d, err := a.openReadingDesk(ctx)
			if err != nil {
				return err
			}
			defer d.close()
			if watch {
				return d.watchStatus(ctx, limit)
			}
			overview, err := d.ledger.Overview(ctx, limit)
			if err != nil {
				return err
			}
			return d.print(newStatusDocument(overview), func(w io.Writer) { d.printStatus(w, overview) })
		},
	}
	cmd.Flags().BoolVar(&watch, "watch", false, "keep it up to date until Ctrl-C")
	cmd.Flags().IntVar(&limit, "limit", 20, "list the latest `N` results")
	return cmd
}

type statusDocument struct {
	Entries []landing.Listing     `json:"entries"`
	Lanes   []laneDocument        `json:"lanes"`
	Queues  []landing.QueueStatus `json:"queues"`
}

func newStatusDocument(o landing.Overview) statusDocument {
	document := statusDocument{Entries: append(openListings(o), o.Recent...), Lanes: []laneDocument{}, Queues: o.Queues}
	for _, lane := range o.Lanes {
		document.Lanes = append(document.Lanes, newLaneDocument(lane))
	}
	return document
}

func openListings(o landing.Overview) []landing.Listing {
	open := []landing.Listing{}
	for _, queue := range o.Queues {
		for _, entry := range queue.Open {
			open = append(open, landing.Listing{Entry: entry, QueueInfo: queue.QueueInfo})
		}
	}
	return open
}

// watchStatus redraws a terminal, and in a pipe prints again only when more than ages changed.
func (d *desk) watchStatus(ctx context.Context, limit int) error {
	screen := newScreen(d.stdout)
	var last landing.Overview
	for first := true; first || sleep(ctx, frameInterval); first = false {
		overview, err := d.ledger.Overview(ctx, limit)
		if ctx.Err() != nil {
			break
		} else if err != nil {
			screen.above(func() {})
			return err
		}
		var text strings.Builder
		d.printStatus(&text, overview)
		if screen != nil {
			screen.draw(strings.Split(strings.TrimSuffix(text.String(), "\n"), "\n"))
		} else if first || gist(overview) != gist(last) {
			if _, err := fmt.Fprintf(d.stdout, "== %s\n%s\n", localTime(overview.Now), &text); err != nil {
				return err
			}
		}
		last = overview
	}
	if screen != nil {
		screen.above(func() { d.printStatus(d.stdout, last) })
	}
	return exitStatus(codeCancelled.exit) // the signal gives the code, and there is nothing to add
}

// gist is what an overview says apart from the time.
func gist(o landing.Overview) string {
	var text strings.Builder
	for _, lane := range o.Lanes {
		holder, _ := lane.Holder()
		fmt.Fprintln(&text, lane.Lane, holder.Token, len(lane.Waiters), lane.Corrupt)
	}
	for _, queue := range o.Queues {
		fmt.Fprintln(&text, queue.Checks, queue.AfterLand)
	}
	for _, entry := range append(openListings(o), o.Recent...) {
		fmt.Fprintln(&text, entry.ID, entry.State)
	}
	return text.String()
}
