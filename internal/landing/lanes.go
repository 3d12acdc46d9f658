package landing

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/wb-local/wb-local/internal/store"
	"github.com/wb-local/wb-local/landinglane"
)

// heldLanes are the target's lanes: one, unless the repository was renamed. Each
// operation runs inside the one before, so the last one's context ends when any is lost.
type heldLanes []*landinglane.Operation

// takeLanes waits for each lane in turn. Even on failure, the result must be ended.
func (q *Queue) takeLanes(ctx context.Context, takeoverReason string) (held heldLanes, err error) {
	names, err := q.lander.laneNames(ctx)
	if err != nil {
		return nil, err
	}
	for _, repository := range names {
		op, err := q.lanes.Begin(ctx, landinglane.AcquireRequest{
			Repository:     repository,
			Target:         string(q.destination.Target),
			Self:           landinglane.Owner{WBSessionID: q.session, Command: q.command},
			TakeOver:       takeoverReason != "",
			TakeoverReason: takeoverReason,
			Wait:           landinglane.Forever,
			OnWait:         func(held *landinglane.ConflictError) { q.report(InLine{Lane: held}) },
		})
		if err != nil {
			return held, err
		}
		held, ctx = append(held, op), op.Context()
	}
	return held, nil
}

func (held heldLanes) grant(lanes *landinglane.Lanes[store.Tx]) grant {
	// A receipt has room for one lane, and a takeover must reach it.
	shown := held[max(0, slices.IndexFunc(held, func(op *landinglane.Operation) bool { return op.Record().TakenOver }))]
	return grant{
		verify: func(ctx context.Context, tx store.Tx) error {
			for _, op := range held {
				if err := lanes.VerifyTx(ctx, tx, op.Record().Repository, op.Record().Target, op.Token()); err != nil {
					return err
				}
			}
			return nil
		},
		record:     shown.Record(),
		marker:     shown.Marker(),
		underClaim: slices.ContainsFunc(held, (*landinglane.Operation).UnderClaim),
	}
}

func (held heldLanes) end(report func(Event)) {
	for _, op := range slices.Backward(held) {
		if err := op.End(); err != nil && !errors.Is(err, landinglane.ErrLost) {
			report(Warning{Message: fmt.Sprintf("could not free the lane, which will free itself: %v", err)})
		}
	}
}
