package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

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
	rest := `AND state = 'open' AND NOT gone ORDER BY number DESC`
	if all {
		rest = `ORDER BY number DESC`
	}
	// Two queries at once, and no join: right after a first sync Postgres has no
	// statistics, and plans one that takes seconds.
	var checks map[string]Checks
	var group errgroup.Group
	group.Go(func() (err error) {
		checks, err = checksByCommit(ctx, m.store, repo)
		return err
	})
	pulls, err := selectPulls(ctx, m.store, repo, rest)
	if err := cmp.Or(err, group.Wait()); err != nil {
		return nil, err
	}
	for i := range pulls {
		pulls[i].Checks = checks[pulls[i].HeadSHA]
	}
	return pulls, nil
}

// PullRequest gives one pull request, with each of its checks.
func (m *Mirror) PullRequest(ctx context.Context, repo RepositoryID, number int) (PullRequest, error) {
	found, err := selectPulls(ctx, m.store, repo, `AND number = $2`, number)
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
// It leaves Checks out.
func selectPulls(ctx context.Context, q store.Querier, repo RepositoryID, rest string, args ...any) ([]PullRequest, error) {
	// Plain types, since others are scanned by reflection, which a long list feels.
	var (
		number, stack, position, size, updatedAt, readAt, detailsAt int64
		state, mergeable, review                                    string
		p                                                           PullRequest
	)
	columns := []any{
		&number, &p.Title, &p.Author, &state, &p.Draft, &p.HeadRef, &p.HeadSHA, &p.Fork, &p.BaseRef,
		&stack, &position, &size, &updatedAt, &p.Gone, &readAt, &mergeable, &review, &detailsAt,
	}
	return store.Collect(ctx, q, func(row store.Row, pull *PullRequest) error {
		err := row.Scan(columns...)
		p.Number, p.Stack, p.StackPosition, p.StackSize = int(number), int(stack), int(position), int(size)
		p.State, p.Mergeable, p.Review = State(state), Mergeable(mergeable), Review(review)
		p.UpdatedAt, p.ReadAt, p.DetailsAt = at(updatedAt), at(readAt), at(detailsAt)
		*pull = p
		return err
	}, `
		SELECT number, title, author, state, draft, head_ref, head_sha, fork, base_ref,
			stack, stack_position, stack_size, updated_at, gone, read_at, mergeable, review, details_at
		FROM wb.pull_requests WHERE repository = $1 `+rest, append([]any{int64(repo)}, args...)...)
}

// checksByCommit gives the outcome and age of each commit's checks.
func checksByCommit(ctx context.Context, q store.Querier, repo RepositoryID) (map[string]Checks, error) {
	checks := map[string]Checks{}
	var sha, outcome string
	var readAt int64
	_, err := store.Collect(ctx, q, func(row store.Row, _ *struct{}) error {
		err := row.Scan(&sha, &outcome, &readAt)
		checks[sha] = Checks{Outcome: Outcome(outcome), ReadAt: at(readAt)}
		return err
	}, `SELECT name, state, read_at FROM wb.snapshots WHERE repository = $1 AND kind = 'checks'`, int64(repo))
	return checks, err
}

// at turns a stored time into a time.Time, and "never" into the zero one.
func at(millis int64) time.Time {
	if millis <= 0 {
		return time.Time{}
	}
	return time.UnixMilli(millis).UTC()
}
