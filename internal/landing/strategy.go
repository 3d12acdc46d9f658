package landing

import (
	"context"
	"fmt"

	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/settings"
)

// A strategy builds the commit that puts a request on top of onto. It returns
// onto itself if the request adds nothing, and may fail with a [git.ConflictError].
type strategy func(ctx context.Context, repo *git.Repo, worktree *git.Worktree, onto git.Commit, request Request) (git.Commit, error)

var strategies = map[settings.Strategy]strategy{settings.Merge: mergeCommit}

func mergeCommit(ctx context.Context, repo *git.Repo, worktree *git.Worktree, onto git.Commit, request Request) (git.Commit, error) {
	tree, err := worktree.Merge(ctx, onto.ID, request.Commit)
	if err != nil || tree == onto.Tree {
		return onto, err
	}
	message := fmt.Sprintf("Merge branch '%s'\n\nWb-Local-Entry: %s\n", request.Branch, request.ID)
	return repo.CommitTree(ctx, tree, []git.ObjectID{onto.ID, request.Commit}, request.By, message)
}
