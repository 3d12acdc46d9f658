package mirror

import (
	"context"
	"errors"
	"time"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/engine/refresh"
	"github.com/wb-local/wb-local/internal/github"
	"github.com/wb-local/wb-local/internal/store"
)

// Page 1 of a first phase starts a backfill, or resumes the one under way.
const (
	FirstInstallationPhase refresh.Phase = "repositories"
	FirstRepoPhase         refresh.Phase = "repository"
)

// The later phases of a repository's backfill, in order. Stacks come after pull
// requests so that they find their members in place, and signal none of them.
const (
	PhaseOpen    refresh.Phase = "pull_requests"
	PhaseClosed  refresh.Phase = "closed"
	PhaseStacks  refresh.Phase = "stacks"
	PhaseWaiting refresh.Phase = "waiting" // for rules, details and checks
	PhaseDone    refresh.Phase = "done"
)

// pollEvery is how often a waiting backfill, and whoever waits for one, looks.
const pollEvery = 50 * time.Millisecond

func (m *Mirror) firstPage(repo refresh.Repo) engine.Signal {
	return refresh.BackfillRepoPageArgs{InstallationID: m.client.InstallationID, Repo: repo, Phase: FirstRepoPhase, Page: 1}.Signal()
}

func (m *Mirror) backfillRepoPage(ctx context.Context, r *run, args refresh.BackfillRepoPageArgs) error {
	c, err := loadCursor(ctx, m.store, args.Repo)
	if err != nil {
		return err
	}
	resolve := m.visit
	switch first := args.Phase == FirstRepoPhase && args.Page == 1; {
	case first && c.underWay():
		r.Signal(c.next())
		return nil
	case first:
		c, resolve = &cursor{BackfillRepoPageArgs: args, version: c.version}, m.revisit
	case args != c.BackfillRepoPageArgs || !c.underWay():
		return nil
	case args.Phase == PhaseWaiting:
		return m.awaitBackfill(ctx, r, c)
	}
	v, err := resolve(ctx, args.Repo)
	if errors.Is(err, errNoRepository) {
		if c.StartedAt, err = m.now(ctx); err != nil {
			return err
		}
		c.Phase, c.Failure = PhaseDone, errNoRepository.Error()
		return r.Commit(ctx, c.save)
	}
	if err != nil {
		return err
	}
	step, err := v.fetchBackfillPage(ctx, args)
	if github.IsNotFound(err) {
		step, err = endNotFound, nil
		r.Signal(refresh.RepositoryArgs{Repo: v.key()}.Signal())
	}
	if err != nil {
		return err
	}
	return v.commit(ctx, r, func(ctx context.Context, w *write) error {
		c := *c // the transaction may run again
		if err := step(ctx, w, &c); err != nil {
			return err
		}
		if c.underWay() {
			r.Signal(c.next())
		}
		return c.save(ctx, w.tx)
	})
}

// A backfillStep stores a fetched page, and moves the cursor on.
type backfillStep func(context.Context, *write, *cursor) error

func endNotFound(_ context.Context, w *write, c *cursor) error {
	c.Phase, c.StartedAt, c.Failure = PhaseDone, w.began, errNoRepository.Error()
	return nil
}

func (v *visit) fetchBackfillPage(ctx context.Context, page refresh.BackfillRepoPageArgs) (backfillStep, error) {
	switch {
	case v.Gone:
		return endNotFound, nil
	case page.Phase == FirstRepoPhase:
		head, err := v.fetchHead(ctx)
		return func(ctx context.Context, w *write, c *cursor) error {
			c.StartedAt = w.began
			c.enter(PhaseOpen)
			return w.saveHead(ctx, head)
		}, err
	case page.Phase == PhaseOpen:
		open, more, err := v.listOpen(ctx, page.Page)
		return func(ctx context.Context, w *write, c *cursor) error { return c.saveOpen(ctx, w, open, more) }, err
	case page.Phase == PhaseClosed:
		closed, _, err := v.listClosed(ctx, page.Page)
		return func(ctx context.Context, w *write, c *cursor) error {
			c.enter(PhaseStacks)
			_, err := w.saveListings(ctx, closed)
			return err
		}, err
	default:
		stacks, more, err := v.listStacks(ctx, page.Page)
		return func(ctx context.Context, w *write, c *cursor) error {
			if err := w.saveStacks(ctx, stacks); err != nil {
				return err
			}
			if c.turn(more, PhaseWaiting); more {
				return nil
			}
			return c.signalTheRest(ctx, w)
		}, err
	}
}

// saveOpen stores a page of open pull requests. One that closes during a pass
// shifts the pages and hides another, so passes repeat until one adds nothing.
func (c *cursor) saveOpen(ctx context.Context, w *write, open []Listing, more bool) error {
	if c.Page == 1 {
		c.PassAt, c.PassAdded = w.began, 0
	}
	added, err := w.saveListings(ctx, open)
	c.PassAdded += added
	c.Listed = max(c.Listed, (c.Page-1)*github.PageSize+len(open))
	if c.Page > 1 && c.PassAdded > 0 {
		c.turn(more, PhaseOpen)
	} else {
		c.turn(more, PhaseClosed)
	}
	return err
}

// signalTheRest asks for what lists do not give, and keeps the tickets.
func (c *cursor) signalTheRest(ctx context.Context, w *write) error {
	rest, err := w.endListing(ctx, c.PassAt)
	if err != nil {
		return err
	}
	_, head, err := loadSnapshot[branchHead](ctx, w.tx, w.ID, "")
	if err != nil {
		return err
	}
	// A pull request's answer embeds its repository's, so its ETag changes with
	// any push or star. Only the list can show for free that it is unchanged.
	recent, err := store.Collect(ctx, w.tx, func(row store.Row, p *pullRow) error {
		return row.Scan(&p.Number, &p.HeadSHA, &p.mergeable, &p.detailsAt, &p.changedAt)
	}, `
		SELECT number, head_sha, mergeable, details_at, changed_at FROM wb.pull_requests
		WHERE repository = $1 AND state = 'open' AND NOT gone ORDER BY updated_at DESC, number DESC LIMIT $2`,
		int64(w.ID), w.config.Batch)
	if err != nil {
		return err
	}
	rest = append(rest, refresh.RepoRulesArgs{Repo: w.key()})
	for _, p := range recent {
		if p.mergeable == "" || p.detailsAt < max(p.changedAt, head.changedAt) {
			rest = append(rest, refresh.PRArgs{Repo: w.key(), Number: p.Number})
		}
		rest = append(rest, refresh.ChecksArgs{Repo: w.key(), SHA: p.HeadSHA})
	}
	signals := make([]engine.Signal, len(rest))
	for i, args := range rest {
		signals[i] = args.Signal().On(engine.QueueSweep)
	}
	c.Awaited, err = w.engine.SignalTx(ctx, w.tx, signals...)
	return err
}

// awaitBackfill ends a backfill once all that it signalled has completed or parked.
func (m *Mirror) awaitBackfill(ctx context.Context, r *run, c *cursor) error {
	pending, err := m.outstanding(ctx, c.Awaited)
	if err != nil {
		return err
	}
	var soonest time.Time
	waiting := false
	for _, status := range pending {
		if status.State == engine.Parked {
			c.Failure = status.Error
		} else if !waiting || status.ScheduledAt.Before(soonest) {
			soonest, waiting = status.ScheduledAt, true
		}
	}
	if waiting {
		return engine.RunAgainAt(time.Now().Add(min(max(time.Until(soonest), pollEvery), 5*time.Second)))
	}
	c.Phase, c.Awaited = PhaseDone, nil
	return r.Commit(ctx, c.save)
}

// backfillInstallationPage starts a backfill of each repository that needs one.
// Its cursor is its own key: each page commits with the signal for the next.
func (m *Mirror) backfillInstallationPage(ctx context.Context, r *run, args refresh.BackfillInstallationPageArgs) error {
	if !m.client.IsApp() || args.InstallationID != m.client.InstallationID {
		return nil // our token could list only our own installation
	}
	options := github.Page(args.Page)
	list, response, err := m.client.API.Apps.ListRepos(ctx, &options)
	if err != nil {
		return err
	}
	for _, answer := range list.Repositories {
		repo := Repo(answer.GetFullName())
		known, err := findRepository(ctx, m.store, repo)
		if err != nil && !errors.Is(err, ErrNotMirrored) {
			return err
		}
		if known.ListedAt.IsZero() || known.Gone {
			r.Signal(m.firstPage(repo).On(engine.QueueSweep))
		}
	}
	if github.MayContinue(response) {
		args.Page++
		r.Signal(args.Signal().On(engine.QueueSweep))
	}
	return nil
}
