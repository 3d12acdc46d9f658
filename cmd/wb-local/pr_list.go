package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/wb-local/wb-local/internal/display"
	"github.com/wb-local/wb-local/internal/mirror"
)

const (
	titleColumns = 60
	nameColumns  = 32
	notRead      = "?"
)

func newPRListCommand(f *prFlags) *cobra.Command {
	var all bool
	var fresh freshFlags
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List pull requests from the mirror",
		Long: `List a repository's open pull requests, newest first, as sync or serve last read
them. Without --fresh it needs no network and no token.`,
		Example: "  wb-local pr list\n  wb-local pr list --repo acme/widgets --fresh --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return f.readMirror(cmd, fresh, nil, func(ctx context.Context, m *mirror.Mirror, repo mirror.Repository) error {
				pulls, err := m.PullRequests(ctx, repo.ID, all)
				if err != nil {
					return err
				}
				report := pullReport{repo, pulls}
				if f.json {
					f.printed = true
					return report.printJSON(f.stdout)
				}
				noun := "open pull request"
				if all {
					noun = "pull request"
				}
				return f.print(nil, func(w io.Writer) {
					report.printTable(w)
					report.printAge(w, noun)
				})
			})
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "also list the closed and merged ones that the mirror holds")
	fresh.add(cmd)
	return cmd
}

// printJSON gives each pull request one line. Indenting thousands takes longer than reading them.
func (r pullReport) printJSON(w io.Writer) error {
	out := bufio.NewWriterSize(w, outputBuffer) // which keeps its first error
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	fmt.Fprint(out, `{"repository":`)
	err := encoder.Encode(r.Repository)
	fmt.Fprintln(out, `,"pull_requests":[`)
	for i := range r.PullRequests {
		if i > 0 {
			_ = out.WriteByte(',')
		}
		err = cmp.Or(err, encoder.Encode(&r.PullRequests[i]))
	}
	fmt.Fprintln(out, "]}")
	return cmp.Or(err, out.Flush())
}

func (r pullReport) printTable(w io.Writer) {
	if len(r.PullRequests) == 0 {
		return
	}
	rows := [][]string{{"PR", "TITLE", "AUTHOR", "BRANCH", "STATE", "CHECKS", "REVIEW"}}
	for _, pull := range r.PullRequests {
		rows = append(rows, []string{
			"#" + strconv.Itoa(pull.Number), fitCell(pull.Title, titleColumns), fitCell(pull.Author, nameColumns),
			fitCell(headName(pull), nameColumns), stateWord(pull), cmp.Or(string(pull.Checks.Outcome), notRead), reviewWord(pull),
		})
	}
	printColumns(w, rows)
	fmt.Fprintln(w)
}

// printAge gives the age of the list, and of the columns that are read apart from it.
func (r pullReport) printAge(w io.Writer, noun string) {
	name, listed := display.Line(r.Repository.FullName), r.Repository.ListedAt
	unread, oldest := 0, listed
	for _, pull := range r.PullRequests {
		if pull.Checks.ReadAt.IsZero() || pull.DetailsAt.IsZero() {
			unread++
		}
		for _, readAt := range []time.Time{pull.Checks.ReadAt, pull.DetailsAt} {
			if !readAt.IsZero() && readAt.Before(oldest) {
				oldest = readAt
			}
		}
	}
	fmt.Fprintf(w, "%s in %s", counted(len(r.PullRequests), noun), name)
	switch {
	case listed.IsZero():
		fmt.Fprintf(w, " so far. The list is incomplete; finish it with `wb-local sync %s`.\n", name)
	case listed.Sub(oldest) < time.Second:
		fmt.Fprintf(w, ", as of %s.\n", ago(listed))
	default:
		fmt.Fprintf(w, ", as of %s; checks and reviews are up to %s old.\n", ago(listed), span(time.Since(oldest)))
	}
	if unread > 0 {
		fmt.Fprintf(w, "%s means not read yet (%d of them); `wb-local pr show NUMBER --fresh` reads one, and `wb-local serve` all in time.\n", notRead, unread)
	}
	r.printIfGone(w)
}

// headName tells a fork's main from the repository's own.
func headName(pull mirror.PullRequest) string {
	if owner, _, _ := strings.Cut(pull.Fork, "/"); owner != "" {
		return owner + ":" + pull.HeadRef
	}
	return pull.HeadRef
}

func stateWord(pull mirror.PullRequest) string {
	switch {
	case pull.Gone:
		return "not found"
	case pull.State != mirror.Open:
		return string(pull.State)
	case pull.Draft:
		return "draft"
	case pull.Mergeable == mirror.Conflicts:
		return "conflicts"
	}
	return string(pull.State)
}

func reviewWord(pull mirror.PullRequest) string {
	if pull.DetailsAt.IsZero() {
		return notRead
	}
	return cmp.Or(strings.ReplaceAll(string(pull.Review), "_", " "), "none")
}
