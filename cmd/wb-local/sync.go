package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/wb-local/wb-local/engine/refresh"
	"github.com/wb-local/wb-local/internal/display"
	"github.com/wb-local/wb-local/internal/github"
	"github.com/wb-local/wb-local/internal/mirror"
)

func newSyncCommand(a *app) *cobra.Command {
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "sync [OWNER/REPO...]",
		Short: "Copy GitHub's pull requests and checks into the mirror, once",
		Long: `Read each repository (default: this checkout's) into the mirror, then exit. It waits
out a rate limit. If it is interrupted, the next sync goes on from there.`,
		Example: "  wb-local sync\n  wb-local sync acme/widgets acme/gadgets --timeout 10m",
		RunE: func(cmd *cobra.Command, args []string) error {
			names, err := parseRepositories(args)
			if err != nil {
				return err
			}
			if len(names) == 0 {
				remote, err := checkoutRemote(cmd.Context())
				if err != nil {
					return usagef("%w; name the repository, as in `wb-local sync OWNER/REPO`", err)
				}
				names = append(names, remote.Name)
			}
			return runSync(cmd.Context(), a, names, timeout)
		},
	}
	cmd.Flags().DurationVar(&timeout, "timeout", 0, "give up after `DURATION` (default: no limit)")
	return cmd
}

// synced is how the sync of one repository ended.
type synced struct {
	mirror.Repository
	Open int `json:"open_pull_requests"`
}

type syncFailure struct {
	Repository string `json:"repository"`
	Code       string `json:"code"`
	Message    string `json:"message"`
}

func runSync(ctx context.Context, a *app, names []github.Name, timeout time.Duration) error {
	s, err := a.openStore(ctx)
	if err != nil {
		return err
	}
	defer s.Close()
	var report struct {
		Repositories []synced      `json:"repositories"`
		Failures     []syncFailure `json:"failures,omitempty"`
	}
	err = runMirror(ctx, s, nil, timeout, func(ctx context.Context, m *mirror.Mirror, client *github.Client) (failures error) {
		for _, name := range names {
			result, err := syncRepository(ctx, a, m, client, name)
			switch {
			case err == nil:
				report.Repositories = append(report.Repositories, result)
			case ctx.Err() != nil:
				report.Repositories = nil // the document is then the error
				return ctx.Err()
			default:
				report.Failures = append(report.Failures, syncFailure{name.String(), classify(err).name, display.Redact(err.Error())})
				failures = errors.Join(failures, err)
			}
		}
		return failures
	})
	if len(report.Repositories) == 0 {
		return err
	}
	return errors.Join(err, a.print(report, func(w io.Writer) {
		for _, repo := range report.Repositories {
			fmt.Fprintf(w, "Synced %s: %s.\n", display.Line(repo.FullName), counted(repo.Open, "open pull request"))
		}
	}))
}

func syncRepository(ctx context.Context, a *app, m *mirror.Mirror, client *github.Client, name github.Name) (result synced, err error) {
	repo, progress := mirror.Repo(name.String()), &syncProgress{app: a, screen: newScreen(a.stderr)}
	defer progress.screen.above(func() {})
	sync := func() error { return m.Sync(ctx, []refresh.Repo{repo}, progress.show) }
	if err = diagnosed(ctx, client, name, nil, sync); is[*github.LimitError](err) {
		err = sync() // which waits it out
	}
	if err != nil {
		return result, err
	}
	if result.Repository, err = m.Repository(ctx, repo); err != nil {
		return result, err
	}
	open, err := m.PullRequests(ctx, result.ID, false)
	result.Open = len(open)
	return result, err
}

// syncProgress redraws one line on a terminal. Elsewhere it prints a line for
// each phase or rate limit, and counts at most once a second.
type syncProgress struct {
	*app
	screen *screen

	last    mirror.Progress
	line    string
	shownAt time.Time
}

func (s *syncProgress) show(p mirror.Progress) {
	line := fmt.Sprintf("Syncing %s: %s", p.Repo, describeProgress(p))
	news := p.Phase != s.last.Phase || p.LimitedUntil.IsZero() != s.last.LimitedUntil.IsZero()
	switch {
	case p.Phase == mirror.PhaseDone:
	case s.screen != nil:
		s.screen.draw([]string{line})
	case line != s.line && (news || time.Since(s.shownAt) >= time.Second):
		s.progressf("%s", line)
		s.last, s.line, s.shownAt = p, line, time.Now()
	}
}

func describeProgress(p mirror.Progress) string {
	listed := counted(p.Listed, "open pull request") + " listed"
	switch {
	case !p.LimitedUntil.IsZero():
		return fmt.Sprintf("waiting for GitHub's rate limit until %s; Ctrl-C loses nothing", p.LimitedUntil.Local().Format("15:04:05 MST"))
	case p.Waiting > 0:
		return fmt.Sprintf("%s, %s of checks and reviews to go", listed, counted(p.Waiting, "read"))
	case p.Listed > 0:
		return listed
	}
	return "reading the repository"
}
