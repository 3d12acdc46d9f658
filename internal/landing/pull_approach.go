package landing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/github/gate"
	"github.com/wb-local/wb-local/internal/landing/pulls"
)

// An approach takes one pull request to where it can be merged.
type approach struct {
	*pullTurn
	entry Entry // with the receipt so far

	pull     pulls.Pull
	base     pulls.Base
	limit    time.Duration      // for each wait
	expected []gate.Requirement // every check seen so far, for a target that requires none
}

// ready returns a merge whose head contains the target's tip and has passed its
// checks. It fails with errStartOver if it moved the head, or saw anything move.
func (a *approach) ready(ctx context.Context) (merge pulls.Merge, err error) {
	if err := a.look(ctx); err != nil {
		return merge, err
	}
	target, head, tip := a.destination.Target, a.pull.Head, a.base.Tip
	a.entry.Receipt.Onto, a.entry.Receipt.Checks = tip, nil
	rules, err := a.pullRules(ctx, a.repo, tip, head, a.entry.Terms)
	if err != nil {
		return merge, err
	}
	a.limit = rules.CheckTimeout
	if same, err := a.repo.Continues(ctx, a.entry.Commit, head, tip); err != nil {
		return merge, err
	} else if !same {
		return merge, endf(Blocked, "its head has moved to %s since it was queued", head.Short())
	}
	ahead, behind, err := a.repo.Diverge(ctx, tip, head)
	if err != nil {
		return merge, err
	} else if ahead == 0 {
		a.entry.LandedCommit = tip
		return merge, endf(Landed, "it is already in the history of %s", target.Short())
	}

	// The next one in a stack is moved onto the target a little after the one below has merged.
	if err := a.await(ctx, "GitHub to work out whether it can be merged", func() bool { return !a.pull.Undecided && a.pull.Base == target }); err != nil {
		return merge, err
	}
	if a.pull.Conflicts {
		return merge, a.conflict()
	} else if behind > 0 {
		return merge, a.update(ctx)
	}

	tree, err := a.repo.Tree(ctx, head)
	if err != nil {
		return merge, err
	}
	if tipTree, err := a.repo.Tree(ctx, tip); err != nil {
		return merge, err
	} else if tipTree == tree {
		a.entry.LandedCommit = tip
		return merge, endf(Landed, "%s already has its changes, so it was left open", target.Short())
	}
	if err := a.check(ctx, git.Commit{ID: head, Tree: tree}); err != nil {
		return merge, err
	}
	return pulls.Merge{
		Number: a.pull.Number, Head: head, Tree: tree, Base: target, Onto: tip,
		Method: rules.Strategy, Stacked: a.pull.Stack != 0, Limit: a.limit,
	}, nil
}

// look reads the pull request and its target afresh, and ends an entry that cannot go on.
func (a *approach) look(ctx context.Context) (err error) {
	if a.pull, err = a.repo.Pull(ctx, a.entry.Pull); err != nil {
		return err
	}
	target := a.destination.Target
	switch p := a.pull; {
	case p.Target != target:
		return endf(Blocked, "its base has changed from %s to %s", target.Short(), p.Target.Short())
	case p.Merged:
		a.entry.LandedCommit = p.MergeCommit
		if err := a.compareTrees(ctx, &a.entry); err != nil {
			return err
		}
		return endf(Landed, "%s", cmp.Or(a.entry.Reason, "it was already merged"))
	case !p.Open:
		return endf(Blocked, "it is closed")
	case p.Draft:
		return endf(Blocked, "it is a draft")
	}
	if below, err := a.repo.OpenBelow(ctx, a.pull); err != nil {
		return err
	} else if below != 0 {
		return endf(Blocked, "it is stacked on #%d, which is open and would be merged with it", below)
	}
	if a.base, err = a.repo.Base(ctx, target); err == nil && a.base.MergeQueue {
		return endf(Blocked, "GitHub's own merge queue is in charge of %s; add it there", target.Short())
	}
	return err
}

// lookAgain pauses, and fails with errStartOver if the head or the tip has moved.
func (a *approach) lookAgain(ctx context.Context, pause time.Duration) error {
	head, tip := a.pull.Head, a.base.Tip
	if err := sleep(ctx, pause); err != nil {
		return err
	}
	if err := a.look(ctx); err != nil {
		return err
	} else if a.pull.Head != head || a.base.Tip != tip {
		return errStartOver
	}
	return nil
}

// await polls for something that GitHub does by itself.
func (a *approach) await(ctx context.Context, what string, done func() bool) error {
	for pause, deadline := a.moment, time.Now().Add(a.limit); !done(); pause = min(2*pause, a.poll) {
		if time.Now().After(deadline) {
			return endf(Blocked, "waited %s for %s", a.limit, what)
		}
		a.report(Waiting{For: what})
		if err := a.lookAgain(ctx, pause); err != nil {
			return err
		}
	}
	return nil
}

// update merges the target into the head. Success is errStartOver, since there is then a new head.
func (a *approach) update(ctx context.Context) error {
	if a.pull.ForkGone {
		return endf(Blocked, "it is behind %s, and its fork is gone", a.destination.Target.Short())
	}
	switch err := a.repo.Update(ctx, a.pull); {
	case errors.Is(err, pulls.ErrConflict):
		return a.conflict()
	case is[*pulls.RefusedError](err):
		return cmp.Or(a.lookAgain(ctx, a.poll), err) // if nothing did move, it is a refusal
	case err != nil:
		return err
	}
	return a.await(ctx, fmt.Sprintf("GitHub to merge %s into %s", a.destination.Target.Short(), a.entry.Name()), func() bool { return false })
}

func (a *approach) conflict() error {
	return endf(Conflict, "it conflicts with %s at %s", a.destination.Target.Short(), a.base.Tip.Short())
}
