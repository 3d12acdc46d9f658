package git

import (
	"context"
	"slices"
)

// A Stamp says who puts commits on which branch.
type Stamp struct {
	Target  Ref
	By      Identity
	Trailer string // for the newest commit that is written
}

// Squash returns one commit on top of the target that holds the whole divergence,
// or the target's tip if that adds nothing.
func (w *Worktree) Squash(ctx context.Context, d *Divergence, stamp Stamp) (Commit, error) {
	tree, err := w.MergedTree(ctx, d)
	if err != nil || tree == d.onto.Tree {
		return d.onto, err
	}
	if err := d.requireUnpublished(ctx, stamp.Target); err != nil {
		return Commit{}, err
	}
	author, message := summarize(d.fresh)
	message.add(stamp.Trailer)
	return w.repo.writeCommit(ctx, draft{tree, []ObjectID{d.onto.ID}, author, message.String()}, stamp.By)
}

// summarize gives the oldest commit's author and message the lead, and credits the rest.
func summarize(commits []original) (author, message) {
	described := slices.DeleteFunc(slices.Clone(commits), original.isMerge)
	if len(described) == 0 {
		described = commits
	}
	lead := described[0].author
	m := message{text: described[0].message.text}
	for i, o := range described {
		if i > 0 {
			m.text += "\n\n* " + o.message.text
		}
		m.add(o.message.trailers...)
	}
	for _, o := range commits {
		if o.author.String() != lead.String() {
			m.add("Co-authored-by: " + o.author.String())
		}
	}
	// Naming every commit serves a branch that is stacked on the middle of this one.
	for _, o := range commits {
		m.addSource(o.ID)
	}
	return lead, m
}
