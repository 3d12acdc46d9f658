package landing

import (
	"context"
	"fmt"

	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/settings"
)

// A strategy builds the commit that puts a request on top of onto, for target. It
// returns onto itself if the request adds nothing, and may fail with a [git.ConflictError].
type strategy func(ctx context.Context, repo *git.Repo, worktree *git.Worktree, target git.Ref, onto git.Commit, request Request) (git.Commit, error)

var strategies = map[settings.Strategy]strategy{
	settings.Merge:  mergeCommit,
	settings.Squash: copying((*git.Worktree).Squash),
	settings.Rebase: copying((*git.Worktree).Rebase),
}

func mergeCommit(ctx context.Context, repo *git.Repo, worktree *git.Worktree, _ git.Ref, onto git.Commit, request Request) (git.Commit, error) {
	divergence, err := repo.Diverge(ctx, onto, request.Commit)
	if err != nil {
		return onto, err
	}
	tree, err := worktree.MergedTree(ctx, divergence)
	if err != nil || tree == onto.Tree {
		return onto, err
	}
	message := fmt.Sprintf("Merge branch '%s'\n\n%s\n", request.Branch, entryTrailer(request.ID))
	return repo.CommitTree(ctx, tree, []git.ObjectID{onto.ID, request.Commit}, request.By, message)
}

// copying makes a strategy that lands copies of a request's commits.
func copying(build func(*git.Worktree, context.Context, *git.Divergence, git.Stamp) (git.Commit, error)) strategy {
	return func(ctx context.Context, repo *git.Repo, worktree *git.Worktree, target git.Ref, onto git.Commit, request Request) (git.Commit, error) {
		divergence, err := repo.Diverge(ctx, onto, request.Commit)
		if err != nil {
			return onto, err
		}
		return build(worktree, ctx, divergence, git.Stamp{Target: target, By: request.By, Trailer: entryTrailer(request.ID)})
	}
}

func entryTrailer(id EntryID) string { return "Wb-Local-Entry: " + string(id) }
