package landing

import (
	"context"
	"maps"
	"slices"

	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/landing/plan"
	"github.com/wb-local/wb-local/internal/settings"
)

// A layer is one entry put on top of a base.
type layer struct {
	entry  Entry
	base   git.Commit
	commit git.Commit // the base again, if the entry adds nothing or cannot be applied
	err    error      // why it cannot be applied
}

func (l layer) applied() bool { return l.commit != l.base }

type layerKey struct {
	base     git.ObjectID
	entry    EntryID
	strategy settings.Strategy
}

// A batch is the entries at the front of the queue, built on the target's tip.
type batch struct {
	tip    git.Commit
	terms  Terms
	rules  rules
	inLine []layer
	alone  []layer // built only when the target is red
}

// A candidate is a commit that can be checked and published.
type candidate struct {
	commit git.Commit
	layers []layer // none for the bare target
}

func (b *batch) candidate(c plan.Candidate) candidate {
	switch {
	case c.Entry == plan.BareTarget:
		return candidate{commit: b.tip}
	case c.Alone:
		return candidate{b.alone[c.Entry].commit, b.alone[c.Entry : c.Entry+1]}
	}
	prefix := slices.DeleteFunc(slices.Clone(b.inLine[:c.Entry+1]), func(l layer) bool { return !l.applied() })
	return candidate{b.inLine[c.Entry].commit, prefix}
}

func (b *batch) layer(c plan.Candidate) layer {
	if c.Alone {
		return b.alone[c.Entry]
	}
	return b.inLine[c.Entry]
}

func entriesOf(layers []layer) []Entry {
	entries := make([]Entry, len(layers))
	for i, l := range layers {
		entries[i] = l.entry
	}
	return entries
}

// build makes a batch of the first waiting entry and those that share its terms.
// Layers are remembered, so a step costs git only what it changed.
func (t *branchTurn) build(ctx context.Context, tip git.Commit, waiting []Entry) (*batch, error) {
	b := &batch{tip: tip, terms: waiting[0].Terms}
	var err error
	if b.rules, err = t.rulesAt(ctx, tip, b.terms); err != nil {
		return nil, err
	}
	worktree, err := t.spareWorktree()
	if err != nil {
		return nil, err
	}
	known := t.layers
	t.layers = map[layerKey]layer{}
	apply := func(base git.Commit, entry Entry) layer {
		key := layerKey{base.ID, entry.ID, b.rules.Strategy}
		l, ok := known[key]
		if !ok {
			l.base = base
			if l.commit, l.err = strategies[b.rules.Strategy](ctx, t.repo, worktree, t.destination.Target, base, entry.Request); l.err != nil {
				l.commit = base
			}
		}
		l.entry = entry
		known[key], t.layers[key] = l, l
		return l
	}

	red := t.verdicts.result(b.verdictKey()) == plan.Failed
	top := tip
	for _, entry := range waiting {
		if !entry.Terms.equal(b.terms) || len(b.inLine) == b.rules.Batch {
			continue
		}
		l := apply(top, entry)
		b.inLine, top = append(b.inLine, l), l.commit
		if red {
			b.alone = append(b.alone, apply(tip, entry))
		}
	}
	// A merge that ctx stopped is no verdict on its entry.
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return b, t.pin(ctx, top, b.alone)
}

// pin keeps every candidate from gc: those under top, and those that stand alone.
func (t *branchTurn) pin(ctx context.Context, top git.Commit, alone []layer) error {
	commits := map[string]git.ObjectID{"batch": top.ID}
	for _, l := range alone {
		commits["alone-"+string(l.entry.ID)] = l.commit.ID
	}
	if maps.Equal(commits, t.pinned) {
		return nil
	}
	t.pinned = commits
	return t.pins.Set(ctx, commits)
}

// verdictKey names the verdict on the last of layers, or on the bare target.
func (b *batch) verdictKey(layers ...layer) verdictKey {
	if len(layers) == 0 {
		return verdictKey{Rules: b.rules.id, Tree: b.tip.Tree}
	}
	top := layers[len(layers)-1]
	return verdictKey{Rules: b.rules.id, Tree: top.commit.Tree, Entry: top.entry.ID}
}

// facts returns the batch as the planner sees it.
func (b *batch) facts(result func(verdictKey) plan.Result) plan.Batch {
	results := func(layers []layer) []plan.Result {
		results := make([]plan.Result, len(layers))
		for i, l := range layers {
			switch {
			case l.err != nil:
				results[i] = plan.Conflicts
			case !l.applied():
				results[i] = plan.AddsNothing
			default:
				results[i] = result(b.verdictKey(l))
			}
		}
		return results
	}
	return plan.Batch{Target: result(b.verdictKey()), InLine: results(b.inLine), Alone: results(b.alone)}
}
