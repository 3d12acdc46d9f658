package landing

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/settings"
	"github.com/wb-local/wb-local/internal/store"
)

// tipLifetime lets quick steps share one look at the remote. The lease makes an old one harmless.
const tipLifetime = 2 * time.Second

// A remoteBranch is a target in another repository, which the local branch of that name follows.
type remoteBranch struct {
	queue branchLander
	name  string // of the remote
	local localBranch

	mu     sync.Mutex
	seen   git.Commit
	seenAt time.Time
}

func (b *remoteBranch) tip(ctx context.Context) (git.Commit, error) {
	tip, err := remoteTip(ctx, b.queue.repo, b.queue.destination)
	b.mu.Lock()
	defer b.mu.Unlock()
	if err == nil {
		b.seen, b.seenAt = tip, time.Now()
	}
	return tip, err
}

func remoteTip(ctx context.Context, repo *git.Repo, d Destination) (git.Commit, error) {
	remote, err := repo.Remote(ctx, d.Remote)
	if err != nil {
		return git.Commit{}, err
	}
	return remote.Tip(ctx, d.Target)
}

func (b *remoteBranch) recentTip(ctx context.Context) (git.Commit, error) {
	b.mu.Lock()
	tip, recent := b.seen, time.Since(b.seenAt) < tipLifetime
	b.mu.Unlock()
	if recent {
		return tip, nil
	}
	return b.tip(ctx)
}

func (b *remoteBranch) knownTip(ctx context.Context) (git.Commit, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.seen.ID != "" {
		return b.seen, nil
	}
	return b.queue.repo.TrackedTip(ctx, b.name, b.local.ref)
}

// outdate makes the next step ask the remote.
func (b *remoteBranch) outdate() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.seenAt = time.Time{}
}

func (b *remoteBranch) publish(ctx context.Context, from, to git.ObjectID, record func(git.Swap) error, report func(Event)) ([]string, error) {
	swap := git.Swap{Branch: b.local.ref, Old: from, New: to}
	rules, err := b.rules(ctx, swap)
	if err != nil {
		return nil, err
	}
	if err := requireStore(rules.Shared, b.queue.store); err != nil {
		return nil, &git.RefusedError{Err: err}
	}
	// Before the record, so that a hook's refusal or a failed login leaves nothing in doubt.
	if err := b.rehearse(ctx, swap, rules, report); errors.Is(err, git.ErrMoved) {
		return nil, b.confirmMove(ctx, swap)
	} else if is[*git.RemoteError](err) {
		return nil, &git.RefusedError{Err: err}
	} else if err != nil {
		return nil, err
	}
	if err := record(swap); err != nil {
		return nil, err
	}
	// An interrupt leaves a push a moment to finish, rather than make its outcome unknown.
	ctx, cancel := lingering(ctx)
	defer cancel()
	if err := b.deliver(ctx, swap, rules); err != nil {
		return nil, err
	}
	return b.follow(ctx, to, func(catchUp git.Swap) ([]string, error) {
		// The remote swap's record covers this one: resuming that repeats it.
		return b.local.publish(ctx, catchUp.Old, to, func(git.Swap) error { return nil }, report)
	}), nil
}

func (b *remoteBranch) resume(ctx context.Context, swap git.Swap, report func(Event)) ([]string, error) {
	rules, err := b.rules(ctx, swap)
	if err != nil {
		return nil, err
	}
	if err = b.outcome(ctx, swap); errors.Is(err, errUnmoved) {
		err = b.deliver(ctx, swap, rules)
	}
	if err != nil {
		return nil, err
	}
	var warnings []string
	if catchUp, found := b.queue.repo.Interrupted(ctx, swap.Branch, swap.New); found {
		// Its files must go even if the local branch can no longer follow. If it cannot, follow says why.
		warnings, _ = b.local.resume(ctx, catchUp, report)
	}
	return append(warnings, b.follow(ctx, swap.New, func(catchUp git.Swap) ([]string, error) {
		catchUp.Checkouts, _ = b.queue.repo.Checkouts(ctx, catchUp.Branch) // resume meets any error again
		return b.local.resume(ctx, catchUp, report)
	})...), nil
}

// rules are those that the swap was checked by.
func (b *remoteBranch) rules(ctx context.Context, swap git.Swap) (rules, error) {
	open, err := b.queue.openEntries(ctx, b.queue.store)
	if err != nil {
		return rules{}, err
	}
	var terms Terms
	if len(open) > 0 && open[0].authentic {
		terms = open[0].Terms
	}
	r, err := rulesAt(ctx, b.queue.repo, swap.Old, terms)
	if err == nil && r.invalid != nil {
		return rulesAt(ctx, b.queue.repo, swap.New, terms)
	}
	return r, err
}

// requireStore refuses a store in which teammates would not see this clone hold the lane.
func requireStore(shared bool, s *store.Store) error {
	if shared && !s.Shared() {
		return &settings.Error{Problem: "shared = true, but this store is a SQLite file; set WB_LOCAL_DB to the team's postgres:// URL"}
	}
	return nil
}
