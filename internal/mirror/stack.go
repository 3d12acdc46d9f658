package mirror

import (
	"context"
	"slices"
	"strconv"

	gogithub "github.com/google/go-github/v93/github"

	"github.com/wb-local/wb-local/engine/refresh"
	"github.com/wb-local/wb-local/internal/github"
	"github.com/wb-local/wb-local/internal/store"
)

func (m *Mirror) refreshStack(ctx context.Context, r *run, args refresh.StackArgs) error {
	v, err := m.visit(ctx, args.Repo)
	if err != nil {
		return err
	}
	var stack *Stack
	answer, _, err := v.client.API.PullRequests.GetStack(ctx, v.owner, v.name, args.Number)
	if err == nil {
		stack = &Stack{Number: answer.Number, BaseRef: answer.GetBase().GetRef(), Open: answer.Open}
		for _, member := range answer.PullRequests {
			stack.Members = append(stack.Members, member.Number)
		}
	} else if !github.IsNotFound(err) {
		return err
	}
	return v.commit(ctx, r, func(ctx context.Context, w *write) error { return w.saveStack(ctx, args.Number, stack) })
}

// listStacks fetches one page, and reports whether another may follow.
func (v *visit) listStacks(ctx context.Context, page int) ([]Stack, bool, error) {
	answers, response, err := v.client.API.PullRequests.ListStacks(ctx, v.owner, v.name,
		&gogithub.PullRequestListStacksOptions{ListOptions: github.Page(page)})
	if github.IsNotFound(err) {
		return nil, false, nil // stacks are off, or the server predates them
	}
	if err != nil {
		return nil, false, err
	}
	stacks := make([]Stack, len(answers))
	for i, answer := range answers {
		stacks[i] = Stack{Number: answer.Number, BaseRef: answer.GetBase().GetRef(), Open: answer.Open}
		for _, member := range answer.PullRequests {
			stacks[i].Members = append(stacks[i].Members, member.Number)
		}
	}
	return stacks, github.MayContinue(response), nil
}

func (w *write) saveStacks(ctx context.Context, stacks []Stack) error {
	for _, stack := range stacks {
		if err := w.saveStack(ctx, stack.Number, &stack); err != nil {
			return err
		}
	}
	return nil
}

// saveStack stores a stack, or with nil its tombstone. When that changes it, the
// pull requests that the mirror has elsewhere are signalled; their runs in turn
// signal the stacks that they left.
func (w *write) saveStack(ctx context.Context, number int, stack *Stack) error {
	prior, changed, err := saveSnapshot(ctx, w, strconv.Itoa(number), stack, refresh.StackArgs{Repo: w.key(), Number: number})
	if err != nil || !changed {
		return err
	}
	var members []int
	if stack != nil {
		members = stack.Members
	}
	if stack != nil && !stack.Open && !prior.Open {
		return nil // history, whose pull requests are not worth a request each
	}
	placed, err := store.Collect(ctx, w.tx, func(row store.Row, l *Listing) error {
		return row.Scan(&l.Number, &l.StackPosition, &l.StackSize)
	}, `SELECT number, stack_position, stack_size FROM wb.pull_requests WHERE repository = $1 AND stack = $2 AND stack <> 0`, int64(w.ID), number)
	misplaced := slices.Clone(members)
	for _, l := range placed {
		switch position := slices.Index(members, l.Number) + 1; {
		case position == 0:
			misplaced = append(misplaced, l.Number)
		case position == l.StackPosition && len(members) == l.StackSize:
			misplaced = slices.DeleteFunc(misplaced, func(n int) bool { return n == l.Number })
		}
	}
	for _, pull := range misplaced {
		w.follow(refresh.StackMembershipArgs{Repo: w.key(), Number: pull})
	}
	return err
}
