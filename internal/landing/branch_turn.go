package landing

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/wb-local/wb-local/internal/check"
	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/landing/plan"
	"github.com/wb-local/wb-local/internal/store"
)

// A branchTurn checks and publishes the clone's branches, in batches.
type branchTurn struct {
	*turn
	*workspace

	running    map[verdictKey]*runningCheck
	checkEnded chan struct{}
	spare      []*git.Worktree

	layers   map[layerKey]layer
	verdicts verdicts
	files    map[git.ObjectID]settingsFile // by tree
	pinned   map[string]git.ObjectID
}

func (q branchLander) drive(ctx context.Context, base *turn) error {
	t := &branchTurn{
		turn: base, workspace: q.workspace, running: map[verdictKey]*runningCheck{}, checkEnded: make(chan struct{}, 1),
		layers: map[layerKey]layer{}, verdicts: verdicts{}, files: map[git.ObjectID]settingsFile{},
	}
	err := t.inherit(ctx)
	if err != nil {
		return err
	}
	for done := false; !done && err == nil; {
		done, err = t.step(ctx)
	}
	t.releaseWorktrees()
	if err != nil {
		clear(t.verdicts) // the next turn may come much later
	}
	ctx, cancel := lastWords(ctx)
	defer cancel()
	if handoverErr := t.handOver(ctx); err == nil && handoverErr != nil {
		q.report(Warning{Message: "could not tidy up after landing: " + handoverErr.Error()})
	}
	return err
}

// inherit takes up the search, and finishes the swap, that the last turn left.
func (t *branchTurn) inherit(ctx context.Context) error {
	pending, handover, err := t.inheritance(ctx)
	if err != nil {
		return err
	}
	if known, authentic := handover.open(t.key); authentic {
		for _, v := range known {
			t.verdicts[v.Key] = v.Run
		}
	}
	if intent, authentic := sealed[intent](pending).open(t.key); authentic {
		warnings, outcome := t.target.resume(ctx, intent.Swap, t.report)
		return t.settle(ctx, intent, warnings, outcome)
	}
	return nil
}

// handOver leaves the queue as the next turn should find it.
func (t *branchTurn) handOver(ctx context.Context) error {
	pending, previous, err := t.inheritance(ctx)
	if err != nil || pending != "" {
		return err
	}
	open, err := t.openEntries(ctx, t.store)
	if err != nil {
		return err
	}
	var handover sealed[[]verdict]
	if known := t.verdicts.unfinished(ids(open)); known != nil {
		if handover, err = seal(t.key, known); err != nil {
			return err
		}
	}
	if handover != previous || len(open) > 0 {
		if err := t.change(ctx, t.verify, func(ctx context.Context, tx store.Tx) error {
			if err := markChecking(ctx, tx, open, nil); err != nil {
				return err
			}
			return t.saveHandover(ctx, tx, handover)
		}); err != nil {
			return err
		}
	}
	return t.sweepPins(ctx)
}

// step reads the queue and the target afresh, and does the one thing that the planner asks for.
func (t *branchTurn) step(ctx context.Context) (done bool, err error) {
	if err := t.collectVerdicts(); err != nil {
		return false, err
	}
	waiting, err := t.waiting(ctx)
	if len(waiting) == 0 {
		return true, err
	}

	tip, err := t.target.recentTip(ctx)
	switch {
	case errors.Is(err, git.ErrUnknownBranch):
		return false, t.decide(ctx, Blocked, "the target is gone: "+err.Error(), Receipt{}, waiting...)
	case is[*git.RemoteError](err):
		return false, t.decide(ctx, Blocked, err.Error(), Receipt{}, waiting...)
	case err != nil:
		return false, err
	}
	b, err := t.build(ctx, tip, waiting)
	if err != nil {
		return false, err
	}
	if b.rules.lackCheck(b.terms) {
		return false, t.decide(ctx, Blocked, "the target no longer sets a check", Receipt{Onto: tip.ID}, entriesOf(b.inLine)...)
	}
	return false, t.take(ctx, b, plan.Next(b.facts(t.result), b.rules.Parallel))
}

func (t *branchTurn) take(ctx context.Context, b *batch, step plan.Step) error {
	name := t.destination.Target.Short()
	receipt := Receipt{Onto: b.tip.ID}
	bare := t.verdicts[b.verdictKey()]
	switch step.Verb {
	case plan.Check:
		return t.check(ctx, b, step.Candidates)
	case plan.Land:
		return t.land(ctx, b, b.candidate(step.Candidates[0]))
	case plan.Fail:
		l := b.layer(step.Candidates[0])
		run := t.verdicts[b.verdictKey(l)]
		// The machine may have broken since the target passed. So that pass blames one
		// entry at most, and none whose check could not start later.
		if t.verdicts.forgetTarget(); run.Outcome == check.CannotStart && bare.StartedAt.Before(run.EndedAt) {
			return nil
		}
		receipt.Checks = []CheckRun{bare, run}
		return t.decide(ctx, Failed, run.Problem, receipt, l.entry)
	case plan.ReportConflict:
		return t.reportUnmergeable(ctx, b.layer(step.Candidates[0]))
	case plan.ReportPresent:
		entry := b.layer(step.Candidates[0]).entry
		entry.LandedCommit = b.tip.ID
		reason := fmt.Sprintf("%s already has its changes", name)
		if d, err := t.repo.Diverge(ctx, b.tip, entry.Commit); err == nil && d.InHistory() {
			reason = fmt.Sprintf("it is already in the history of %s", name) // though it may have been reverted since
		}
		return t.decide(ctx, Landed, reason, receipt, entry)
	case plan.BlockAll:
		// The cause may lie outside the tree, so later entries get a fresh look.
		t.verdicts.forgetTarget()
		receipt.Checks = []CheckRun{bare}
		return t.decide(ctx, Blocked, fmt.Sprintf("%s fails by itself, and this does not mend it: %s", name, bare.Problem), receipt, entriesOf(b.inLine)...)
	}
	return fmt.Errorf("unknown step %d", step.Verb)
}

func (t *branchTurn) reportUnmergeable(ctx context.Context, l layer) error {
	receipt := Receipt{Onto: l.base.ID}
	conflict, ok := errors.AsType[*git.ConflictError](l.err)
	if !ok {
		return t.decide(ctx, Blocked, l.err.Error(), receipt, l.entry)
	}
	receipt.Conflicts = conflict.Paths
	with := t.destination.Target.Short()
	if commit, subject, _ := t.repo.LastChange(ctx, l.base.ID, l.entry.Commit, conflict.Paths); commit != "" {
		with += fmt.Sprintf(" since %s (%s)", commit.Short(), subject)
	}
	return t.decide(ctx, Conflict, fmt.Sprintf("it conflicts with %s, in %s", with, strings.Join(conflict.Paths, ", ")), receipt, l.entry)
}

// sweepPins removes every pin that no open entry needs. Only the lane's owner may, with no swap pending.
func (t *branchTurn) sweepPins(ctx context.Context) error {
	names, err := t.pins.List(ctx)
	if err != nil {
		return err
	}
	open, err := t.openEntries(ctx, t.store)
	if err != nil {
		return err
	}
	needed := ids(open)
	return t.pins.Remove(ctx, slices.DeleteFunc(names, func(name string) bool { return slices.Contains(needed, EntryID(name)) }))
}
