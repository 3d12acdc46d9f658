package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/wb-local/wb-local/internal/landing"
)

func newShowCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "show ID...",
		Short:   "Show the receipts of entries",
		Long:    "Show who queued what, onto which tip, the checks with their logs and times, and\nthe result.\n\n" + idHelp,
		Example: "  wb-local show k3vq\n  wb-local show k3vq --json",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			d, err := a.openReadingDesk(cmd.Context())
			if err != nil {
				return err
			}
			defer d.close()
			entries, _, err := d.find(cmd.Context(), args)
			if err != nil {
				return err
			}
			return d.print(entriesDocument{Entries: entries}, func(w io.Writer) {
				for i, entry := range entries {
					if i > 0 {
						fmt.Fprintln(w)
					}
					d.printReceipt(w, entry)
				}
			})
		},
	}
}

func (d *desk) printReceipt(w io.Writer, e landing.Listing) {
	row := func(label, text string) {
		if text != "" {
			fmt.Fprintf(w, "  %-10s %s\n", label, safeLine(text))
		}
	}
	receipt := e.Receipt
	fmt.Fprintln(w, safeLine(fmt.Sprintf("Entry %s: %s", e.ID, e.State)))
	row("Reason", e.Reason)
	row("Branch", fmt.Sprintf("%s at %s", e.Name(), e.Commit))
	row("Target", fmt.Sprintf("%s of %s", destinationName(e.QueueInfo), e.Repository))
	row("Onto", string(receipt.Onto))
	row("Landed as", string(e.LandedCommit))
	row("Unchecked", string(receipt.UncheckedTree))
	row("Locally", localFate(e))
	row("By", fmt.Sprintf("%s, session %s", strings.TrimSuffix(e.By.String(), " <>"), e.Session))
	if d.repo != nil && !e.ThisClone {
		row("Clone", e.Clone+", not this one")
	}
	row("Terms", strings.Join(termFlags(e), " "))
	row("Queued", localTime(e.QueuedAt))
	if e.State.Final() {
		row("Ended", fmt.Sprintf("%s, after %s", localTime(e.EndedAt), span(e.EndedAt.Sub(e.QueuedAt))))
	}
	if receipt.Token != 0 {
		row("Lane token", fmt.Sprint(receipt.Token))
	}
	row("Takeover", describeTakeover(receipt.Takeover))
	row("Successor", string(receipt.Successor))
	for _, path := range receipt.Conflicts {
		row("Conflict", path)
	}
	for _, warning := range receipt.Warnings {
		row("Warning", warning)
	}

	for _, run := range receipt.Checks {
		subject := "the merged tree"
		if run.Commit == receipt.Onto {
			subject = e.Target + " by itself"
		}
		fmt.Fprintf(w, "\n%s\n", safeLine(fmt.Sprintf("Check of %s: %s", subject, run.Outcome)))
		row("Problem", run.Problem)
		row("Commit", fmt.Sprintf("%s, tree %s", run.Commit.Short(), run.Tree))
		label := "Command"
		if e.Pull != 0 {
			label = "On GitHub"
		}
		for _, command := range run.Commands {
			row(label, command)
		}
		row("Started", fmt.Sprintf("%s, took %s", localTime(run.StartedAt), run.EndedAt.Sub(run.StartedAt).Round(10*time.Millisecond)))
		if run.Passed() && len(run.Retried) > 0 {
			row("Flaky", fmt.Sprintf("it passed only at attempt %d", len(run.Retried)+1))
		}
		for _, log := range run.Retried {
			row("Failed log", log)
		}
		row("Log", run.Log)
	}
	if run := lastCheck(e.Entry); e.ThisClone && !run.Passed() && run.Log != "" {
		fmt.Fprintln(w)
		d.printLog(w, run.Log)
	}
	if next := nextStep(e); e.ThisClone && next != "" {
		fmt.Fprintln(w, "next:", safeLine(next))
	}
}

func localTime(t time.Time) string { return t.Local().Format(time.DateTime + " MST") }
