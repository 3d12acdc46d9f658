package landing

import (
	"context"
	"slices"

	"github.com/wb-local/wb-local/internal/store"
	"github.com/wb-local/wb-local/landinglane"
)

// A grant is the right to drive, as the lane gave it.
type grant struct {
	verify     fence
	record     landinglane.Record
	marker     string // in a check's environment, so that it cannot wait for this lane
	underClaim bool
}

// A turn is one process's spell of driving the queue, whatever it lands.
type turn struct {
	*Queue
	grant
	own     []EntryID
	decided bool // it has ended an entry
}

// waiting returns the entries that the turn may land, in order, and none once its own have ended.
// Any intent must have been settled, so that nothing can truly be publishing.
func (t *turn) waiting(ctx context.Context) ([]Entry, error) {
	for {
		waiting, err := t.openEntries(ctx, t.store)
		isOwn := func(e Entry) bool { return slices.Contains(t.own, e.ID) }
		if err != nil || !slices.ContainsFunc(waiting, isOwn) {
			return nil, err
		}
		i := slices.IndexFunc(waiting, func(e Entry) bool { return !e.authentic || e.State != Queued && e.State != Checking })
		if i < 0 {
			return slices.DeleteFunc(waiting, func(e Entry) bool { return t.underClaim && e.Session != t.session && !isOwn(e) }), nil
		}
		if err := t.disown(ctx, waiting[i]); err != nil {
			return nil, err
		}
	}
}

// watchOvertaking returns a context that ends with errOvertaken once one of the
// covered entries has ended, or all of the turn's own have.
func (t *turn) watchOvertaking(ctx context.Context, covered []EntryID) (context.Context, *watcher) {
	return t.watch(ctx, slices.Concat(covered, t.own), func(entries []Entry) error {
		cancelled := slices.ContainsFunc(entries[:len(covered)], func(e Entry) bool { return e.State.Final() })
		if cancelled || allEnded(entries[len(covered):]) {
			return errOvertaken
		}
		return nil
	})
}

func (t *turn) showAsChecking(ctx context.Context, entries []Entry) error {
	if !slices.ContainsFunc(entries, func(e Entry) bool { return e.State == Queued }) {
		return nil
	}
	return t.markOnly(ctx, ids(entries))
}

func (t *turn) markOnly(ctx context.Context, checking []EntryID) error {
	return t.change(ctx, t.verify, func(ctx context.Context, tx store.Tx) error {
		open, err := t.openEntries(ctx, tx)
		if err != nil {
			return err
		}
		return markChecking(ctx, tx, open, checking)
	})
}

// markChecking makes exactly the given entries, of the open ones, show as being checked.
func markChecking(ctx context.Context, tx store.Tx, open []Entry, checking []EntryID) error {
	var changed []Entry
	for _, entry := range open {
		state := Queued
		if slices.Contains(checking, entry.ID) {
			state = Checking
		}
		if entry.State != state {
			changed = append(changed, entry.becomes(state, ""))
		}
	}
	_, err := updateAll(ctx, tx, changed)
	return err
}

// disown ends a row that something other than this clone wrote.
func (t *turn) disown(ctx context.Context, entry Entry) error {
	return t.change(ctx, t.verify, func(ctx context.Context, tx store.Tx) error {
		_, err := updateFrom(ctx, tx, entry.becomes(Blocked, "its row in the store was not written by this clone"), entry.State, entry.State)
		return err
	})
}

// decide gives entries their final state.
func (t *turn) decide(ctx context.Context, state State, reason string, receipt Receipt, entries ...Entry) error {
	for i, entry := range entries {
		entries[i] = entry.becomes(state, reason)
		entries[i].Receipt = t.stamp(receipt)
		entries[i].Receipt.Warnings = entry.Receipt.Warnings
	}
	ended, err := t.end(ctx, t.verify, entries...)
	if err == nil {
		t.announce(ended)
	}
	return err
}

func (t *turn) stamp(receipt Receipt) Receipt {
	receipt.Token, receipt.Takeover = t.record.Token, t.record.Takeover
	return receipt
}

func (t *turn) announce(entries []Entry) {
	for _, entry := range entries {
		if entry.State.Final() {
			t.decided = true
			t.report(Decided{Entry: entry})
		}
	}
}

// beginPublishing is the point of no return: it stores an intent, and from here the
// entries cannot be cancelled. If one has been, it fails with errOvertaken.
func beginPublishing[T any](ctx context.Context, t *turn, pending T, entries ...Entry) error {
	stored, err := seal(t.key, pending)
	if err != nil {
		return err
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	// An interrupted commit would leave it unknown whether there is an intent.
	ctx, cancel := lastWords(ctx)
	defer cancel()
	return t.change(ctx, t.verify, func(ctx context.Context, tx store.Tx) error {
		if updated, err := updateAll(ctx, tx, entries); err != nil {
			return err
		} else if len(updated) < len(entries) {
			return errOvertaken
		}
		return t.saveIntent(ctx, tx, string(stored))
	})
}
