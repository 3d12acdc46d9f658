package pulls

import (
	"context"
	"fmt"

	gogithub "github.com/google/go-github/v93/github"

	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/github"
	"github.com/wb-local/wb-local/internal/settings"
)

// A Base is a target branch at one moment.
type Base struct {
	Tip git.ObjectID
	github.Rules
}

func (r *Repo) branch(ctx context.Context, ref git.Ref) (github.Branch, error) {
	branch, err := retried(ctx, r, func() (github.Branch, error) { return r.reader.Branch(ctx, ref.Short()) })
	if err != nil {
		return github.Branch{}, fmt.Errorf("branch %s: %w", ref.Short(), err)
	}
	return branch, nil
}

// Tip reads a branch's tip, which a pull request's base.sha need not be.
func (r *Repo) Tip(ctx context.Context, ref git.Ref) (git.ObjectID, error) {
	branch, err := r.branch(ctx, ref)
	return git.ObjectID(branch.Tip), err
}

// Base reads a branch and its rules.
func (r *Repo) Base(ctx context.Context, ref git.Ref) (Base, error) {
	branch, err := r.branch(ctx, ref)
	if err != nil {
		return Base{}, err
	}
	rules, err := retried(ctx, r, func() (github.Rules, error) { return r.reader.Rules(ctx, branch) })
	if err != nil {
		return Base{}, fmt.Errorf("the rules of %s: %w", ref.Short(), err)
	}
	return Base{git.ObjectID(branch.Tip), rules}, nil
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
