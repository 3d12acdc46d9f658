package landing

import (
	"context"
	"errors"
	"slices"

	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/landing/plan"
	"github.com/wb-local/wb-local/internal/store"
)

// errOvertaken means that an entry ended elsewhere, so the work on it no longer matters.
var errOvertaken = errors.New("an entry was cancelled")

// A runningCheck goes on in the background while the turn lands and blames.
type runningCheck struct {
	worktree *git.Worktree
	stop     context.CancelFunc
	done     chan struct{} // closed once run and err are set
	run      CheckRun
	err      error
}

// check has exactly the wanted checks running, and returns once one has ended or
// an entry in one has been cancelled.
func (t *turn) check(ctx context.Context, b *batch, wanted []plan.Candidate) error {
	var keys []verdictKey
	var covered []EntryID
	for _, w := range wanted {
		layers := b.candidate(w).layers
		keys, covered = append(keys, b.verdictKey(layers...)), append(covered, ids(entriesOf(layers))...)
	}
	t.stopChecks(keys)
	if err := t.showAsChecking(ctx, entriesOf(b.inLine)); err != nil {
		return err
	}
	for i, w := range wanted {
		if t.running[keys[i]] == nil {
			if err := t.startCheck(ctx, b, b.candidate(w), keys[i]); err != nil {
				return err
			}
		}
	}

	covered = slices.Compact(slices.Sorted(slices.Values(covered)))
	watched, w := t.watch(ctx, slices.Concat(covered, t.own), func(entries []Entry) error {
		cancelled := slices.ContainsFunc(entries[:len(covered)], func(e Entry) bool { return e.State.Final() })
		if cancelled || allEnded(entries[len(covered):]) {
			return errOvertaken
		}
		return nil
	})
	defer w.close()
	select {
	case <-t.checkEnded:
	case <-watched.Done():
	}
	return context.Cause(ctx)
}

func (t *turn) showAsChecking(ctx context.Context, entries []Entry) error {
	if !slices.ContainsFunc(entries, func(e Entry) bool { return e.State == Queued }) {
		return nil
	}
	return t.change(ctx, t.verify, func(ctx context.Context, tx store.Tx) error {
		open, err := t.openEntries(ctx, tx)
		if err != nil {
			return err
		}
		return markChecking(ctx, tx, open, ids(entries))
	})
}

func (t *turn) startCheck(ctx context.Context, b *batch, c candidate, key verdictKey) error {
	own, err := t.rulesAt(ctx, c.commit, b.terms)
	if err != nil {
		return err
	}
	worktree, err := t.spareWorktree()
	if err != nil {
		return err
	}
	t.spare = t.spare[1:]
	ctx, stop := context.WithCancel(ctx)
	r := &runningCheck{worktree: worktree, stop: stop, done: make(chan struct{})}
	t.running[key] = r
	go func() {
		r.run, r.err = t.judge(ctx, worktree, c, b.terms, b.rules, own)
		close(r.done)
		select {
		case t.checkEnded <- struct{}{}:
		default:
		}
	}()
	return nil
}

// collectVerdicts takes in the checks that have ended.
func (t *turn) collectVerdicts() error {
	for key, r := range t.running {
		select {
		case <-r.done:
			if t.retire(key); r.err != nil {
				return r.err
			}
			t.verdicts[key] = r.run
		default:
		}
	}
	return nil
}

// stopChecks returns once all but the kept checks are gone, with their children.
func (t *turn) stopChecks(keep []verdictKey) {
	var stopped []verdictKey
	for key, r := range t.running {
		if !slices.Contains(keep, key) {
			r.stop()
			stopped = append(stopped, key)
		}
	}
	for _, key := range stopped {
		t.retire(key)
	}
}

func (t *turn) retire(key verdictKey) {
	r := t.running[key]
	<-r.done
	r.stop()
	delete(t.running, key)
	// The last one used comes first, since its caches are the warmest.
	t.spare = slices.Insert(t.spare, 0, r.worktree)
}

// spareWorktree returns a worktree in which no check is running.
func (t *turn) spareWorktree() (*git.Worktree, error) {
	if len(t.spare) == 0 {
		worktree, err := t.repo.ClaimWorktree(t.worktreeDir)
		if err != nil {
			return nil, err
		}
		t.spare = append(t.spare, worktree)
	}
	return t.spare[0], nil
}

func (t *turn) releaseWorktrees() {
	t.stopChecks(nil)
	for _, worktree := range t.spare {
		worktree.Release()
	}
}

// result is what the planner is told about a candidate.
func (t *turn) result(key verdictKey) plan.Result {
	if t.running[key] != nil {
		return plan.Running
	}
	return t.verdicts.result(key)
}
