package git

import (
	"context"
	"errors"
	"slices"
)

// ErrEditsInMerge means that a branch cannot be rebased without losing part of it.
var ErrEditsInMerge = errors.New("a rebase would drop what its merge commits resolved or changed; rebase it by hand, or use the merge or squash strategy")

// A replayed commit is an original with the tree that it gives on the target.
type replayed struct {
	original
	result ObjectID // empty if the commit is dropped
}

// Rebase returns the last of the divergence's commits replayed on the target,
// or the target's tip if they add nothing.
func (w *Worktree) Rebase(ctx context.Context, d *Divergence, stamp Stamp) (Commit, error) {
	merged, err := w.MergedTree(ctx, d)
	linear := !slices.ContainsFunc(d.fresh, original.isMerge)
	// Single commits can apply where their sum does not, as when the target has cherry-picked the first.
	worthReplaying := isConflict(err) && linear && len(d.fresh) > 1
	if err != nil && !worthReplaying || merged == d.onto.Tree {
		return d.onto, err
	}
	if linear && d.fresh[0].parents[0] == d.onto.ID && !stamp.By.Sign {
		return d.fresh[len(d.fresh)-1].Commit, nil
	}
	if err := d.requireUnpublished(ctx, stamp.Target); err != nil {
		return Commit{}, err
	}
	if linear && len(d.fresh) == 1 {
		return w.repo.writeCopies(ctx, d.onto, []replayed{{d.fresh[0], merged}}, stamp)
	}
	commits, tree, err := w.replay(ctx, d)
	switch {
	case !linear && (isConflict(err) || err == nil && tree != merged):
		return Commit{}, ErrEditsInMerge
	case err != nil || tree == d.onto.Tree:
		return d.onto, err
	}
	return w.repo.writeCopies(ctx, d.onto, commits, stamp)
}

// replay applies each commit in turn, and returns the final tree too. Like git
// rebase, it drops merges and commits that become empty.
func (w *Worktree) replay(ctx context.Context, d *Divergence) (commits []replayed, tree ObjectID, err error) {
	tree = d.onto.Tree
	for _, o := range d.fresh {
		commits = append(commits, replayed{original: o})
		if len(o.parents) != 1 {
			continue
		}
		next, err := w.pick(ctx, tree, o)
		if err != nil {
			return nil, "", err
		}
		if next != tree || o.Tree == o.parentTree {
			commits[len(commits)-1].result, tree = next, next
		}
	}
	return commits, tree, nil
}

// pick applies one commit's change to a tree.
func (w *Worktree) pick(ctx context.Context, tree ObjectID, o original) (ObjectID, error) {
	if tree == o.parentTree {
		return o.Tree, nil
	}
	onto, err := w.repo.scaffold(ctx, tree, o.parents[0])
	if err != nil {
		return "", err
	}
	return w.Merge(ctx, onto, o.ID)
}

// writeCopies needs at least one commit that is kept.
func (r *Repo) writeCopies(ctx context.Context, tip Commit, commits []replayed, stamp Stamp) (_ Commit, err error) {
	var kept []replayed
	var dropped []ObjectID
	for _, c := range commits {
		if c.result == "" {
			dropped = append(dropped, c.ID)
		} else {
			kept = append(kept, c)
		}
	}
	for i, c := range kept {
		c.message.addSource(c.ID)
		if i == len(kept)-1 { // it answers for the dropped ones, or they would count as new next time
			for _, id := range dropped {
				c.message.addSource(id)
			}
			c.message.add(stamp.Trailer)
		}
		if tip, err = r.writeCommit(ctx, draft{c.result, []ObjectID{tip.ID}, c.author, c.message.String()}, stamp.By); err != nil {
			return Commit{}, err
		}
	}
	return tip, nil
}
