package mirror

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/engine/refresh"
	"github.com/wb-local/wb-local/internal/github"
	"github.com/wb-local/wb-local/internal/store"
)

const sampleSize = 10

// Drift counts the pull requests that samples found to differ from GitHub.
type Drift struct {
	Open      int // signalled, and not yet seen to agree
	Escalated int // of those, the ones that a refresh did not mend
	Resolved  int
}

// Drift gives the findings of the last [Config.Retention].
func (m *Mirror) Drift(ctx context.Context) (d Drift, err error) {
	err = m.store.QueryRow(ctx, `
		SELECT COUNT(*) - COUNT(resolved_at), COUNT(*) FILTER (WHERE escalated AND resolved_at IS NULL), COUNT(resolved_at)
		FROM wb.drift`).Scan(&d.Open, &d.Escalated, &d.Resolved)
	return d, err
}

// A sample is a pull request as the mirror had it, and GitHub's answer if it differs.
type sample struct {
	PullRequest
	expected string
}

// sampleDrift reads a few pull requests in full, with no ETag, and compares. It
// finds what neither webhooks nor conditional requests would.
func (m *Mirror) sampleDrift(ctx context.Context, r *run, repo refresh.Repo) error {
	v, err := m.visit(ctx, repo)
	if err != nil {
		return err
	}
	numbers, err := store.Column[int](ctx, m.store, `
		SELECT number FROM wb.pull_requests WHERE repository = $1 AND state = 'open' AND NOT gone AND details_at >= changed_at
		ORDER BY number IN (SELECT number FROM wb.drift WHERE repository = $1 AND resolved_at IS NULL AND NOT escalated) DESC,
			sampled_at, number
		LIMIT $2`, int64(v.ID), sampleSize)
	if err != nil {
		return err
	}
	var samples []sample
	for _, number := range numbers {
		s, err := v.takeSample(github.WithoutCache(ctx), number)
		if err != nil {
			return err
		}
		if s != nil {
			samples = append(samples, *s)
		}
	}
	var escalated []int
	err = v.commit(ctx, r, func(ctx context.Context, w *write) error {
		escalated = nil
		for _, s := range samples {
			survived, err := w.recordSample(ctx, s)
			if err != nil {
				return err
			}
			if survived {
				escalated = append(escalated, s.Number)
			}
		}
		return nil
	})
	if err == nil && len(escalated) > 0 {
		m.config.Logger.ErrorContext(ctx, "pull requests still differ from GitHub after a refresh", "repository", repo, "numbers", escalated)
	}
	return err
}

func (v *visit) readsOf(pull PullRequest) []engine.Signal {
	return []engine.Signal{
		refresh.PRArgs{Repo: v.key(), Number: pull.Number}.Signal(),
		refresh.ChecksArgs{Repo: v.key(), SHA: pull.HeadSHA}.Signal(),
	}
}

// takeSample gives nil where work is outstanding, since a difference is then expected.
func (v *visit) takeSample(ctx context.Context, number int) (*sample, error) {
	ours, err := v.PullRequest(ctx, v.ID, number)
	if err != nil {
		return nil, err
	}
	var tickets []engine.Ticket
	for _, s := range v.readsOf(ours) {
		tickets = append(tickets, engine.Ticket{KeyID: s.ID(), Generation: anyGeneration})
	}
	if pending, err := v.outstanding(ctx, tickets); err != nil || len(pending) > 0 {
		return nil, err
	}
	theirs, err := v.fetchPull(ctx, number)
	if err != nil || theirs.gone || theirs.replaced {
		return nil, err // a sweep's business
	}
	checks, err := v.fetchChecks(ctx, ours.HeadSHA)
	if checks == nil {
		return nil, err
	}
	if ours.Checks.ReadAt.IsZero() {
		ours.Checks.All = *checks // unread is not wrong
	}
	if theirs.Listing == ours.Listing && theirs.details.review == ours.Review && slices.Equal(*checks, ours.Checks.All) {
		return &sample{PullRequest: ours}, nil
	}
	expected, err := json.Marshal(PullRequest{Listing: theirs.Listing, Review: theirs.details.review, Checks: Checks{All: *checks}})
	return &sample{ours, string(expected)}, err
}

// recordSample reports whether a difference has now survived its refresh: GitHub
// answers as it did when the difference was found, and the mirror still disagrees.
func (w *write) recordSample(ctx context.Context, s sample) (survived bool, err error) {
	id := int64(w.ID)
	if _, err := w.tx.Exec(ctx, `UPDATE wb.pull_requests SET sampled_at = $3 WHERE repository = $1 AND number = $2`, id, s.Number, w.now); err != nil {
		return false, err
	}
	if s.expected == "" {
		_, err := w.tx.Exec(ctx, `UPDATE wb.drift SET resolved_at = $3 WHERE repository = $1 AND number = $2 AND resolved_at IS NULL`, id, s.Number, w.now)
		return false, err
	}
	err = w.tx.QueryRow(ctx, `
		SELECT expected = $3 FROM wb.drift WHERE repository = $1 AND number = $2 AND resolved_at IS NULL`, id, s.Number, s.expected).Scan(&survived)
	if err != nil && !errors.Is(err, store.ErrNoRows) {
		return false, err
	}
	for _, read := range w.readsOf(s.PullRequest) {
		read.Flags = uncached
		w.run.Signal(read.On(engine.QueueSweep))
	}
	_, err = w.tx.Exec(ctx, `
		INSERT INTO wb.drift (repository, number, expected, escalated, found_at) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (repository, number) DO UPDATE SET expected = $3, escalated = $4, found_at = $5, resolved_at = NULL`,
		id, s.Number, s.expected, survived, w.now)
	return survived, err
}
