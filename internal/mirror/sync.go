package mirror

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/engine/refresh"
)

// patience is how many failures in a row a waiting person sits through. The key
// goes on retrying wherever an engine runs.
const patience = 3

// Progress is where a repository's sync stands.
type Progress struct {
	Repo         refresh.Repo
	Phase        refresh.Phase
	Listed       int       // open pull requests so far
	Waiting      int       // in PhaseWaiting, the reads still to come
	LimitedUntil time.Time // zero unless a rate limit holds it up
}

// Sync backfills each repository in turn, on a started engine, and tells progress
// (which may be nil) of each change. It resumes a backfill that was interrupted,
// and waits out rate limits. One repository's failure does not stop the others.
func (m *Mirror) Sync(ctx context.Context, repos []refresh.Repo, progress func(Progress)) error {
	if progress == nil {
		progress = func(Progress) {}
	}
	var failures []error
	for _, repo := range repos {
		if err := m.sync(ctx, repo, progress); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", repo, err))
		}
	}
	return errors.Join(failures...)
}

func (m *Mirror) sync(ctx context.Context, repo refresh.Repo, progress func(Progress)) error {
	asked, err := m.now(ctx)
	if err != nil {
		return err
	}
	// What an interrupted backfill read may be days old, so a second follows it.
	for {
		if err := m.startBackfill(ctx, repo, progress); err != nil {
			return err
		}
		c, err := m.watchBackfill(ctx, repo, progress)
		switch {
		case err != nil:
			return err
		case c.StartedAt < asked:
		case c.Failure != "":
			return errors.New(c.Failure)
		default:
			progress(Progress{Repo: repo, Phase: PhaseDone, Listed: c.Listed})
			return nil
		}
	}
}

// startBackfill returns once one is under way, with a full set of attempts.
func (m *Mirror) startBackfill(ctx context.Context, repo refresh.Repo, progress func(Progress)) error {
	c, err := loadCursor(ctx, m.store, repo)
	if err != nil {
		return err
	}
	var keys []engine.KeyID
	if c.underWay() {
		keys = append(keys, c.Signal().ID())
	}
	for _, ticket := range c.Awaited {
		keys = append(keys, ticket.KeyID)
	}
	if _, err := m.engine.Retry(ctx, keys...); err != nil {
		return err
	}
	last := Progress{Repo: repo, Phase: FirstRepoPhase}
	progress(last)
	return m.await(ctx, func(until time.Time) error {
		if !until.Equal(last.LimitedUntil) {
			last.LimitedUntil = until
			progress(last)
		}
		return nil
	}, m.firstPage(repo))
}

// watchBackfill returns the cursor of the backfill once it has ended.
func (m *Mirror) watchBackfill(ctx context.Context, repo refresh.Repo, progress func(Progress)) (*cursor, error) {
	var last Progress
	for {
		c, err := loadCursor(ctx, m.store, repo)
		if err != nil || !c.underWay() {
			return c, err
		}
		tickets := c.Awaited
		if c.Phase != PhaseWaiting {
			tickets = []engine.Ticket{{KeyID: c.Signal().ID(), Generation: anyGeneration}}
		}
		pending, err := m.outstanding(ctx, tickets)
		if err != nil {
			return nil, err
		}
		now := Progress{Repo: repo, Phase: c.Phase, Listed: c.Listed}
		if now.LimitedUntil, err = holdUp(pending); err != nil {
			return nil, err
		}
		if c.Phase == PhaseWaiting {
			now.Waiting = len(pending)
		}
		if now != last {
			progress(now)
			last = now
		}
		if err := pause(ctx); err != nil {
			return nil, err
		}
	}
}

// Refresh reads pull requests and their checks again on the interactive queue of
// a started engine; with no numbers, it reads the repository's lists. It does not
// wait out a rate limit.
func (m *Mirror) Refresh(ctx context.Context, repo refresh.Repo, numbers ...int) error {
	refuse := func(until time.Time) error {
		if until.IsZero() {
			return nil
		}
		return fmt.Errorf("GitHub's rate limit lasts until %s; try again then", until.Local().Format(time.TimeOnly))
	}
	if len(numbers) == 0 {
		return m.await(ctx, refuse, sweepSignal(repo))
	}
	var pulls, checks []engine.Signal
	for _, number := range numbers {
		pulls = append(pulls, refresh.PRArgs{Repo: repo, Number: number}.Signal())
	}
	if err := m.await(ctx, refuse, pulls...); err != nil {
		return err
	}
	known, err := findRepository(ctx, m.store, repo)
	if errors.Is(err, ErrNotMirrored) {
		return fmt.Errorf("%s: %w", repo, errNoRepository)
	}
	if err != nil {
		return err
	}
	for _, number := range numbers {
		pull, err := m.PullRequest(ctx, known.ID, number)
		if errors.Is(err, ErrNotMirrored) {
			return fmt.Errorf("%s#%d: %w", repo, number, errNoRepository)
		}
		if err != nil {
			return err
		}
		checks = append(checks, refresh.ChecksArgs{Repo: Repo(known.FullName), SHA: pull.HeadSHA}.Signal())
	}
	return m.await(ctx, refuse, checks...)
}
