package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// An InTheWayError means that moving a checkout would overwrite uncommitted work.
type InTheWayError struct {
	Dir   string
	Paths []string
}

func (e *InTheWayError) Error() string {
	return fmt.Sprintf("uncommitted files in %s are in the way: %s", e.Dir, strings.Join(e.Paths, ", "))
}

// Overlap returns the paths in the way that are among changes, or above or below one.
func (e *InTheWayError) Overlap(changes []Change) []string {
	return slices.DeleteFunc(slices.Clone(e.Paths), func(path string) bool {
		return !slices.ContainsFunc(changes, func(change Change) bool {
			return strings.HasPrefix(path+"/", change.Path+"/") || strings.HasPrefix(change.Path, path+"/")
		})
	})
}

// A fileMove takes the index and files of one checkout from one commit to another.
type fileMove struct {
	git      command
	checkout Checkout
	from, to ObjectID
	changes  []Change
}

// prepare fails if a file is in the way. It changes nothing.
func (m fileMove) prepare(ctx context.Context) error {
	paths, err := m.unstaged(ctx)
	if err == nil && len(paths) > 0 {
		return &InTheWayError{Dir: m.git.dir, Paths: paths}
	}
	return err
}

// unstaged lists the edited, deleted, untracked and ignored files at the changed
// paths. read-tree would silently restore the deleted and overwrite the ignored.
func (m fileMove) unstaged(ctx context.Context) ([]string, error) {
	var paths, found []string
	for _, change := range m.changes {
		if !change.Submodule {
			paths = append(paths, change.Path)
		}
		if !change.Added {
			continue
		}
		for parent := path.Dir(change.Path); parent != "."; parent = path.Dir(parent) {
			if info, err := os.Lstat(filepath.Join(m.git.dir, parent)); err == nil && !info.IsDir() {
				paths = append(paths, parent)
			}
		}
	}
	for chunk := range slices.Chunk(paths, pathsPerCall) {
		files, err := m.git.list(ctx, append([]string{"ls-files", "-z", "--others", "--modified", "--"}, chunk...)...)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			found = append(found, strings.TrimSuffix(file, "/"))
		}
	}
	slices.Sort(found)
	return slices.Compact(found), nil
}

// apply must follow a successful prepare. If it fails having changed anything, the checkout stays marked.
func (m fileMove) apply(ctx context.Context) error {
	failure := m.readTree(ctx, m.from, m.to)
	exit, ok := errors.AsType[*exitError](failure)
	if !ok {
		return failure
	}
	// These paths were clean a moment ago, so git wrote them before it failed.
	if written, _ := m.unstaged(ctx); len(written) > 0 || exit.code == killed {
		return &RefusedError{fmt.Errorf("cannot update %s: %w", m.git.dir, failure)}
	}
	m.unmark()
	paths, _ := m.differing(ctx, m.from)
	for _, change := range m.changes {
		// Only this message reveals an edit behind assume-unchanged or skip-worktree.
		if strings.Contains(exit.stderr, "Entry '"+change.Path+"'") && !slices.Contains(paths, change.Path) {
			paths = append(paths, change.Path)
		}
	}
	if len(paths) > 0 {
		return &InTheWayError{Dir: m.git.dir, Paths: paths}
	}
	return &RefusedError{fmt.Errorf("cannot update %s: %w", m.git.dir, failure)}
}

const (
	killed = -1  // the exit code of a git that a signal ended
	fatal  = 128 // among others, of one that found the index locked
)

func (m fileMove) readTree(ctx context.Context, from, to ObjectID) (err error) {
	read := func() error {
		return m.writeIndex(ctx, "read-tree", "--no-recurse-submodules", "-m", "-u", string(from), string(to))
	}
	for range 3 { // someone's git status can take the index between any two steps
		free := m.checkout.awaitIndex()
		var refreshErr error
		// A file that was merely touched counts as edited until a refresh, which looks
		// at every file. One that fails is left to read-tree, which says why.
		if err = read(); err != nil && strings.Contains(err.Error(), "not uptodate") {
			refreshErr = m.writeIndex(ctx, "update-index", "-q", "--ignore-submodules", "--refresh")
			err = read()
		}
		if err == nil || !free || !exitedWith(refreshErr, fatal) && !strings.Contains(err.Error(), "index.lock") {
			break
		}
	}
	return err
}

// writeIndex runs a git that locks the index.
func (m fileMove) writeIndex(ctx context.Context, args ...string) error {
	if err := m.mark(); err != nil {
		return &RefusedError{err}
	}
	_, err := m.git.run(ctx, args...)
	if exitedWith(err, killed) {
		return errors.Join(err, removeAbandoned(m.checkout.indexLock(), m.checkout.marker()))
	}
	return err
}

// awaitIndex outwaits a short command, and reports whether the index is free.
func (c Checkout) awaitIndex() bool {
	for deadline := time.Now().Add(lockWindow); exists(c.indexLock()); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}
