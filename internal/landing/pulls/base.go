package pulls

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strings"

	gogithub "github.com/google/go-github/v93/github"

	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/github"
	"github.com/wb-local/wb-local/internal/landing/gate"
	"github.com/wb-local/wb-local/internal/settings"
)

// A Base is a target branch at one moment.
type Base struct {
	Tip        git.ObjectID
	Required   []gate.Requirement // by classic protection and by rulesets, neither of which shows the other
	MergeQueue bool               // GitHub's own is in charge
}

func (r *Repo) branch(ctx context.Context, ref git.Ref) (*gogithub.Branch, error) {
	// go-github's GetBranch loses the status of a refusal.
	branch, err := read(ctx, r, func() (b *gogithub.Branch, resp *gogithub.Response, err error) {
		req, err := r.api.NewRequest(ctx, http.MethodGet, fmt.Sprintf("repos/%s/%s/branches/%s", r.owner, r.name, url.PathEscape(ref.Short())), nil)
		if err == nil {
			resp, err = r.api.Do(req, &b)
		}
		return b, resp, err
	})
	if err != nil {
		return nil, fmt.Errorf("branch %s: %w", ref.Short(), err)
	}
	return branch, nil
}

// Tip reads a branch's tip, which a pull request's base.sha need not be.
func (r *Repo) Tip(ctx context.Context, ref git.Ref) (git.ObjectID, error) {
	branch, err := r.branch(ctx, ref)
	return git.ObjectID(branch.GetCommit().GetSHA()), err
}

// Base reads a branch and its rules. Rules that cannot be read are an error, never "none".
func (r *Repo) Base(ctx context.Context, ref git.Ref) (Base, error) {
	branch, err := r.branch(ctx, ref)
	if err != nil {
		return Base{}, err
	}
	base := Base{Tip: git.ObjectID(branch.GetCommit().GetSHA())}
	require := func(name string, app int64) { // -1 is GitHub's word for any
		base.Required = append(base.Required, gate.Requirement{Name: name, App: gate.AppID(max(app, 0))})
	}
	if classic := branch.GetProtection().GetRequiredStatusChecks(); classic != nil {
		for _, check := range classic.GetChecks() {
			require(check.Context, check.GetAppID())
		}
		for _, name := range classic.GetContexts() {
			if !slices.ContainsFunc(base.Required, func(r gate.Requirement) bool { return r.Name == name }) {
				require(name, 0)
			}
		}
	}

	rules, err := readAll(ctx, r, func(page gogithub.ListOptions) iter.Seq2[any, error] {
		return r.api.Repositories.ListRulesForBranchIter(ctx, r.owner, r.name, ref.Short(), &page)
	})
	planHasNone := github.Status(err) == http.StatusForbidden && says(err, "upgrade to github")
	if err != nil && !planHasNone {
		return base, fmt.Errorf("the rules of %s: %w", ref.Short(), err)
	}
	for _, rule := range rules {
		switch rule := rule.(type) {
		case *gogithub.MergeQueueBranchRule:
			base.MergeQueue = true
		case *gogithub.RequiredStatusChecksBranchRule:
			for _, check := range rule.Parameters.RequiredStatusChecks {
				require(check.Context, check.GetIntegrationID())
			}
		}
	}
	return base, nil
}

// Settings returns a commit's settings file, or nothing if it has none.
func (r *Repo) Settings(ctx context.Context, commit git.ObjectID) ([]byte, error) {
	file, err := read(ctx, r, func() (*gogithub.RepositoryContent, *gogithub.Response, error) {
		file, _, resp, err := r.api.Repositories.GetContents(ctx, r.owner, r.name, settings.FileName, &gogithub.RepositoryContentGetOptions{Ref: string(commit)})
		return file, resp, err
	})
	if github.IsNotFound(err) {
		return nil, nil
	} else if file == nil {
		return nil, err
	}
	content, err := file.GetContent()
	return []byte(content), err
}

// says reports whether GitHub's message has the phrase. Some answers differ in nothing else.
func says(err error, phrase string) bool {
	refusal, ok := errors.AsType[*gogithub.ErrorResponse](err)
	return ok && strings.Contains(strings.ToLower(refusal.Message), phrase)
}
