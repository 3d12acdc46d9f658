package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/wb-local/wb-local/internal/display"
	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/mirror"
)

func newPRShowCommand(f *prFlags) *cobra.Command {
	var fresh freshFlags
	cmd := &cobra.Command{
		Use:   "show NUMBER...",
		Short: "Show pull requests and their checks from the mirror",
		Long: `Show pull requests as sync or serve last read them. Without --fresh it needs no
network and no token.`,
		Example: "  wb-local pr show 42\n  wb-local pr show 42 43 --repo acme/widgets --fresh --json",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			numbers, err := parsePRNumbers(args)
			if err != nil {
				return err
			}
			return f.readMirror(cmd, fresh, numbers, func(ctx context.Context, m *mirror.Mirror, repo mirror.Repository) error {
				report := pullReport{Repository: repo}
				for _, number := range numbers {
					pull, err := m.PullRequest(ctx, repo.ID, number)
					if errors.Is(err, mirror.ErrNotMirrored) {
						return fail(codeNotMirrored, fmt.Errorf("%s#%d is not in the mirror; add --fresh to ask GitHub", repo.FullName, number))
					}
					if err != nil {
						return err
					}
					report.PullRequests = append(report.PullRequests, pull)
				}
				return f.print(report, report.printEach)
			})
		},
	}
	fresh.add(cmd)
	return cmd
}

func (r pullReport) printEach(w io.Writer) {
	for i, pull := range r.PullRequests {
		if i > 0 {
			fmt.Fprintln(w)
		}
		fmt.Fprintf(w, "%s#%d: %s\n", display.Line(r.Repository.FullName), pull.Number, display.Line(pull.Title))
		printPull(w, pull)
	}
	r.printIfGone(w)
}

func printPull(w io.Writer, pull mirror.PullRequest) {
	field := func(name, format string, args ...any) {
		fmt.Fprintf(w, "  %-7s %s\n", name, display.Line(fmt.Sprintf(format, args...)))
	}
	// Each part is read by itself, and so has its own age.
	aged := func(name, value string, readAt time.Time) {
		if readAt.IsZero() {
			field(name, "not read yet; add --fresh")
		} else {
			field(name, "%s (as of %s)", value, ago(readAt))
		}
	}
	state := pull
	state.Mergeable = "" // it has a line of its own
	aged("State", stateWord(state), pull.ReadAt)
	field("Author", "%s", pull.Author)
	field("Branch", "%s at %s, into %s", headName(pull), git.ObjectID(pull.HeadSHA).Short(), pull.BaseRef)
	if pull.Stack != 0 {
		field("Stack", "number %d, place %d of %d from the bottom", pull.Stack, pull.StackPosition, pull.StackSize)
	}
	if pull.State == mirror.Open {
		aged("Merge", cmp.Or(string(pull.Mergeable), "not worked out by GitHub yet"), pull.DetailsAt)
	}
	aged("Review", reviewWord(pull), pull.DetailsAt)
	aged("Checks", string(pull.Checks.Outcome), pull.Checks.ReadAt)

	var rows [][]string
	for _, check := range pull.Checks.All {
		row := []string{"        ", display.Line(check.Name), display.Line(check.Detail)}
		if check.Outcome != mirror.Passing {
			row = append(row, safeLine(check.URL))
		}
		rows = append(rows, row)
	}
	printColumns(w, rows)
}
