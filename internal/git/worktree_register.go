package git

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// halfMade is in a worktree's git directory while that is being written. It
// also keeps git worktree prune away.
const halfMade = "locked"

// registration is the worktree's git directory. The hash keeps apart slots of
// one name under different parents.
func (w *Worktree) registration() string {
	sum := sha256.Sum256([]byte(w.Dir))
	return filepath.Join(w.repo.CommonDir, "worktrees", fmt.Sprintf("%s-%x", filepath.Base(w.Dir), sum[:4]))
}

func (w *Worktree) link() string { return "gitdir: " + w.registration() + "\n" }

// register makes the empty Dir a worktree at commit, as gitrepository-layout(5) describes one.
//
// git worktree add leaves each file empty for a moment, or for good if it is
// killed, and any git that lists worktrees dies on that. Here each file appears
// whole, and gitdir, without which git ignores the rest, comes last.
func (w *Worktree) register(commit ObjectID) error {
	dir := w.registration()
	resolved, err := filepath.EvalSymlinks(w.Dir)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	if err := replaceFile(dir, halfMade, "initializing"); err != nil {
		return err
	}
	if err := removeAllBut(dir, halfMade, "commondir", "HEAD", "gitdir"); err != nil {
		return err
	}
	head := string(commit)
	if exists(filepath.Join(w.repo.CommonDir, "reftable")) { // the first checkout sets HEAD there
		head = "ref: refs/heads/.invalid"
		if err := os.Mkdir(filepath.Join(dir, "reftable"), 0o777); err != nil {
			return err
		}
	}
	// Git prunes a registration whose link is missing.
	if err := os.WriteFile(filepath.Join(w.Dir, ".git"), []byte(w.link()), 0o666); err != nil {
		return err
	}
	for _, file := range [...]struct{ name, line string }{
		{"commondir", "../.."}, {"HEAD", head}, {"gitdir", filepath.Join(resolved, ".git")},
	} {
		if err := replaceFile(dir, file.name, file.line); err != nil {
			return err
		}
	}
	return os.Remove(filepath.Join(dir, halfMade))
}

func replaceFile(dir, name, line string) error {
	file, err := os.Create(filepath.Join(dir, name+".new"))
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, line)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), filepath.Join(dir, name))
}

func removeAllBut(dir string, keep ...string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if !slices.Contains(keep, entry.Name()) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}
