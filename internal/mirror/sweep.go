package mirror

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/engine/refresh"
	"github.com/wb-local/wb-local/internal/github"
	"github.com/wb-local/wb-local/internal/store"
)

// closedPages bounds how far back one sweep looks for pull requests that opened
// and closed unseen.
const closedPages = 10

func (m *Mirror) sweepEvery() time.Duration { return m.config.OpenAge * 3 / 4 }

func sweepSignal(repo refresh.Repo) engine.Signal {
	return engine.Signal{Kind: kindSweep, Key: string(repo), Queue: engine.QueueReconcile}
}

// sweep reads a repository and its lists, and signals the rest of what is getting
// old. Sweeps alone bring the mirror up to date, with no webhook.
func (m *Mirror) sweep(ctx context.Context, r *run, repo refresh.Repo) error {
	v, err := m.revisit(ctx, repo)
	if err != nil {
		return err
	}
	if v.Gone {
		return v.commit(ctx, r, nothingMore)
	}
	head, err := v.fetchHead(ctx)
	if err != nil {
		return err
	}
	open, err := github.EveryPage(ctx, v.listOpen)
	if err != nil {
		return err
	}
	closed, err := v.listNewlyClosed(ctx)
	if err != nil {
		return err
	}
	stacks, err := github.EveryPage(ctx, v.listStacks)
	if err != nil {
		return err
	}
	return v.commit(ctx, r, func(ctx context.Context, w *write) error {
		if err := w.saveHead(ctx, head); err != nil {
			return err
		}
		for _, listings := range [][]Listing{open, closed} {
			if _, err := w.saveListings(ctx, listings); err != nil {
				return err
			}
		}
		if err := w.saveStacks(ctx, stacks); err != nil {
			return err
		}
		absent, err := w.endListing(ctx, w.began)
		if err != nil {
			return err
		}
		for _, args := range absent {
			r.Signal(args.Signal().On(engine.QueueSweep))
		}
		return w.signalAging(ctx)
	})
}

// listNewlyClosed lists closed pull requests back to those that the last listing saw.
func (v *visit) listNewlyClosed(ctx context.Context) ([]Listing, error) {
	var listedAt int64
	err := v.store.QueryRow(ctx, `SELECT COALESCE(MAX(listed_at), 0) FROM wb.repositories WHERE id = $1`, int64(v.ID)).Scan(&listedAt)
	if err != nil {
		return nil, err
	}
	since := at(listedAt).Add(-time.Minute) // GitHub's clock is not ours
	return github.EveryPage(ctx, func(ctx context.Context, page int) ([]Listing, bool, error) {
		closed, more, err := v.listClosed(ctx, page)
		return closed, more && listedAt != 0 && page < closedPages && len(closed) > 0 && closed[len(closed)-1].UpdatedAt.After(since), err
	})
}

// endListing records a whole listing that began at since, and gives what the
// mirror has as open but the lists lacked. Pages shift, so absence is only a
// reason to ask.
func (w *write) endListing(ctx context.Context, since int64) ([]refresh.Args, error) {
	id := int64(w.ID)
	_, err := w.tx.Exec(ctx, `UPDATE wb.repositories SET listed_at = $2 WHERE id = $1 AND (listed_at < $2 OR listed_at > $3)`, id, since, w.now)
	if err != nil {
		return nil, err
	}
	pulls, err := store.Column[int](ctx, w.tx, `
		SELECT number FROM wb.pull_requests WHERE repository = $1 AND state = 'open' AND NOT gone AND read_at < $2
		ORDER BY read_at LIMIT $3`, id, since, engine.MaxBatch/2)
	if err != nil {
		return nil, err
	}
	stacks, err := store.Column[string](ctx, w.tx, `
		SELECT name FROM wb.snapshots WHERE repository = $1 AND kind = 'stack' AND NOT gone AND read_at < $2
			AND (state = 'open' OR read_at < $3)
		ORDER BY read_at LIMIT $4`, id, since, since-w.config.ClosedAge.Milliseconds(), w.config.Batch)
	var absent []refresh.Args
	for _, number := range pulls {
		absent = append(absent, refresh.PRArgs{Repo: w.key(), Number: number})
	}
	for _, name := range stacks {
		number, _ := strconv.Atoi(name)
		absent = append(absent, refresh.StackArgs{Repo: w.key(), Number: number})
	}
	return absent, err
}

// aging is something to read again, if it cannot wait for the next sweep.
type aging struct {
	args   refresh.Args
	readAt int64 // zero if it was never read, or is known to be out of date
	limit  time.Duration
}

// signalAging signals a batch each of details, checks and pending checks, the
// oldest first. A large repository takes several sweeps to go round.
func (w *write) signalAging(ctx context.Context) error {
	pulls, err := store.Collect(ctx, w.tx, func(row store.Row, p *pullRow) error {
		return row.Scan(&p.Number, &p.HeadSHA, &p.State, &p.detailsAt, &p.changedAt)
	}, `
		SELECT number, head_sha, state, details_at, changed_at FROM wb.pull_requests
		WHERE repository = $1 AND NOT gone ORDER BY updated_at DESC, number DESC`, int64(w.ID))
	if err != nil {
		return err
	}
	checks, err := checksByCommit(ctx, w.tx, w.ID)
	if err != nil {
		return err
	}
	var details, settled, pending []aging
	for _, p := range pulls {
		limit := w.config.OpenAge
		if p.State != Open {
			limit = w.config.ClosedAge
		}
		if p.detailsAt < p.changedAt {
			p.detailsAt = 0
		}
		details = append(details, aging{refresh.PRArgs{Repo: w.key(), Number: p.Number}, p.detailsAt, limit})
		commit := aging{refresh.ChecksArgs{Repo: w.key(), SHA: p.HeadSHA}, max(checks[p.HeadSHA].ReadAt.UnixMilli(), 0), limit}
		if checks[p.HeadSHA].Outcome == Pending {
			pending = append(pending, commit)
		} else {
			settled = append(settled, commit)
		}
	}
	_, rules, err := loadSnapshot[Rules](ctx, w.tx, w.ID, "")
	for _, reads := range [][]aging{details, settled, pending, {{refresh.RepoRulesArgs{Repo: w.key()}, rules.began, w.config.RulesAge}}} {
		w.signalOldest(reads)
	}
	return err
}

// signalOldest spreads its signals over an eighth of OpenAge, to stay clear of the
// limit on requests a minute. Each has the end of its age limit as its deadline.
func (w *write) signalOldest(reads []aging) {
	left := func(a aging) time.Duration { return a.limit - time.Duration(w.now-a.readAt)*time.Millisecond }
	// A read from the future was made before the clock was set back.
	reads = slices.DeleteFunc(reads, func(a aging) bool { return left(a) > w.config.OpenAge && a.readAt <= w.now })
	slices.SortStableFunc(reads, func(a, b aging) int { return cmp.Compare(a.readAt, b.readAt) })
	reads = reads[:min(len(reads), w.config.Batch)]
	now := time.Now()
	for i, a := range reads {
		s := a.args.Signal().On(engine.QueueSweep)
		s.ScheduledAt = now.Add(w.config.OpenAge / 8 * time.Duration(i) / time.Duration(len(reads)))
		if s.Deadline = now.Add(a.limit); a.readAt != 0 {
			s.Deadline = now.Add(left(a))
		}
		w.run.Signal(s)
	}
}
