package landing

import (
	"context"
	"errors"
	"time"

	"github.com/wb-local/wb-local/internal/git"
)

// A localBranch is a target in this clone.
type localBranch struct {
	repo *git.Repo
	ref  git.Ref
}

// busyPatience outlasts a git pull on the target, but not a person resolving
// conflicts there, for whom the lane would be held without end.
const busyPatience = 10 * time.Second

func (b localBranch) tip(ctx context.Context) (git.Commit, error) {
	branch, err := b.repo.Branch(ctx, b.ref)
	return branch.Tip, err
}

func (b localBranch) publish(ctx context.Context, from, to git.ObjectID, record func(git.Swap) error, report func(Event)) ([]string, error) {
	// Held from before the record, so a successor that finds it waits until we can do no more.
	publisher, err := b.repo.Publisher(ctx, b.ref)
	if err != nil {
		return nil, err
	}
	defer publisher.Close()
	swap := git.Swap{Branch: b.ref, Old: from, New: to}
	if swap.Checkouts, err = b.checkouts(ctx, report); err != nil {
		return nil, err
	}
	if err := record(swap); err != nil {
		return nil, err
	}
	warnings, err := publisher.Swap(ctx, swap, reflogMessage)
	if ctx.Err() != nil && errors.Is(err, context.Cause(ctx)) {
		err = errStopped
	}
	return warnings, err
}

const reflogMessage = "wb-local: land"

func (b localBranch) resume(ctx context.Context, swap git.Swap, report func(Event)) ([]string, error) {
	publisher, err := b.repo.Publisher(ctx, b.ref)
	if err != nil {
		return nil, err
	}
	defer publisher.Close()
	if err := publisher.Recover(ctx, swap); err != nil {
		return nil, err
	}
	warnings, err := b.repeat(ctx, publisher, swap, report)
	if _, known := notPublished(err); err == nil || known {
		// Also from a worktree that has left the branch since.
		warnings = append(warnings, publisher.TakeBack(ctx, swap)...)
	}
	return warnings, err
}

func (b localBranch) repeat(ctx context.Context, publisher *git.Publisher, swap git.Swap, report func(Event)) ([]string, error) {
	tip, err := b.tip(ctx)
	if err != nil {
		return nil, err
	}
	if arrived, err := b.repo.IsAncestor(ctx, swap.New, tip.ID); err != nil || arrived {
		return nil, err
	}
	if swap.Checkouts, err = b.checkouts(ctx, report); err != nil {
		return nil, err
	}
	return publisher.Swap(ctx, swap, reflogMessage)
}

func (b localBranch) checkouts(ctx context.Context, report func(Event)) ([]git.Checkout, error) {
	checkouts, err := b.repo.Checkouts(ctx, b.ref)
	if is[*git.BusyError](err) {
		report(Waiting{For: err.Error()})
	}
	for deadline := time.Now().Add(busyPatience); is[*git.BusyError](err) && time.Now().Before(deadline); {
		if err := pause(ctx); err != nil {
			return nil, err
		}
		checkouts, err = b.repo.Checkouts(ctx, b.ref)
	}
	return checkouts, err
}
