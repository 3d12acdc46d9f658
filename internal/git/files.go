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
	from, to ObjectID
	changes  []Change
}

// prepare fails if a file is in the way. It changes only the index's cached file times.
func (m fileMove) prepare(ctx context.Context) error {
	// Without the refresh, a file that was merely touched counts as edited. A
	// refresh that fails is left to read-tree, which says why.
	_, _ = m.git.run(ctx, "update-index", "-q", "--ignore-submodules", "--refresh")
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

// apply must follow a successful prepare.
func (m fileMove) apply(ctx context.Context) error {
	_, failure := m.git.run(ctx, "read-tree", "--no-recurse-submodules", "-m", "-u", string(m.from), string(m.to))
	var exit *exitError
	if !errors.As(failure, &exit) {
		return failure
	}
	// These paths were clean a moment ago, so git wrote them before it failed.
	if written, _ := m.unstaged(ctx); len(written) > 0 {
		return &RefusedError{fmt.Errorf("%w; that left %s half updated, so restore or remove these files there: %s",
			failure, m.git.dir, strings.Join(written, ", "))}
	}
	staged, _ := m.git.list(ctx, "diff-index", "--cached", "--name-only", "-z", "--no-renames", string(m.from))
	inTheWay := &InTheWayError{Dir: m.git.dir, Paths: staged}
	for _, change := range m.changes {
		// Only this message reveals an edit behind assume-unchanged or skip-worktree.
		if strings.Contains(exit.stderr, "Entry '"+change.Path+"'") && !slices.Contains(staged, change.Path) {
			inTheWay.Paths = append(inTheWay.Paths, change.Path)
		}
	}
	if inTheWay.Paths = inTheWay.Overlap(m.changes); len(inTheWay.Paths) > 0 {
		return inTheWay
	}
	return &RefusedError{fmt.Errorf("cannot update %s: %w", m.git.dir, failure)}
}

func (m fileMove) undo(ctx context.Context) error {
	m.from, m.to = m.to, m.from
	return m.apply(ctx)
}
