package pulls

import (
	"context"
	"fmt"

	gogithub "github.com/google/go-github/v93/github"

	"github.com/wb-local/wb-local/internal/git"
)

// A Pull is a pull request at one moment.
type Pull struct {
	Number int
	Branch string // a fork's is OWNER:BRANCH, since it may be called anything, main too
	Head   git.ObjectID
	Base   git.Ref // what a merge would move
	Target git.Ref // Base, or in a stack that of the bottom one
	Stack  int     // its number; zero outside one

	Open, Draft, Merged bool
	ForkGone            bool
	Undecided           bool // GitHub is still working out Conflicts
	Conflicts           bool

	// MergeCommit is what landed. Until then it is only a trial.
	MergeCommit git.ObjectID
}

// Pull reads a pull request.
func (r *Repo) Pull(ctx context.Context, number int) (Pull, error) {
	pr, err := read(ctx, r, func() (*gogithub.PullRequest, *gogithub.Response, error) {
		return r.api.PullRequests.Get(ctx, r.owner, r.name, number)
	})
	if err != nil {
		return Pull{}, fmt.Errorf("pull request #%d: %w", number, err)
	}
	head, base := pr.GetHead(), git.BranchRef(pr.GetBase().GetRef())
	p := Pull{
		Number: number, Branch: head.GetRef(), Head: git.ObjectID(head.GetSHA()), Base: base, Target: base,
		Open: pr.GetState() == "open", Draft: pr.GetDraft(), Merged: pr.GetMerged(), ForkGone: head.GetRepo() == nil,
		Undecided: pr.Mergeable == nil, Conflicts: pr.Mergeable != nil && !*pr.Mergeable,
		MergeCommit: git.ObjectID(pr.GetMergeCommitSHA()),
	}
	if head.GetRepo().GetID() != pr.GetBase().GetRepo().GetID() {
		p.Branch = head.GetLabel()
	}
	if stack := pr.GetStack(); stack != nil && stack.Base != nil {
		p.Stack, p.Target = stack.GetNumber(), git.BranchRef(stack.Base.Ref)
	}
	return p, nil
}

// OpenBelow returns the lowest open pull request under p in its stack, or zero.
func (r *Repo) OpenBelow(ctx context.Context, p Pull) (int, error) {
	if p.Stack == 0 {
		return 0, nil
	}
	stack, err := read(ctx, r, func() (*gogithub.PullRequestStackDetails, *gogithub.Response, error) {
		return r.api.PullRequests.GetStack(ctx, r.owner, r.name, p.Stack)
	})
	if err != nil {
		return 0, err
	}
	for _, member := range stack.PullRequests {
		if member.Number == p.Number {
			break
		} else if member.State == "open" {
			return member.Number, nil
		}
	}
	return 0, nil
}
