package git

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Recover clears away what a killed attempt at swap left that would stop the
// next one: its locks, and the files of a checkout that it had half updated.
func (p *Publisher) Recover(ctx context.Context, swap Swap) error {
	if err := p.clearRefLocks(swap); err != nil {
		return err
	}
	changes, err := p.repo.Changes(ctx, swap.Old, swap.New)
	if err != nil {
		return err
	}
	for _, checkout := range swap.Checkouts {
		move := p.fileMove(checkout, swap, changes)
		if !move.marked() || !exists(checkout.Dir) {
			continue
		}
		if err := removeAbandoned(checkout.indexLock(), checkout.marker()); err != nil {
			return err
		}
		// A refusal would be final, and leave the files as they are.
		if !checkout.awaitIndex() {
			return fmt.Errorf("%s is locked; if no git is running there, remove %s", checkout.Dir, checkout.indexLock())
		}
		if moved, err := move.differing(ctx, swap.Old); err == nil && len(moved) == 0 {
			// A file that cannot be put back is in the way of the swap, which names it.
			_ = move.restore(ctx)
		}
	}
	return nil
}

// Interrupted reconstructs, from the checkouts that it had begun to change, a
// swap of branch to a commit that was not recorded. Without any, it reports false.
func (r *Repo) Interrupted(ctx context.Context, branch Ref, to ObjectID) (Swap, bool) {
	swap := Swap{Branch: branch, New: to}
	dirs, _ := r.Worktrees(ctx)
	for _, dir := range dirs {
		checkout, err := r.checkoutAt(ctx, dir)
		if from, marked := checkout.markedMove(); err == nil && marked == to {
			swap.Old, swap.Checkouts = from, append(swap.Checkouts, checkout)
		}
	}
	return swap, len(swap.Checkouts) > 0
}

// TakeBack removes from the checkouts what an attempt at swap put there, if
// the branch did not move with them. It describes what it had to leave.
func (p *Publisher) TakeBack(ctx context.Context, swap Swap) (warnings []string) {
	ctx = context.WithoutCancel(ctx)
	for _, checkout := range swap.Checkouts {
		move := p.fileMove(checkout, swap, nil)
		if !move.marked() {
			continue
		}
		if _, err := move.git.run(ctx, "merge-base", "--is-ancestor", string(swap.New), "HEAD"); err == nil {
			move.unmark()
			continue
		}
		var err error
		if move.changes, err = p.repo.Changes(ctx, swap.Old, swap.New); err == nil {
			err = move.takeBack(ctx)
		}
		if err != nil {
			warnings = append(warnings, err.Error())
		}
	}
	return warnings
}

// clearRefLocks removes the locks of an update-ref that was killed. Holding the
// publisher's lock proves that it is dead, and only it would write swap.New.
func (p *Publisher) clearRefLocks(swap Swap) error {
	refLock := filepath.Join(p.repo.CommonDir, string(swap.Branch)+".lock")
	if err := removeAbandoned(refLock, p.lock.Name()); err != nil {
		return err
	}
	content, err := os.ReadFile(refLock)
	locked := err == nil
	if locked && ObjectID(strings.TrimSpace(string(content))) != swap.New {
		return nil
	}
	gitDir := p.repo.CommonDir // whose HEAD, in a bare clone, may name the branch
	if len(swap.Checkouts) > 0 {
		gitDir = swap.Checkouts[0].GitDir
	}
	headLock := filepath.Join(gitDir, "HEAD.lock")
	if !locked {
		return removeAbandoned(headLock, p.lock.Name())
	}
	head, _ := os.ReadFile(filepath.Join(gitDir, "HEAD"))
	if info, err := os.Stat(headLock); err == nil && info.Size() == 0 && string(head) == "ref: "+string(swap.Branch)+"\n" {
		if err := os.Remove(headLock); err != nil {
			return err
		}
	}
	return os.Remove(refLock)
}

// pinLockLimit is far longer than any live git holds the lock of a pin, for which no hook runs.
const pinLockLimit = 5 * time.Second

// outwaitLocks waits for the locks in a directory of pins to go, removes those
// that a killed git left, and reports whether there were any.
func outwaitLocks(ctx context.Context, dir string) bool {
	deadline := time.Now().Add(pinLockLimit)
	locks, _ := fs.Glob(os.DirFS(dir), "*.lock")
	for _, name := range locks {
		lock := filepath.Join(dir, name)
		for info, err := os.Stat(lock); err == nil && ctx.Err() == nil; info, err = os.Stat(lock) {
			if time.Since(info.ModTime()) > pinLockLimit || time.Now().After(deadline) {
				_ = os.Remove(lock) // if it stays, git says so
				break
			}
			time.Sleep(10 * time.Millisecond)
		}
	}
	return len(locks) > 0
}
