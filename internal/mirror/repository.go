package mirror

import (
	"context"
	"slices"

	"github.com/wb-local/wb-local/engine/refresh"
	"github.com/wb-local/wb-local/internal/github"
)

func (m *Mirror) refreshRepository(ctx context.Context, r *run, args refresh.RepositoryArgs) error {
	v, err := m.revisit(ctx, args.Repo)
	if err != nil {
		return err
	}
	if v.Gone || !args.ObserveDefaultBranchHead {
		return v.commit(ctx, r, nothingMore)
	}
	head, err := v.fetchHead(ctx)
	if err != nil {
		return err
	}
	return v.commit(ctx, r, func(ctx context.Context, w *write) error { return w.saveHead(ctx, head) })
}

func nothingMore(context.Context, *write) error { return nil }

// saveRepository stores the repository that the visit fetched, under its present
// name and the one that was asked for.
func (w *write) saveRepository(ctx context.Context) error {
	var prior Repository
	var row span
	err := w.tx.QueryRow(ctx, `
		SELECT full_name, default_branch, archived, gone, read_at, stored_at FROM wb.repositories WHERE id = $1`,
		int64(w.ID)).Scan(&prior.FullName, &prior.DefaultBranch, &prior.Archived, &prior.Gone, &row.began, &row.stored)
	if err != nil {
		return err
	}
	read := Repository{FullName: w.FullName, DefaultBranch: w.DefaultBranch, Archived: w.Archived, Gone: w.Gone}
	again := refresh.RepositoryArgs{Repo: w.key(), ObserveDefaultBranchHead: true}
	if w.replaces(row, read != prior, again) {
		if row.exists() && read.DefaultBranch != prior.DefaultBranch {
			w.follow(again)
			w.follow(refresh.RepoRulesArgs{Repo: w.key()})
		}
		_, err = w.tx.Exec(ctx, `
			UPDATE wb.repositories SET full_name = $2, default_branch = $3, archived = $4, gone = $5, read_at = $6, stored_at = $7
			WHERE id = $1`, int64(w.ID), read.FullName, read.DefaultBranch, read.Archived, read.Gone, w.began, w.now)
	}
	if err != nil || w.Gone {
		return err
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values([]refresh.Repo{w.key(), w.asked}))) {
		_, err := w.tx.Exec(ctx, `
			INSERT INTO wb.repository_names AS n (name, repository, read_at) VALUES ($1, $2, $3)
			ON CONFLICT (name) DO UPDATE SET repository = $2, read_at = $3 WHERE n.read_at <= $3 OR n.read_at > {{now}}`,
			string(name), int64(w.ID), w.began)
		if err != nil {
			return err
		}
	}
	return nil
}

// fetchBranch gives no tip for a default branch that has no commit yet.
func (v *visit) fetchBranch(ctx context.Context) (github.Branch, error) {
	branch, err := v.reader().Branch(ctx, v.DefaultBranch)
	if github.IsNotFound(err) {
		return github.Branch{Name: v.DefaultBranch}, nil
	}
	return branch, err
}

func (v *visit) fetchHead(ctx context.Context) (*branchHead, error) {
	branch, err := v.fetchBranch(ctx)
	if err != nil || branch.Tip == "" {
		return nil, err
	}
	return &branchHead{branch.Tip}, nil
}

func (w *write) saveHead(ctx context.Context, head *branchHead) error {
	_, _, err := saveSnapshot(ctx, w, "", head, refresh.RepositoryArgs{Repo: w.key(), ObserveDefaultBranchHead: true})
	return err
}

func (m *Mirror) refreshRules(ctx context.Context, r *run, args refresh.RepoRulesArgs) error {
	v, err := m.revisit(ctx, args.Repo)
	if err != nil {
		return err
	}
	if v.Gone {
		return v.commit(ctx, r, nothingMore)
	}
	branch, err := v.fetchBranch(ctx)
	if err != nil {
		return err
	}
	active, err := v.reader().Rules(ctx, branch)
	if err != nil {
		return err
	}
	rules := Rules{Branch: branch.Name, MergeQueue: active.MergeQueue}
	for _, check := range active.Required {
		rules.RequiredChecks = append(rules.RequiredChecks, check.Name)
	}
	rules.RequiredChecks = slices.Compact(slices.Sorted(slices.Values(rules.RequiredChecks)))
	return v.commit(ctx, r, func(ctx context.Context, w *write) error {
		_, _, err := saveSnapshot(ctx, w, "", &rules, refresh.RepoRulesArgs{Repo: w.key()})
		return err
	})
}
