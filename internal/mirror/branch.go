package mirror

import (
	"context"
	"errors"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/engine/refresh"
	"github.com/wb-local/wb-local/internal/store"
)

// refreshBranch signals what depends on a branch. The pull request whose head it
// is goes on the run's queue; those based on it, who may be thousands, go in pages.
func (m *Mirror) refreshBranch(ctx context.Context, r *run, args refresh.BranchArgs) error {
	v, err := m.visit(ctx, args.Repo)
	if err != nil {
		return err
	}
	return v.commit(ctx, r, func(ctx context.Context, w *write) error {
		// A fork's branch of the same name is another branch.
		dependents, err := store.Collect(ctx, w.tx, func(row store.Row, l *Listing) error {
			return row.Scan(&l.Number, &l.BaseRef, &l.Stack)
		}, `
			SELECT number, base_ref, stack FROM wb.pull_requests
			WHERE repository = $1 AND state = 'open' AND NOT gone AND (base_ref = $2 OR (head_ref = $2 AND fork = ''))
			ORDER BY updated_at DESC, number DESC`, int64(w.ID), args.Branch)
		var targets []refresh.Args
		stacks := map[int]bool{}
		for _, l := range dependents {
			if pull := (refresh.PRArgs{Repo: w.key(), Number: l.Number}); l.BaseRef == args.Branch {
				targets = append(targets, pull)
			} else {
				w.follow(pull)
			}
			if l.Stack != 0 && !stacks[l.Stack] {
				stacks[l.Stack] = true
				targets = append(targets, refresh.StackArgs{Repo: w.key(), Number: l.Stack})
			}
		}
		refresh.FanOut(r, targets...)
		return err
	})
}

func (m *Mirror) reconcileBranchPage(ctx context.Context, page *run, _ refresh.BranchPageArgs) error {
	for _, target := range page.Targets {
		args, err := refresh.Parse(target.KeyID, target.Flags)
		switch args := args.(type) {
		case refresh.PRArgs:
			err = m.refreshPull(ctx, target, args)
		case refresh.StackArgs:
			err = m.refreshStack(ctx, target, args)
		}
		if err != nil && !errors.Is(err, engine.ErrSuperseded) {
			return err
		}
	}
	return nil
}
