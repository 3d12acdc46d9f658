package git

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A Checkout is a person's worktree with a given branch checked out.
type Checkout struct {
	Dir    string `json:"dir"`
	GitDir string `json:"git_dir"`
}

// A BusyError means that a person is in the middle of an operation on the branch.
type BusyError struct {
	Branch    Ref
	Operation string
}

func (e *BusyError) Error() string {
	return fmt.Sprintf("%s is in the middle of %s; finish or abort it", e.Branch.Short(), e.Operation)
}

// Checkouts returns every worktree that must move with branch, or a [BusyError].
func (r *Repo) Checkouts(ctx context.Context, branch Ref) ([]Checkout, error) {
	if err := r.requireNoRebase(branch); err != nil {
		return nil, err
	}
	dirs, err := r.worktreesOn(ctx, branch)
	if err != nil {
		return nil, err
	}
	var checkouts []Checkout
	for _, dir := range dirs {
		if !exists(dir) { // if it was moved, its next commit would revert the landing
			return nil, &RefusedError{fmt.Errorf("%s is checked out in %s, which is missing; run git worktree repair where it is now, or git worktree prune if it is gone", branch.Short(), dir)}
		}
		checkout, err := r.checkoutAt(ctx, dir)
		if err != nil {
			return nil, &RefusedError{fmt.Errorf("%s is checked out in %s, which git cannot use: %w", branch.Short(), dir, err)}
		}
		for _, open := range [...]struct{ marker, operation string }{
			{"MERGE_HEAD", "a merge"}, {"CHERRY_PICK_HEAD", "a cherry-pick"}, {"REVERT_HEAD", "a revert"}, {"rebase-apply", "git am"},
		} {
			if exists(filepath.Join(checkout.GitDir, open.marker)) {
				return nil, &BusyError{Branch: branch, Operation: open.operation + " in " + checkout.Dir}
			}
		}
		checkouts = append(checkouts, checkout)
	}
	return checkouts, nil
}

func (r *Repo) checkoutAt(ctx context.Context, dir string) (Checkout, error) {
	out, err := r.in(dir).line(ctx, "rev-parse", "--show-toplevel", "--absolute-git-dir")
	top, gitDir, _ := strings.Cut(out, "\n")
	return Checkout{Dir: top, GitDir: gitDir}, err
}

// Worktrees returns the directories of all the clone's worktrees.
func (r *Repo) Worktrees(ctx context.Context) ([]string, error) { return r.worktreesOn(ctx, "") }

// worktreesOn lists the worktrees on branch, or all if it is empty.
func (r *Repo) worktreesOn(ctx context.Context, branch Ref) ([]string, error) {
	out, err := r.shared.run(ctx, "worktree", "list", "--porcelain", "-z")
	var dirs []string
	for record := range strings.SplitSeq(out, "\x00\x00") {
		fields := strings.Split(record, "\x00")
		dir, ok := strings.CutPrefix(fields[0], "worktree ")
		if ok && (branch == "" || slices.Contains(fields, "branch "+string(branch))) {
			dirs = append(dirs, dir)
		}
	}
	return dirs, err
}

// requireNoRebase looks in every worktree, because one that is rebasing the
// branch is listed as detached, and its rebase --abort would erase a landing.
func (r *Repo) requireNoRebase(branch Ref) error {
	linked, err := os.ReadDir(filepath.Join(r.CommonDir, "worktrees"))
	if err != nil && !os.IsNotExist(err) {
		return err
	}
	gitDirs := []string{r.CommonDir}
	for _, entry := range linked {
		gitDirs = append(gitDirs, filepath.Join(r.CommonDir, "worktrees", entry.Name()))
	}
	for _, gitDir := range gitDirs {
		for _, file := range [...]string{"rebase-merge/head-name", "rebase-apply/head-name", "rebase-merge/update-refs"} {
			refs, _ := os.ReadFile(filepath.Join(gitDir, file))
			if slices.Contains(strings.Fields(string(refs)), string(branch)) {
				return &BusyError{Branch: branch, Operation: "a rebase (see " + filepath.Join(gitDir, filepath.Dir(file)) + ")"}
			}
		}
	}
	return nil
}

// Uncommitted lists the paths in the caller's worktree that differ from its HEAD, untracked ones included.
func (r *Repo) Uncommitted(ctx context.Context) ([]string, error) {
	entries, err := r.caller.list(ctx, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal")
	for i, entry := range entries {
		entries[i] = entry[len("XY "):]
	}
	return entries, err
}

// Surrounds reports whether dir, which need not exist yet, is inside the
// caller's worktree or the clone's main one.
func (r *Repo) Surrounds(dir string) bool {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if resolved, err := filepath.EvalSymlinks(dir); err == nil && (resolved == r.Root || filepath.Join(resolved, ".git") == r.CommonDir) {
			return true
		}
	}
	return false
}
