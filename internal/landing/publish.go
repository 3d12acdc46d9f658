package landing

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/store"
)

// An intent is a swap that may have begun, with the entries that it lands.
type intent struct {
	Swap      git.Swap  `json:"swap"`
	Entries   []arrival `json:"entries"`
	AfterLand bool      `json:"after_land,omitempty"` // the new tip has such a command
}

// An arrival is an entry's share of a swap.
type arrival struct {
	Entry  EntryID      `json:"entry"`
	Base   git.ObjectID `json:"base"`
	Commit git.ObjectID `json:"commit"`
}

// land publishes a candidate that passed.
func (t *branchTurn) land(ctx context.Context, b *batch, c candidate) error {
	run := t.verdicts[b.verdictKey(c.layers...)]
	receipt := Receipt{Onto: b.tip.ID}
	if len(run.Commands) > 0 {
		receipt.Checks = []CheckRun{run}
	}
	landed, err := t.rulesAt(ctx, c.commit, b.terms)
	if err != nil {
		return err
	}
	var recorded *intent
	warnings, outcome := t.target.publish(ctx, b.tip.ID, c.commit.ID, func(swap git.Swap) (err error) {
		recorded, err = t.recordIntent(ctx, intent{Swap: swap, AfterLand: landed.AfterLand != ""}, c.layers, t.stamp(receipt))
		return err
	}, t.report)

	switch state, _ := notPublished(outcome); {
	case recorded != nil:
	case errors.Is(outcome, errOvertaken), errors.Is(outcome, git.ErrMoved):
		return nil
	case state == Blocked:
		return t.decide(ctx, Blocked, outcome.Error(), receipt, entriesOf(c.layers)...)
	default:
		return outcome
	}
	if outcome == nil {
		t.verdicts.forgetTarget()
		t.verdicts[verdictKey{Rules: b.rules.id, Tree: c.commit.Tree}] = run
	}
	return t.settle(ctx, *recorded, warnings, outcome)
}

func (t *branchTurn) recordIntent(ctx context.Context, pending intent, layers []layer, receipt Receipt) (*intent, error) {
	entries := entriesOf(layers)
	for i, l := range layers {
		pending.Entries = append(pending.Entries, arrival{Entry: l.entry.ID, Base: l.base.ID, Commit: l.commit.ID})
		entries[i].State, entries[i].Receipt = Publishing, receipt
		entries[i].Receipt.Warnings = l.entry.Receipt.Warnings
	}
	if err := beginPublishing(ctx, t.turn, pending, entries...); err != nil {
		return nil, err
	}
	return &pending, nil
}

// settle records the outcome of a swap and clears its intent. An unknown outcome leaves both as they are.
func (t *branchTurn) settle(ctx context.Context, pending intent, warnings []string, outcome error) error {
	if _, known := notPublished(outcome); outcome != nil && !known {
		return fmt.Errorf("it is not known whether %s was published; the next land or drain finds out and finishes it: %w", pending.Swap.New.Short(), outcome)
	}
	ctx, cancel := lastWords(ctx)
	defer cancel()
	entries, err := t.outcomes(ctx, pending, outcome)
	if err != nil {
		return err
	}
	stacks, err := t.lander.stacksOn(ctx, slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return e.State != Blocked }))
	if err != nil {
		return err
	}
	var blocked []Entry
	if err := t.change(ctx, t.verify, func(ctx context.Context, tx store.Tx) (err error) {
		for _, entry := range entries {
			entry.Receipt.Warnings = slices.Concat(entry.Receipt.Warnings, warnings)
			if _, err := updateFrom(ctx, tx, entry, Publishing, Publishing); err != nil {
				return err
			}
		}
		if blocked, err = stacks.block(ctx, tx, entries); err != nil {
			return err
		}
		if outcome == nil && pending.AfterLand {
			if err := t.signalAfterLand(ctx, tx); err != nil {
				return err
			}
		}
		return t.saveIntent(ctx, tx, "")
	}); err != nil {
		return err
	}
	t.announce(append(entries, blocked...))
	return nil
}

// outcomes returns the swap's entries in their next state.
func (t *branchTurn) outcomes(ctx context.Context, pending intent, outcome error) ([]Entry, error) {
	named := make([]EntryID, len(pending.Entries))
	for i, a := range pending.Entries {
		named[i] = a.Entry
	}
	entries, err := t.Entries(ctx, named)
	if err != nil {
		return nil, err
	}
	var local LocalFate
	if outcome == nil && t.destination.Remote != "" {
		local = localFate(ctx, t.repo, t.destination.Target, pending.Swap.New)
	}
	state, _ := notPublished(outcome)
	inTheWay, _ := errors.AsType[*git.InTheWayError](outcome)
	for i, a := range pending.Entries {
		switch entry := entries[i]; {
		case outcome == nil:
			entries[i].State, entries[i].LandedCommit, entries[i].Receipt.Local = Landed, a.Commit, local
		case inTheWay != nil:
			changes, err := t.repo.Changes(ctx, a.Base, a.Commit)
			if err != nil {
				return nil, err
			}
			entries[i] = entry.becomes(Queued, "")
			if paths := inTheWay.Overlap(changes); len(paths) > 0 {
				entries[i] = entry.becomes(Blocked, (&git.InTheWayError{Dir: inTheWay.Dir, Paths: paths}).Error()+"; commit or move them")
			}
		case state == Blocked:
			entries[i] = entry.becomes(Blocked, outcome.Error())
		default:
			entries[i] = entry.becomes(Queued, "")
		}
	}
	// Trying the same swap again would meet the same files.
	if inTheWay != nil && !slices.ContainsFunc(entries, func(e Entry) bool { return e.State == Blocked }) {
		for i, entry := range entries {
			entries[i] = entry.becomes(Blocked, outcome.Error())
		}
	}
	return entries, nil
}
