package landing

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/github/gate"
	"github.com/wb-local/wb-local/internal/landing/pulls"
	"github.com/wb-local/wb-local/internal/store"
)

const (
	maxMergeCalls = 5
	// looksInDoubt is how many polls a merge gets to show itself, after a call with no answer.
	looksInDoubt = 3
)

// A pullIntent is a merge that may have been asked for.
type pullIntent struct {
	Entry EntryID     `json:"entry"`
	Merge pulls.Merge `json:"merge"`
}

// A DoubtError means that a pull request may have been merged. Its entry stays publishing.
type DoubtError struct {
	Number int
	Err    error
}

func (e *DoubtError) Error() string {
	return fmt.Sprintf("it is not known how the merge of #%d ended; the next pr land, wait or drain finds out and finishes it: %v", e.Number, e.Err)
}

func (e *DoubtError) Unwrap() error { return e.Err }

// publish fails with errStartOver if the pull request or its target moved first.
func (t *pullTurn) publish(ctx context.Context, entry Entry, merge pulls.Merge) error {
	entry.State, entry.Receipt = Publishing, t.stamp(entry.Receipt)
	if err := beginPublishing(ctx, t.turn, pullIntent{entry.ID, merge}, entry); err != nil {
		return err
	}
	return t.finish(ctx, entry, &delivery{pullTurn: t, merge: merge})
}

// inherit finishes the merge that the last turn left.
func (t *pullTurn) inherit(ctx context.Context) error {
	stored, _, err := t.inheritance(ctx)
	pending, authentic := sealed[pullIntent](stored).open(t.key)
	if err != nil || !authentic {
		return err
	}
	entries, err := t.Entries(ctx, []EntryID{pending.Entry})
	if err != nil {
		return err
	}
	if err = t.finish(ctx, entries[0], &delivery{pullTurn: t, merge: pending.Merge, inDoubt: true}); errors.Is(err, errStartOver) {
		return nil
	}
	return err
}

// finish records a delivery's outcome and clears its intent. An unknown outcome leaves both as they are.
func (t *pullTurn) finish(ctx context.Context, entry Entry, d *delivery) error {
	// An interrupt leaves GitHub a moment to answer, rather than make the outcome unknown.
	patient, cancel := lingering(ctx)
	defer cancel()
	landed, err := d.run(ctx, patient)
	var next error
	switch {
	case err == nil:
		entry.State, entry.LandedCommit = Landed, landed
		if err := t.confirm(patient, &entry); err != nil {
			return &DoubtError{entry.Pull, err}
		}
	case d.inDoubt:
		return &DoubtError{entry.Pull, err}
	case errors.Is(err, errStartOver), ctx.Err() != nil:
		entry.State, next = Checking, err
	default:
		entry = entry.becomes(Blocked, err.Error())
	}

	ctx, cancel = lastWords(ctx)
	defer cancel()
	if err := t.change(ctx, t.verify, func(ctx context.Context, tx store.Tx) error {
		if _, err := updateFrom(ctx, tx, entry, Publishing, Publishing); err != nil {
			return err
		}
		return t.saveIntent(ctx, tx, "")
	}); err != nil {
		return err
	}
	t.announce([]Entry{entry})
	return next
}

// confirm looks at what a merge did, since the call pins neither the base's name nor its tip.
func (t *pullTurn) confirm(ctx context.Context, entry *Entry) error {
	p, err := t.repo.Pull(ctx, entry.Pull)
	if err != nil {
		return err
	}
	entry.LandedCommit = cmp.Or(entry.LandedCommit, p.MergeCommit)
	if target := t.destination.Target; p.Base != target {
		*entry = entry.becomes(Blocked, fmt.Sprintf("its base was changed at the last moment, and GitHub merged it into %s, not %s", p.Base.Short(), target.Short()))
		return nil
	}
	if !p.Merged {
		entry.Receipt.Warnings = append(entry.Receipt.Warnings, "the commit has landed, but GitHub does not show the pull request as merged yet")
	}
	return t.compareTrees(ctx, entry)
}

// compareTrees notes in a landed entry if its tree is not the one that passed.
func (t *pullTurn) compareTrees(ctx context.Context, entry *Entry) error {
	for _, run := range entry.Receipt.Checks {
		tree, err := t.repo.Tree(ctx, entry.LandedCommit)
		if err != nil {
			return err
		}
		if tree != run.Tree {
			entry.Receipt.UncheckedTree = tree
			entry.Reason = fmt.Sprintf("%s has tree %s, which was not checked: %s was, and someone outside the lane got in between",
				entry.LandedCommit.Short(), tree.Short(), run.Tree.Short())
		}
	}
	return nil
}

// A delivery sees one recorded merge through.
type delivery struct {
	*pullTurn
	merge   pulls.Merge
	inDoubt bool // a call may have merged, and nothing has shown yet that it did not
}

// run returns the commit that landed. It looks before every call, and starts none once ctx has ended.
func (d *delivery) run(ctx, patient context.Context) (git.ObjectID, error) {
	var failure error
	for calls := 0; ; calls++ {
		repeated := calls > 0 || d.inDoubt
		landed, err := d.search(ctx)
		refusal, refused := errors.AsType[*pulls.RefusedError](failure)
		switch {
		case landed != "" || err != nil:
			return landed, err
		case refused && !refusal.Passing, calls == maxMergeCalls:
			return "", fmt.Errorf("GitHub did not merge it: %w", failure)
		}
		if repeated {
			if err := d.requireStillGreen(ctx); err != nil {
				return "", err
			}
		}
		landed, failure = d.repo.Merge(patient, d.merge)
		if d.inDoubt = !is[*pulls.RefusedError](failure); failure == nil || errors.Is(failure, pulls.ErrPending) {
			return landed, failure
		}
		if err := sleep(ctx, d.moment); err != nil {
			return "", err
		}
	}
}

// requireStillGreen precedes a repeated call: a check may have been run again,
// or a rule added, and after a kill the verdict can be days old.
func (d *delivery) requireStillGreen(ctx context.Context) error {
	p, err := d.repo.Pull(ctx, d.merge.Number)
	if err != nil {
		return err
	}
	base, err := d.repo.Base(ctx, d.merge.Base)
	if err != nil {
		return err
	}
	tree, err := d.repo.Tree(ctx, d.merge.Head)
	if err != nil {
		return err
	}
	report, err := d.repo.ReportOn(ctx, p, tree)
	if err != nil {
		return err
	}
	required, unfinished := base.Required, false
	if len(required) == 0 {
		required, unfinished = gate.Expect(nil, report.Results), len(report.Unfinished) > 0
	}
	if unfinished || base.MergeQueue || gate.Judge(required, report.Results).State() != gate.Passed {
		return errStartOver
	}
	return nil
}

// search returns the commit if the merge has happened. If it has not, the doubt
// ends, and an error means that the merge is no longer the one that was checked.
func (d *delivery) search(ctx context.Context) (git.ObjectID, error) {
	for looks := 1; ; looks++ {
		p, err := d.repo.Pull(ctx, d.merge.Number)
		if err != nil || p.Merged {
			return p.MergeCommit, err
		}
		tip, err := d.repo.Tip(ctx, d.merge.Base)
		if err != nil {
			return "", err
		}
		if d.inDoubt && tip != d.merge.Onto {
			if landed, err := d.repo.Trace(ctx, d.merge, tip); landed != "" || err != nil {
				return landed, err
			}
		}
		if d.inDoubt && looks < looksInDoubt {
			d.report(Waiting{For: fmt.Sprintf("GitHub to show whether it merged #%d", p.Number)})
			if err := sleep(ctx, d.poll); err != nil {
				return "", err
			}
			continue
		}
		d.inDoubt = false
		if m := d.merge; tip != m.Onto || p.Head != m.Head || p.Base != m.Base || !p.Open {
			return "", errStartOver
		}
		return "", nil
	}
}
