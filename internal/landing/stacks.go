package landing

import (
	"context"
	"fmt"
	"slices"

	"github.com/wb-local/wb-local/internal/store"
)

// stacks has, for some entries, the open ones that contain their commit.
// Landing one of those would land the entry below it, so they end with it.
// It is worked out beforehand, since no git may run inside a transaction.
type stacks map[EntryID][]Entry

// stacksOn finds what is stacked on those of the entries that did not land.
func (q branchLander) stacksOn(ctx context.Context, entries []Entry) (stacks, error) {
	entries = slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return e.State == Landed || !e.authentic })
	if len(entries) == 0 {
		return nil, nil
	}
	open, err := q.openEntries(ctx, q.store)
	if err != nil {
		return nil, err
	}
	found := stacks{}
	for _, below := range entries {
		if exists, err := q.repo.HasCommit(ctx, below.Commit); err != nil {
			return nil, err
		} else if !exists {
			continue
		}
		names, err := q.pins.Containing(ctx, below.Commit)
		if err != nil {
			return nil, err
		}
		above := slices.DeleteFunc(slices.Clone(open), func(e Entry) bool { return e.Commit == below.Commit || !slices.Contains(names, string(e.ID)) })
		if len(above) > 0 && !q.onTarget(ctx, below) {
			found[below.ID] = above
		}
	}
	return found, nil
}

// onTarget says no when in doubt, which blocks rather than lands.
func (q branchLander) onTarget(ctx context.Context, entry Entry) bool {
	tip, err := q.target.knownTip(ctx)
	if err != nil {
		return false
	}
	d, err := q.repo.Diverge(ctx, tip, entry.Commit)
	return err == nil && d.InHistory()
}

// stacksOnReplaced finds what is stacked on commits that the requests disown.
// A branch that only grew still stands by its earlier commit.
func (q branchLander) stacksOnReplaced(ctx context.Context, requests []Request) (stacks, error) {
	open, err := q.openEntries(ctx, q.store)
	if err != nil {
		return nil, err
	}
	disowned := slices.DeleteFunc(open, func(old Entry) bool {
		i := slices.IndexFunc(requests, func(r Request) bool { return r.Branch == old.Branch })
		if i < 0 {
			return true
		}
		grew, _ := q.repo.IsAncestor(ctx, old.Commit, requests[i].Commit)
		return grew
	})
	return q.stacksOn(ctx, disowned)
}

// end stores the entries' final states and blocks those above them. It returns all that ended.
func (s stacks) end(ctx context.Context, tx store.Tx, entries ...Entry) ([]Entry, error) {
	ended, err := updateAll(ctx, tx, entries)
	if err != nil {
		return nil, err
	}
	blocked, err := s.block(ctx, tx, ended)
	return append(ended, blocked...), err
}

// block ends what is stacked on entries that have just ended.
func (s stacks) block(ctx context.Context, tx store.Tx, ended []Entry) ([]Entry, error) {
	var blocked []Entry
	for _, below := range ended {
		for _, above := range s[below.ID] {
			reason := fmt.Sprintf("it is stacked on %s (entry %s), which ended as %s", below.Branch, below.ID, below.State)
			blocked = append(blocked, above.becomes(Blocked, reason))
		}
	}
	return updateAll(ctx, tx, blocked)
}

// updateAll returns the entries that could be updated.
func updateAll(ctx context.Context, tx store.Tx, entries []Entry) (updated []Entry, err error) {
	for _, entry := range entries {
		if ok, err := update(ctx, tx, entry); err != nil {
			return nil, err
		} else if ok {
			updated = append(updated, entry)
		}
	}
	return updated, nil
}
