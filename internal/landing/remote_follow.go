package landing

import (
	"context"
	"errors"
	"fmt"

	"github.com/wb-local/wb-local/internal/git"
)

// A LocalFate is what became of the local branch of the target's name, after a landing on a remote.
type LocalFate string

// The fates.
const (
	Followed LocalFate = "followed" // it has the landing
	Stayed   LocalFate = "stayed"   // a warning says why
	Absent   LocalFate = "absent"   // the clone has no such branch
)

// follow fast-forwards the local branch to a landed commit, by move. The landing
// stands whatever happens here, so all that goes wrong is a warning.
func (b *remoteBranch) follow(ctx context.Context, landed git.ObjectID, move func(git.Swap) ([]string, error)) (warnings []string) {
	repo, name := b.queue.repo, b.local.ref.Short()
	if localFate(ctx, repo, b.local.ref, landed) != Stayed {
		return nil
	}
	tip, err := b.local.tip(ctx)
	var behind bool
	if err == nil {
		behind, err = repo.IsAncestor(ctx, tip.ID, landed)
	}
	if behind {
		warnings, err = move(git.Swap{Branch: b.local.ref, Old: tip.ID, New: landed})
	} else if err == nil {
		err = fmt.Errorf("it has commits that %s lacks", b.name)
	}
	if err != nil {
		warnings = append(warnings, fmt.Sprintf("the local %s stays where it was: %v; pull from %s to catch up", name, err, b.name))
	}
	return warnings
}

func localFate(ctx context.Context, repo *git.Repo, ref git.Ref, landed git.ObjectID) LocalFate {
	branch, err := repo.Branch(ctx, ref)
	if errors.Is(err, git.ErrUnknownBranch) {
		return Absent
	}
	if has, _ := repo.IsAncestor(ctx, landed, branch.Tip.ID); has {
		return Followed
	}
	return Stayed
}
