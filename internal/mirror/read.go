package mirror

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/wb-local/wb-local/engine/refresh"
	"github.com/wb-local/wb-local/internal/store"
)

// Repository finds a repository by any name that it has had.
func (m *Mirror) Repository(ctx context.Context, repo refresh.Repo) (Repository, error) {
	r, err := findRepository(ctx, m.store, repo)
	if err != nil {
		return r, err
	}
	head, _, err := loadSnapshot[branchHead](ctx, m.store, r.ID, "")
	r.DefaultHead = head.SHA
	return r, err
}

// PullRequests lists a repository's pull requests, newest first: the open ones
// that GitHub still shows, or with all, every one that the mirror holds.
func (m *Mirror) PullRequests(ctx context.Context, repo RepositoryID, all bool) ([]PullRequest, error) {
	if all {
		return selectPulls(ctx, m.store, repo, `ORDER BY p.number DESC`)
	}
	return selectPulls(ctx, m.store, repo, `AND p.state = 'open' AND NOT p.gone ORDER BY p.number DESC`)
}

// PullRequest gives one pull request, with each of its checks.
func (m *Mirror) PullRequest(ctx context.Context, repo RepositoryID, number int) (PullRequest, error) {
	found, err := selectPulls(ctx, m.store, repo, `AND p.number = $2`, number)
	if err != nil {
		return PullRequest{}, err
	}
	if len(found) == 0 {
		return PullRequest{}, fmt.Errorf("pull request %d is %w", number, ErrNotMirrored)
	}
	pull := found[0]
	checks, row, err := loadSnapshot[checkList](ctx, m.store, repo, pull.HeadSHA)
	pull.Checks = Checks{Outcome(row.state), checks, at(row.began)}
	return pull, err
}

// Stack gives a stack by its own number.
func (m *Mirror) Stack(ctx context.Context, repo RepositoryID, number int) (Stack, error) {
	stack, row, err := loadSnapshot[Stack](ctx, m.store, repo, strconv.Itoa(number))
	if err == nil && !row.exists() {
		err = fmt.Errorf("stack %d is %w", number, ErrNotMirrored)
	}
	stack.Gone, stack.ReadAt = row.gone, at(row.began)
	return stack, err
}

// Rules gives the rules of a repository's default branch.
func (m *Mirror) Rules(ctx context.Context, repo RepositoryID) (Rules, error) {
	rules, row, err := loadSnapshot[Rules](ctx, m.store, repo, "")
	if err == nil && !row.exists() {
		err = fmt.Errorf("the rules are %w", ErrNotMirrored)
	}
	rules.ReadAt = at(row.began)
	return rules, err
}

// StackChanged reports whether the mirror has a pull request anywhere but at
// this position of this stack, or lacks it.
func StackChanged(ctx context.Context, q store.Querier, repo refresh.Repo, pull, stack, position, size int) (bool, error) {
	var same bool
	err := q.QueryRow(ctx, `
		SELECT EXISTS (SELECT 1 FROM wb.repository_names n JOIN wb.pull_requests p ON p.repository = n.repository
			WHERE n.name = $1 AND p.number = $2 AND p.stack = $3 AND p.stack_position = $4 AND p.stack_size = $5)`,
		string(repo), pull, stack, position, size).Scan(&same)
	return !same, err
}

func findRepository(ctx context.Context, q store.Querier, repo refresh.Repo) (Repository, error) {
	var r Repository
	var readAt, listedAt int64
	err := q.QueryRow(ctx, `
		SELECT r.id, r.full_name, r.default_branch, r.archived, r.gone, r.read_at, r.listed_at
		FROM wb.repository_names n JOIN wb.repositories r ON r.id = n.repository WHERE n.name = $1`,
		string(repo)).Scan(&r.ID, &r.FullName, &r.DefaultBranch, &r.Archived, &r.Gone, &readAt, &listedAt)
	if errors.Is(err, store.ErrNoRows) {
		err = fmt.Errorf("%s is %w", repo, ErrNotMirrored)
	}
	r.ReadAt, r.ListedAt = at(readAt), at(listedAt)
	return r, err
}

// selectPulls runs the query that rest completes, in which $1 is the repository.
func selectPulls(ctx context.Context, q store.Querier, repo RepositoryID, rest string, args ...any) ([]PullRequest, error) {
	return collect(ctx, q, func(row store.Row, p *PullRequest) error {
		var updatedAt, readAt, detailsAt, checksAt int64
		// Named string types would be scanned by reflection, which a long list feels.
		var state, mergeable, review, outcome string
		var number, stack, position, size int64
		err := row.Scan(&number, &p.Title, &p.Author, &state, &p.Draft, &p.HeadRef, &p.HeadSHA, &p.Fork, &p.BaseRef,
			&stack, &position, &size, &updatedAt, &p.Gone, &readAt, &mergeable, &review, &detailsAt, &outcome, &checksAt)
		p.Number, p.Stack, p.StackPosition, p.StackSize = int(number), int(stack), int(position), int(size)
		p.State, p.Mergeable, p.Review, p.Checks.Outcome = State(state), Mergeable(mergeable), Review(review), Outcome(outcome)
		p.UpdatedAt, p.ReadAt, p.DetailsAt, p.Checks.ReadAt = at(updatedAt), at(readAt), at(detailsAt), at(checksAt)
		return err
	}, `
		SELECT p.number, p.title, p.author, p.state, p.draft, p.head_ref, p.head_sha, p.fork, p.base_ref,
			p.stack, p.stack_position, p.stack_size, p.updated_at, p.gone, p.read_at, p.mergeable, p.review, p.details_at,
			COALESCE(c.state, ''), COALESCE(c.read_at, 0)
		FROM `+pullsWithChecks+` WHERE p.repository = $1 `+rest, append([]any{int64(repo)}, args...)...)
}

const pullsWithChecks = `wb.pull_requests p
	LEFT JOIN wb.snapshots c ON c.repository = p.repository AND c.kind = 'checks' AND c.name = p.head_sha`

// collect scans each row of a query into a new T.
func collect[T any](ctx context.Context, q store.Querier, scan func(store.Row, *T) error, query string, args ...any) ([]T, error) {
	rows, err := q.Query(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []T
	for rows.Next() {
		var zero T
		all = append(all, zero)
		if err := scan(rows, &all[len(all)-1]); err != nil {
			return nil, err
		}
	}
	return all, rows.Err()
}

// column collects a query of one column.
func column[T any](ctx context.Context, q store.Querier, query string, args ...any) ([]T, error) {
	return collect(ctx, q, func(row store.Row, value *T) error { return row.Scan(value) }, query, args...)
}

// at turns a stored time into a time.Time, and "never" into the zero one.
func at(millis int64) time.Time {
	if millis <= 0 {
		return time.Time{}
	}
	return time.UnixMilli(millis).UTC()
}
