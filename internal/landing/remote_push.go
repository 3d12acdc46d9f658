package landing

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/wb-local/wb-local/internal/git"
)

const (
	// leastPushLimit keeps a short check_timeout from cutting pushes off.
	leastPushLimit = 2 * time.Minute
	pushAttempts   = 3
	pushPause      = 500 * time.Millisecond
)

func (r rules) pushLimit() time.Duration { return max(r.CheckTimeout, leastPushLimit) }

// rehearse gives a pre-push hook what it would find in the person's own
// checkout: the commit at HEAD, with its dependencies installed.
func (b *remoteBranch) rehearse(ctx context.Context, swap git.Swap, rules rules, report func(Event)) error {
	q := b.queue
	remote, err := q.repo.Remote(ctx, b.name)
	if err != nil {
		return err
	}
	hooks, err := q.repo.PushHooks(ctx)
	if err != nil {
		return err
	} else if hooks == "" {
		return remote.Rehearse(ctx, swap, nil, leastPushLimit)
	}
	report(Waiting{For: "the pre-push hook"})
	worktree, err := q.repo.ClaimWorktree(q.worktreeDir)
	if err != nil {
		return err
	}
	defer worktree.Release()
	if rules.Setup == "" {
		err = worktree.Reset(ctx, swap.New, rules.Keep)
	} else {
		setup := CheckRun{Commit: swap.New, Commands: []string{rules.Setup}, Log: q.newLog()}
		if setup, err = q.execute(ctx, worktree, setup, rules); err == nil && !setup.Passed() {
			err = fmt.Errorf("%s (log: %s)", setup.Problem, setup.Log)
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	} else if err != nil {
		return &git.RefusedError{Err: fmt.Errorf("cannot prepare a checkout for the pre-push hook: %w", err)}
	}
	return remote.Rehearse(ctx, swap, &git.Hook{Dir: hooks, In: worktree}, rules.pushLimit())
}

// errUnmoved means that the remote still shows the tip that a swap starts from.
var errUnmoved = errors.New("the target has not moved")

// outcome is nil if the remote shows that the swap happened, and [git.ErrMoved] if it no longer can.
func (b *remoteBranch) outcome(ctx context.Context, swap git.Swap) error {
	tip, err := b.tip(ctx)
	if err != nil {
		return err
	} else if tip.ID == swap.Old {
		return errUnmoved
	}
	if arrived, err := b.queue.repo.IsAncestor(ctx, swap.New, tip.ID); err != nil || arrived {
		return err
	}
	return git.ErrMoved
}

// confirmMove looks after a lease failed with nothing sent. Building again on
// a tip that only seems current would never end.
func (b *remoteBranch) confirmMove(ctx context.Context, swap git.Swap) error {
	switch err := b.outcome(ctx, swap); {
	case errors.Is(err, errUnmoved):
		return b.inconsistent(swap)
	case is[*git.RemoteError](err):
		return &git.RefusedError{Err: err}
	case err != nil:
		return err
	}
	return git.ErrMoved
}

func (b *remoteBranch) inconsistent(swap git.Swap) error {
	return &git.RefusedError{Err: fmt.Errorf("%s shows %s at %s, but refuses a push from there as out of date", b.name, swap.Branch.Short(), swap.Old.Short())}
}

// deliver pushes until the outcome is known, or it has tried enough. A push that
// broke off can still arrive, so finding the old tip proves nothing.
func (b *remoteBranch) deliver(ctx context.Context, swap git.Swap, rules rules) error {
	remote, err := b.queue.repo.Remote(ctx, b.name)
	if err != nil {
		return err
	}
	for attempt := 1; ; attempt++ {
		b.outdate()
		pushed := remote.Push(ctx, swap, rules.pushLimit())
		if pushed == nil {
			return nil
		}
		// Whatever won a race on the server, an earlier push of ours too, needs a moment to show.
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pushPause):
		}
		switch shown := b.outcome(ctx, swap); {
		case !errors.Is(shown, errUnmoved):
			return shown
		case errors.Is(pushed, git.ErrMoved):
			return b.inconsistent(swap)
		case is[*git.RefusedError](pushed), attempt == pushAttempts:
			return pushed
		}
	}
}

// lingering returns a context that ends lastWordsLimit after ctx.
func lingering(ctx context.Context) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(lastWordsLimit, func() { cancel(context.Cause(ctx)) }) })
	return longer, func() { stop(); cancel(nil) }
}
