package pulls

import (
	"context"

	gogithub "github.com/google/go-github/v93/github"

	"github.com/wb-local/wb-local/internal/git"
)

func (r *Repo) commit(ctx context.Context, id git.ObjectID) (*gogithub.Commit, error) {
	return read(ctx, r, func() (*gogithub.Commit, *gogithub.Response, error) {
		return r.api.Git.GetCommit(ctx, r.owner, r.name, string(id))
	})
}

func (r *Repo) compare(ctx context.Context, base, head git.ObjectID) (*gogithub.CommitsComparison, error) {
	return read(ctx, r, func() (*gogithub.CommitsComparison, *gogithub.Response, error) {
		return r.api.Repositories.CompareCommits(ctx, r.owner, r.name, string(base), string(head), nil)
	})
}

// Tree returns a commit's tree.
func (r *Repo) Tree(ctx context.Context, id git.ObjectID) (git.ObjectID, error) {
	commit, err := r.commit(ctx, id)
	return git.ObjectID(commit.GetTree().GetSHA()), err
}

// Diverge counts the commits that only head has, and those that only tip has.
func (r *Repo) Diverge(ctx context.Context, tip, head git.ObjectID) (ahead, behind int, err error) {
	c, err := r.compare(ctx, tip, head)
	return c.GetAheadBy(), c.GetBehindBy(), err
}

// Continues reports whether head is still the work that was queued: that commit, or
// one with its tree, under nothing but merges of the branch whose tip is given.
func (r *Repo) Continues(ctx context.Context, queued, head, tip git.ObjectID) (bool, error) {
	for head != queued {
		commit, err := r.commit(ctx, head)
		if err != nil {
			return false, err
		}
		if len(commit.Parents) == 2 {
			foreign, _, err := r.Diverge(ctx, tip, git.ObjectID(commit.Parents[1].GetSHA()))
			if err != nil {
				return false, err
			} else if foreign == 0 {
				head = git.ObjectID(commit.Parents[0].GetSHA())
				continue
			}
		}
		tree, err := r.Tree(ctx, queued)
		return string(tree) == commit.GetTree().GetSHA(), err
	}
	return true, nil
}
