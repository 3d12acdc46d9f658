package landing

import (
	"context"
	"errors"

	"github.com/wb-local/wb-local/internal/git"
)

// A target is where checked commits are published.
//
// An error from publish or resume that [notPublished] recognizes means that the
// target did not move. After any other the outcome is unknown, and resume must find it out.
type target interface {
	tip(ctx context.Context) (git.Commit, error)
	// recentTip may be a moment old, though never older than the last swap.
	recentTip(ctx context.Context) (git.Commit, error)
	// knownTip may be of any age, and uses no network.
	knownTip(ctx context.Context) (git.Commit, error)

	// publish moves the target from one commit to another. Before its first
	// effect it passes record all that resume would need, and stops if that fails.
	publish(ctx context.Context, from, to git.ObjectID, record func(git.Swap) error, report func(Event)) (warnings []string, err error)

	// resume finishes a recorded swap, however far it got.
	resume(ctx context.Context, swap git.Swap, report func(Event)) (warnings []string, err error)
}

func (q branchLander) newTarget() target {
	local := localBranch{repo: q.repo, ref: q.destination.Target}
	if q.destination.Remote == "" {
		return local
	}
	return &remoteBranch{queue: q, name: q.destination.Remote, local: local}
}

func (b localBranch) recentTip(ctx context.Context) (git.Commit, error) { return b.tip(ctx) }
func (b localBranch) knownTip(ctx context.Context) (git.Commit, error)  { return b.tip(ctx) }

// errStopped means that a swap was given up before it had any effect.
var errStopped = errors.New("the swap was stopped")

// notPublished returns the state that entries take after err, if the target is known not to have moved.
func notPublished(err error) (State, bool) {
	switch {
	case errors.Is(err, git.ErrMoved), errors.Is(err, errStopped):
		return Queued, true
	case is[*git.InTheWayError](err), is[*git.BusyError](err), is[*git.RefusedError](err), errors.Is(err, git.ErrUnknownBranch):
		return Blocked, true
	}
	return "", false
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
