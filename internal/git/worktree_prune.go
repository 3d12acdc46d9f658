package git

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// PruneWorktrees removes the worktrees under parent that a killed process left half
// made, and all but the first of those unused for idle. It leaves any that is claimed.
func (r *Repo) PruneWorktrees(parent string, idle time.Duration) error {
	// Lock files stay, or two processes could each hold one of the same name.
	locks, err := fs.Glob(os.DirFS(parent), slotPrefix+"*.lock")
	for _, lock := range locks {
		w := &Worktree{Dir: filepath.Join(parent, strings.TrimSuffix(lock, ".lock")), repo: r}
		registration := w.registration()
		// Git ignores a registration without gitdir, and would die on one that lacks other files.
		err = errors.Join(err, removeUnclaimed(w.Dir, func() bool { return w.surplus(idle) }, filepath.Join(registration, "gitdir"), registration))
	}
	return err
}

// PruneOrphanedWorktrees removes the worktrees whose clone is gone, from each parent in dir.
func PruneOrphanedWorktrees(dir string) error {
	links, err := fs.Glob(os.DirFS(dir), "*/"+slotPrefix+"*/.git")
	for _, link := range links {
		link = filepath.Join(dir, link)
		err = errors.Join(err, removeUnclaimed(filepath.Dir(link), func() bool {
			content, _ := os.ReadFile(link)
			registration, linked := strings.CutPrefix(strings.TrimSuffix(string(content), "\n"), "gitdir: ")
			return linked && !exists(registration)
		}))
	}
	return err
}

// removeUnclaimed removes some paths and then a worktree, if that is unwanted and nobody has claimed it.
func removeUnclaimed(dir string, unwanted func() bool, first ...string) error {
	if !unwanted() { // asked first, since a needless lock would send a claimant to another slot
		return nil
	}
	lock, err := tryLock(dir + ".lock")
	if errors.Is(err, errLocked) {
		return nil
	} else if err != nil {
		return err
	}
	defer unlock(lock)
	if !unwanted() {
		return nil
	}
	makeRemovable(dir)
	for _, path := range append(first, dir) {
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	return nil
}

func (w *Worktree) surplus(idle time.Duration) bool {
	dir := w.gitDir()
	if dir == "" || exists(filepath.Join(dir, halfMade)) || !exists(filepath.Join(dir, "gitdir")) {
		return exists(w.Dir) || exists(w.registration())
	}
	index, err := os.Stat(filepath.Join(dir, "index")) // each checkout writes it
	return err != nil || filepath.Base(w.Dir) != slotPrefix+"1" && time.Since(index.ModTime()) > idle
}
