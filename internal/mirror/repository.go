package mirror

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	gogithub "github.com/google/go-github/v93/github"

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

// fetchBranch gives nil for a default branch that has no commit yet. It does
// without go-github's GetBranch, which loses the status of an error.
func (v *visit) fetchBranch(ctx context.Context) (*gogithub.Branch, error) {
	path := fmt.Sprintf("repos/%s/%s/branches/%s", v.owner, v.name, url.PathEscape(v.DefaultBranch))
	request, err := v.client.API.NewRequest(ctx, http.MethodGet, path, nil)
	if err != nil {
		return nil, err
	}
	var branch *gogithub.Branch
	if _, err = v.client.API.Do(request, &branch); github.IsNotFound(err) {
		return nil, nil
	}
	return branch, err
}

func (v *visit) fetchHead(ctx context.Context) (*branchHead, error) {
	branch, err := v.fetchBranch(ctx)
	if branch == nil {
		return nil, err
	}
	return &branchHead{branch.GetCommit().GetSHA()}, err
}

func (w *write) saveHead(ctx context.Context, head *branchHead) error {
	_, _, err := saveSnapshot(ctx, w, "", head, refresh.RepositoryArgs{Repo: w.key(), ObserveDefaultBranchHead: true})
	return err
}

// refreshRules reads both systems of rules, since neither shows the other.
func (m *Mirror) refreshRules(ctx context.Context, r *run, args refresh.RepoRulesArgs) error {
	v, err := m.revisit(ctx, args.Repo)
	if err != nil {
		return err
	}
	if v.Gone {
		return v.commit(ctx, r, nothingMore)
	}
	rules := Rules{Branch: v.DefaultBranch}
	for page := 1; page != 0; {
		options := pageOf(page)
		active, response, err := v.client.API.Repositories.ListRulesForBranch(ctx, v.owner, v.name, v.DefaultBranch, &options)
		if hasNoRulesets(err) {
			break
		} else if err != nil {
			return err
		}
		rules.MergeQueue = rules.MergeQueue || len(active.MergeQueue) > 0
		for _, rule := range active.RequiredStatusChecks {
			for _, check := range rule.Parameters.RequiredStatusChecks {
				rules.RequiredChecks = append(rules.RequiredChecks, check.Context)
			}
		}
		page = response.NextPage
	}
	branch, err := v.fetchBranch(ctx)
	if err != nil {
		return err
	}
	classic := branch.GetProtection().GetRequiredStatusChecks()
	rules.RequiredChecks = append(rules.RequiredChecks, classic.GetContexts()...)
	for _, check := range classic.GetChecks() {
		rules.RequiredChecks = append(rules.RequiredChecks, check.Context)
	}
	rules.RequiredChecks = slices.Compact(slices.Sorted(slices.Values(rules.RequiredChecks)))
	return v.commit(ctx, r, func(ctx context.Context, w *write) error {
		_, _, err := saveSnapshot(ctx, w, "", &rules, refresh.RepoRulesArgs{Repo: w.key()})
		return err
	})
}

// hasNoRulesets matches the refusal that a free plan's private repository gets.
// Any other error leaves the rules unknown, which is not the same as none.
func hasNoRulesets(err error) bool {
	var refusal *gogithub.ErrorResponse
	return errors.As(err, &refusal) && github.Status(err) == http.StatusForbidden && strings.Contains(refusal.Message, "Upgrade to GitHub")
}
