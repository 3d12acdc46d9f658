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
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// A Worktree is a private, detached checkout that one process uses at a time.
// It is kept between uses, so unchanged files keep their times and builds stay warm.
type Worktree struct {
	Dir string

	repo *Repo
	git  command
}

const slotPrefix = "wb-check-"

// ClaimWorktree takes the first worktree under parent that nobody is using.
// Files appear in it on first use.
func (r *Repo) ClaimWorktree(parent string) (*Worktree, error) {
	for slot := 1; ; slot++ {
		dir := filepath.Join(parent, slotPrefix+strconv.Itoa(slot))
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
func (w *Worktree) Release() {
	defer unlock(w.git.lock)
	// A branch that a check switched to could be checked out nowhere else. If
	// detaching fails, the next use does it.
	if head, _ := os.ReadFile(filepath.Join(w.gitDir(), "HEAD")); w.gitDir() != "" && strings.HasPrefix(string(head), "ref:") {
		_, _ = w.git.run(context.Background(), "update-ref", "--no-deref", "HEAD", "HEAD")
	}
}

// gitDir is empty unless the worktree is linked to a git directory of its own in our clone.
func (w *Worktree) gitDir() string {
	if link, _ := os.ReadFile(filepath.Join(w.Dir, ".git")); string(link) != w.link() {
		return ""
	}
	return w.registration()
}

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
	err := w.resetSubmodules(ctx)
	if err == nil || ctx.Err() != nil {
		return err
	}
	// Our clones of them may be at fault: half made, or of a URL that has changed.
	if err := w.recreate(ctx, commit); err != nil {
		return err
	}
	return w.resetSubmodules(ctx)
}

func (w *Worktree) resetSubmodules(ctx context.Context) error {
	// Unlike --init, this writes nothing to the configuration that all worktrees share.
	git := w.git
	git.options = slices.Concat(git.options, []string{"-c", "submodule.active=."})
	if _, err := git.run(ctx, "submodule", "update", "--recursive", "--force", "--checkout"); err != nil {
		return err
	}
	_, err := git.run(ctx, "submodule", "foreach", "--recursive", "git clean -ffdxq")
	return err
}

// Modified lists the files of commit that no longer have its content.
func (w *Worktree) Modified(ctx context.Context, commit ObjectID) ([]string, error) {
	return w.git.list(ctx, "diff", "--name-only", "-z", "--no-renames", "--no-ext-diff", "--diff-filter=a",
		"--ignore-submodules=untracked", string(commit), "--")
}

func (w *Worktree) checkOut(ctx context.Context, commit ObjectID) error {
	if w.sound(ctx, commit) && w.forceCheckout(ctx, commit) == nil {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return w.recreate(ctx, commit)
}

func (w *Worktree) forceCheckout(ctx context.Context, commit ObjectID) error {
	_, err := w.git.run(ctx, "checkout", "--quiet", "--force", "--detach", string(commit))
	return err
}

// sound reports whether a forced checkout of commit would leave its tracked
// files as a fresh one would, here and only here. Git rewrites only those whose
// content it takes to differ.
func (w *Worktree) sound(ctx context.Context, commit ObjectID) bool {
	// A check's config.worktree would apply to the next check.
	if dir := w.gitDir(); dir == "" || exists(filepath.Join(dir, halfMade)) || exists(filepath.Join(dir, "config.worktree")) {
		return false
	}
	sameAttributes := make(chan bool, 1)
	go func() {
		_, err := w.git.run(ctx, "diff-index", "--cached", "--quiet", string(commit), "--", ":(glob)**/.gitattributes")
		sameAttributes <- err == nil
	}()
	files, err := w.git.list(ctx, "ls-files", "-v", "-z")
	var unsound atomic.Bool
	var looking sync.WaitGroup
	for share := range slices.Chunk(files, filesPerGoroutine) {
		looking.Go(func() {
			if !w.asGitMadeThem(share) {
				unsound.Store(true)
			}
		})
	}
	looking.Wait()
	return <-sameAttributes && err == nil && !unsound.Load()
}

const filesPerGoroutine = 500

// asGitMadeThem takes lines of ls-files -v, and removes each file whose
// permissions have changed, for the checkout to write anew.
func (w *Worktree) asGitMadeThem(files []string) bool {
	const readWrite = 0o666
	// Short paths from an open directory are quicker to look up.
	dir, err := os.Open(w.Dir)
	if err != nil {
		return false
	}
	defer dir.Close()
	top := int(dir.Fd())
	var link, info unix.Stat_t
	if unix.Fstatat(top, ".git", &link, unix.AT_SYMLINK_NOFOLLOW) != nil { // made under the same umask
		return false
	}
	for _, file := range files {
		// Any other letter is a flag, such as skip-worktree, under which an edit survives.
		name, plain := strings.CutPrefix(file, "H ")
		if !plain {
			return false
		}
		err := unix.Fstatat(top, name, &info, unix.AT_SYMLINK_NOFOLLOW)
		if err == nil && info.Mode&unix.S_IFMT == unix.S_IFREG && (info.Mode^link.Mode)&readWrite != 0 {
			// A check may have put a link in place of a directory, and led us outside.
			if root, err := os.OpenRoot(w.Dir); err != nil || errors.Join(root.Remove(name), root.Close()) != nil {
				return false
			}
		}
	}
	return true
}

func (w *Worktree) recreate(ctx context.Context, commit ObjectID) error {
	makeRemovable(w.Dir)
	if err := os.RemoveAll(w.Dir); err != nil {
		return err
	}
	if err := os.Mkdir(w.Dir, 0o777); err != nil {
		return err
	}
	if err := w.register(commit); err != nil {
		return err
	}
	return w.forceCheckout(ctx, commit)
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
