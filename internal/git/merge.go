package git

import (
	"context"
	"errors"
	"strings"
)

var (
	// ErrUnrelated means that two commits share no history.
	ErrUnrelated = errors.New("it shares no history with the target")
	// ErrShallow means that the history needed for a merge was never fetched.
	ErrShallow = errors.New("this clone is too shallow to merge it; run git fetch --unshallow")
)

// A ConflictError is a merge that needs a person.
type ConflictError struct{ Paths []string }

func (e *ConflictError) Error() string { return "conflict in " + strings.Join(e.Paths, ", ") }

func isConflict(err error) bool { return errors.As(err, new(*ConflictError)) }

// MergedTree returns the target's tree with the divergence merged in. What was
// squashed or rebased onto the target counts as merged already.
func (w *Worktree) MergedTree(ctx context.Context, d *Divergence) (tree ObjectID, err error) {
	if d.InHistory() {
		return d.onto.Tree, nil
	}
	onto := d.onto.ID
	if len(d.copied) > 0 {
		if onto, err = w.repo.scaffold(ctx, d.onto.Tree, append([]ObjectID{onto}, d.copied...)...); err != nil {
			return "", err
		}
	}
	return w.Merge(ctx, onto, d.commit)
}

// Merge returns the tree of commit merged into onto, under onto's merge attributes.
// It may check onto out, so no check can be running in the worktree.
func (w *Worktree) Merge(ctx context.Context, onto, commit ObjectID) (ObjectID, error) {
	// Git takes merge drivers from the files around it and not from the commits.
	// They matter only to a file that both sides changed, and git reports each
	// such file, so a merge with nothing to report needs no checkout.
	tree, quiet, err := mergeTree(ctx, w.repo.shared, onto, commit)
	if err == nil && quiet {
		return tree, nil
	}
	if exitedWith(err, 128) {
		if err := w.repo.requireSharedHistory(ctx, onto, commit); err != nil {
			return "", err
		}
	}
	if err := w.checkOut(ctx, onto); err != nil {
		return "", err
	}
	tree, _, err = mergeTree(ctx, w.git, onto, commit)
	return tree, err
}

func mergeTree(ctx context.Context, git command, onto, commit ObjectID) (tree ObjectID, quiet bool, err error) {
	out, err := git.run(ctx, "merge-tree", "--write-tree", "-z", "--name-only", "--messages", string(onto), string(commit))
	result, messages, _ := strings.Cut(out, "\x00\x00")
	fields := strings.Split(strings.TrimSuffix(result, "\x00"), "\x00")
	// A missing commit exits with 1 as well, but prints no tree.
	if exitedWith(err, 1) && fields[0] != "" {
		return "", false, &ConflictError{Paths: fields[1:]}
	}
	return ObjectID(fields[0]), messages == "", err
}

func (r *Repo) requireSharedHistory(ctx context.Context, a, b ObjectID) error {
	if _, err := r.shared.run(ctx, "merge-base", string(a), string(b)); !exitedWith(err, 1) {
		return err
	}
	shallow, err := r.shared.line(ctx, "rev-parse", "--is-shallow-repository")
	switch {
	case err != nil:
		return err
	case shallow == "true":
		return ErrShallow
	}
	return ErrUnrelated
}
