package git

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// A Worktree is a private, detached checkout that one process uses at a time.
// It is kept between uses, so unchanged files keep their times and builds stay warm.
type Worktree struct {
	Dir string

	repo *Repo
	git  command
}

// ClaimWorktree takes the first worktree under parent that nobody is using.
// Files appear in it on first use.
func (r *Repo) ClaimWorktree(parent string) (*Worktree, error) {
	for slot := 1; ; slot++ {
		dir := filepath.Join(parent, "wb-check-"+strconv.Itoa(slot))
		lock, err := tryLock(dir + ".lock")
		if errors.Is(err, errLocked) {
			continue
		} else if err != nil {
			return nil, err
		}
		git := r.in(dir)
		git.lock = lock
		git.options = wholeTree
		return &Worktree{Dir: dir, repo: r, git: git}, nil
	}
}

// wholeTree overrides settings under which git would leave out or overlook files.
var wholeTree = []string{
	"-c", "core.sparseCheckout=false", "-c", "core.ignoreStat=false",
	"-c", "diff.autoRefreshIndex=true", "-c", "submodule.recurse=false",
}

// Release lets another process use the worktree.
func (w *Worktree) Release() { unlock(w.git.lock) }

// Reset leaves exactly the files of commit, and whatever is under the keep paths.
func (w *Worktree) Reset(ctx context.Context, commit ObjectID, keep []string) error {
	if err := w.checkOut(ctx, commit); err != nil {
		return err
	}
	clean := []string{"clean", "-ffdxq"}
	for _, path := range keep {
		clean = append(clean, "--exclude="+filepath.Join("/", path))
	}
	if _, err := w.git.run(ctx, clean...); err != nil {
		makeRemovable(w.Dir)
		if _, err := w.git.run(ctx, clean...); err != nil {
			return err
		}
	}
	if !exists(filepath.Join(w.Dir, ".gitmodules")) {
		return nil
	}
	if _, err := w.git.run(ctx, "submodule", "update", "--init", "--recursive", "--force", "--checkout"); err != nil {
		return err
	}
	_, err := w.git.run(ctx, "submodule", "foreach", "--recursive", "git clean -ffdxq")
	return err
}

// Modified lists the files of commit that no longer have its content.
func (w *Worktree) Modified(ctx context.Context, commit ObjectID) ([]string, error) {
	return w.git.list(ctx, "diff", "--name-only", "-z", "--no-renames", "--no-ext-diff", "--diff-filter=a",
		"--ignore-submodules=untracked", string(commit), "--")
}

func (w *Worktree) checkOut(ctx context.Context, commit ObjectID) error {
	checkout := []string{"checkout", "--quiet", "--force", "--detach", string(commit)}
	if w.sound(ctx) {
		if _, err := w.git.run(ctx, checkout...); err == nil {
			return nil
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err := w.recreate(ctx, commit); err != nil {
		return err
	}
	_, err := w.git.run(ctx, checkout...)
	return err
}

// sound reports whether a forced checkout would restore every tracked file here, and only here.
func (w *Worktree) sound(ctx context.Context) bool {
	link, err := os.ReadFile(filepath.Join(w.Dir, ".git"))
	if err != nil || !strings.HasPrefix(string(link), "gitdir: "+filepath.Join(w.repo.CommonDir, "worktrees", filepath.Base(w.Dir))) {
		return false
	}
	// Any other letter is a flag, such as skip-worktree, under which an edit survives.
	files, err := w.git.list(ctx, "ls-files", "-v", "-z")
	return err == nil && !slices.ContainsFunc(files, func(file string) bool { return file[0] != 'H' })
}

func (w *Worktree) recreate(ctx context.Context, commit ObjectID) error {
	makeRemovable(w.Dir)
	if err := os.RemoveAll(w.Dir); err != nil {
		return err
	}
	git := w.repo.shared
	git.options = slices.Concat(git.options, wholeTree, []string{"-c", "worktree.useRelativePaths=false"})
	git.lock = w.git.lock
	// Forcing replaces our own registration. Pruning would drop the person's moved worktrees too.
	_, err := git.run(ctx, "worktree", "add", "--force", "--force", "--detach", "--no-checkout", "--", w.Dir, string(commit))
	return err
}

// makeRemovable opens up read-only directories, such as those of a Go module cache.
// A failure shows when the removal is tried.
func makeRemovable(dir string) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o755)
		}
		return nil
	})
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
