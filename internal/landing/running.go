package landing

import (
	"context"
	"errors"
	"slices"

	"github.com/wb-local/wb-local/internal/git"
	"github.com/wb-local/wb-local/internal/landing/plan"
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
func (t *branchTurn) check(ctx context.Context, b *batch, wanted []plan.Candidate) error {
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
	watched, w := t.watchOvertaking(ctx, covered)
	defer w.close()
	select {
	case <-t.checkEnded:
	case <-watched.Done():
	}
	return context.Cause(ctx)
}

func (t *branchTurn) startCheck(ctx context.Context, b *batch, c candidate, key verdictKey) error {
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
func (t *branchTurn) collectVerdicts() error {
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
func (t *branchTurn) stopChecks(keep []verdictKey) {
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

func (t *branchTurn) retire(key verdictKey) {
	r := t.running[key]
	<-r.done
	r.stop()
	delete(t.running, key)
	// The last one used comes first, since its caches are the warmest.
	t.spare = slices.Insert(t.spare, 0, r.worktree)
}

// spareWorktree returns a worktree in which no check is running.
func (t *branchTurn) spareWorktree() (*git.Worktree, error) {
	if len(t.spare) == 0 {
		worktree, err := t.repo.ClaimWorktree(t.worktreeDir)
		if err != nil {
			return nil, err
		}
		t.spare = append(t.spare, worktree)
	}
	return t.spare[0], nil
}

func (t *branchTurn) releaseWorktrees() {
	t.stopChecks(nil)
	for _, worktree := range t.spare {
		worktree.Release()
	}
}

// result is what the planner is told about a candidate.
func (t *branchTurn) result(key verdictKey) plan.Result {
	if t.running[key] != nil {
		return plan.Running
	}
	return t.verdicts.result(key)
}
