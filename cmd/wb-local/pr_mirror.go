package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/engine/refresh"
	"github.com/wb-local/wb-local/internal/display"
	"github.com/wb-local/wb-local/internal/github"
	"github.com/wb-local/wb-local/internal/mirror"
	"github.com/wb-local/wb-local/internal/store"
)

var codeNotMirrored = code{"not_mirrored", codeError.exit}

// A pullReport is the result of pr list and pr show.
type pullReport struct {
	Repository   mirror.Repository    `json:"repository"`
	PullRequests []mirror.PullRequest `json:"pull_requests"`
}

func (r pullReport) printIfGone(w io.Writer) {
	if r.Repository.Gone {
		fmt.Fprintf(w, "When last asked, %s was not found, or the token had no access to it.\n", display.Line(r.Repository.FullName))
	}
}

type freshFlags struct {
	wanted  bool
	timeout time.Duration
}

func (f *freshFlags) add(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.wanted, "fresh", false, "ask GitHub first, and wait for its answer")
	cmd.Flags().DurationVar(&f.timeout, "timeout", 2*time.Minute, "with --fresh, give up after `DURATION`; 0 means never")
}

// readMirror calls read with the command's repository. Under --fresh it first
// refreshes the pull requests with these numbers, or without any, the list.
func (f *prFlags) readMirror(cmd *cobra.Command, fresh freshFlags, numbers []int, read func(context.Context, *mirror.Mirror, mirror.Repository) error) error {
	ctx := cmd.Context()
	name, err := f.repository(cmd)
	if err != nil {
		return err
	}
	s, err := f.openStore(ctx)
	if err != nil {
		return err
	}
	defer s.Close()
	if fresh.wanted {
		if err := refreshMirror(ctx, s, fresh.timeout, name, numbers); err != nil {
			return err
		}
	}
	m := mirror.New(s, nil, nil, mirror.Config{})
	repo, err := m.Repository(ctx, mirror.Repo(name.String()))
	if errors.Is(err, mirror.ErrNotMirrored) {
		return fail(codeNotMirrored, fmt.Errorf("%s has not been synced yet; run `wb-local sync %[1]s`, or add --fresh", name))
	}
	if err != nil {
		return err
	}
	return read(ctx, m, repo)
}

// refreshMirror works the interactive queue itself, so it needs no serve.
func refreshMirror(ctx context.Context, s *store.Store, timeout time.Duration, name github.Name, numbers []int) error {
	queues := map[engine.Queue]int{engine.QueueInteractive: 0}
	return runMirror(ctx, s, queues, timeout, func(ctx context.Context, m *mirror.Mirror, client *github.Client) error {
		return diagnosed(ctx, client, name, numbers, func() error {
			repo := mirror.Repo(name.String())
			if err := m.Refresh(ctx, repo, numbers...); err != nil || len(numbers) > 0 {
				return err
			}
			return refreshRecent(ctx, m, repo)
		})
	})
}

// refreshRecent reads what GitHub's list leaves out, checks and reviews, for the
// open pull requests that changed last.
func refreshRecent(ctx context.Context, m *mirror.Mirror, repo refresh.Repo) error {
	const most = 100 // at four requests each
	known, err := m.Repository(ctx, repo)
	if err != nil {
		return err
	}
	pulls, err := m.PullRequests(ctx, known.ID, false)
	if err != nil || len(pulls) == 0 {
		return err
	}
	slices.SortStableFunc(pulls, func(a, b mirror.PullRequest) int { return b.UpdatedAt.Compare(a.UpdatedAt) })
	numbers := make([]int, min(most, len(pulls)))
	for i := range numbers {
		numbers[i] = pulls[i].Number
	}
	return m.Refresh(ctx, mirror.Repo(known.FullName), numbers...)
}

func ago(t time.Time) string { return span(time.Since(t)) + " ago" }

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
