package git

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// ErrMoved means that a branch no longer has the tip that a swap starts from.
var ErrMoved = errors.New("the target moved")

// A RefusedError means that git, or a hook, would not let a branch move.
type RefusedError struct{ Err error }

func (e *RefusedError) Error() string { return e.Err.Error() }
func (e *RefusedError) Unwrap() error { return e.Err }

// A Swap moves a branch forward, together with its checkouts.
// Record it durably first: an interrupted one is finished by [Publisher.Recover] and a repeat.
type Swap struct {
	Branch    Ref        `json:"branch"`
	Old       ObjectID   `json:"old"`
	New       ObjectID   `json:"new"`
	Checkouts []Checkout `json:"checkouts"`
}

// A Publisher is the sole right, among wb-local processes, to move one local branch.
type Publisher struct {
	repo *Repo
	lock *os.File
}

// Publisher waits until no earlier publisher of branch, nor any git that it started, is running.
func (r *Repo) Publisher(ctx context.Context, branch Ref) (*Publisher, error) {
	path := filepath.Join(r.CommonDir, "wb-local", fmt.Sprintf("publish-%.8x.lock", sha256.Sum256([]byte(branch))))
	for {
		lock, err := tryLock(path)
		if err == nil {
			return &Publisher{repo: r, lock: lock}, nil
		} else if !errors.Is(err, errLocked) {
			return nil, err
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// Close gives the right up.
func (p *Publisher) Close() { unlock(p.lock) }

// Swap moves the branch if it is still at swap.Old, and returns what its people
// should know. With [ErrMoved], an [InTheWayError] or a [RefusedError], it did not move it.
// Once files begin to change, ctx no longer stops it.
func (p *Publisher) Swap(ctx context.Context, swap Swap, reflogMessage string) (warnings []string, err error) {
	if forward, err := p.repo.IsAncestor(ctx, swap.Old, swap.New); err != nil {
		return nil, err
	} else if !forward {
		return nil, &RefusedError{fmt.Errorf("%s does not descend from %s", swap.New.Short(), swap.Old.Short())}
	}
	changes, err := p.repo.Changes(ctx, swap.Old, swap.New)
	if err != nil {
		return nil, err
	}
	failure := p.transact(ctx, swap, changes, reflogMessage)
	if exitedWith(failure, killed) {
		failure = errors.Join(failure, p.clearRefLocks(swap))
	}

	// update-ref exits with 0 when it aborts too, so only the ref can tell.
	ctx = context.WithoutCancel(ctx)
	branch, err := p.repo.Branch(ctx, swap.Branch)
	if err != nil {
		return nil, err
	}
	warnings = p.TakeBack(ctx, swap)
	if branch.Tip.ID == swap.Old && failure != nil {
		return warnings, failure
	}
	if arrived, err := p.repo.IsAncestor(ctx, swap.New, branch.Tip.ID); err != nil {
		return nil, err
	} else if !arrived {
		return warnings, ErrMoved
	}
	return append(warnings, p.survey(ctx, swap, changes)...), nil
}

// transact changes the files while git holds the branch's lock, so that a racing
// commit fails cleanly where it would otherwise revert the landing.
func (p *Publisher) transact(ctx context.Context, swap Swap, changes []Change, reflogMessage string) error {
	git := p.repo.shared
	if len(swap.Checkouts) > 0 {
		git = p.repo.in(swap.Checkouts[0].Dir) // from there git locks HEAD too, against a switch
	} else if root := filepath.Dir(p.repo.CommonDir); filepath.Base(p.repo.CommonDir) == ".git" {
		git.dir = root // where a relative core.hooksPath starts
	}
	git.hooks, git.lock = true, p.lock
	// The time by which a successor knows the locks of this update-ref.
	if _, err := p.lock.WriteAt([]byte(swap.New), 0); err != nil {
		return &RefusedError{err}
	}
	update, err := prepareUpdate(ctx, git, swap, reflogMessage)
	if err != nil {
		return err
	}
	defer update.close()

	ctx = context.WithoutCancel(ctx)
	var moves []fileMove
	for _, checkout := range swap.Checkouts {
		move := p.fileMove(checkout, swap, changes)
		if move.marked() && move.staged(ctx) {
			continue // before a kill; any edit since then was made on top of the landing
		}
		if err := move.prepare(ctx); err != nil {
			return err
		}
		moves = append(moves, move)
	}
	for _, move := range moves {
		if err := move.apply(ctx); err != nil {
			return err
		}
	}
	if err := update.commit(); err != nil {
		return err
	}
	for _, move := range moves {
		move.unmark()
	}
	return nil
}

func (p *Publisher) fileMove(checkout Checkout, swap Swap, changes []Change) fileMove {
	git := p.repo.in(checkout.Dir)
	git.lock = p.lock
	return fileMove{git: git, checkout: checkout, from: swap.Old, to: swap.New, changes: changes}
}

// survey brings along a worktree that switched to the branch during the swap, and
// describes whatever else the swap could not put right.
func (p *Publisher) survey(ctx context.Context, swap Swap, changes []Change) (warnings []string) {
	name := swap.Branch.Short()
	dirs, err := p.repo.worktreesOn(ctx, swap.Branch)
	if err != nil {
		return []string{fmt.Sprintf("cannot tell whether every checkout of %s moved with it: %v", name, err)}
	}
	for _, dir := range dirs {
		if slices.ContainsFunc(swap.Checkouts, func(c Checkout) bool { return c.Dir == dir }) {
			continue
		}
		if err := p.bringAlong(ctx, dir, swap, changes); err != nil {
			warnings = append(warnings, fmt.Sprintf("%s switched to %s during the landing and lacks its files, so a commit there would revert it: %v", dir, name, err))
		}
	}
	for _, checkout := range swap.Checkouts {
		if len(dirs) < len(swap.Checkouts) && !slices.Contains(dirs, checkout.Dir) {
			warnings = append(warnings, fmt.Sprintf("%s left %s during the landing; look there for staged changes that are not yours", checkout.Dir, name))
		}
		if slices.ContainsFunc(changes, func(c Change) bool { return c.Submodule }) {
			warnings = append(warnings, fmt.Sprintf("a submodule moved; run git submodule update in %s before committing there", checkout.Dir))
		}
	}
	return warnings
}

func (p *Publisher) bringAlong(ctx context.Context, dir string, swap Swap, changes []Change) error {
	checkout, err := p.repo.checkoutAt(ctx, dir)
	if err != nil {
		return err
	}
	move := p.fileMove(checkout, swap, changes)
	defer move.unmark()
	if err := move.prepare(ctx); err != nil {
		return err
	}
	return move.apply(ctx)
}
