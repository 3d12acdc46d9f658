package testsuite

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/wb-local/wb-local/landinglane"
)

func laneExclusion[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	const workers, rounds = 4, 8
	req := laneRequest("shared")
	req.Wait = landinglane.Forever
	var running, last atomic.Int64
	var all errgroup.Group
	for range workers {
		u := laneOpen(t, h)
		all.Go(func() error {
			for range rounds {
				op, err := u.Begin(ctx, req)
				if err != nil {
					return err
				}
				alone := running.Add(1) == 1 && last.Swap(int64(op.Token())) < int64(op.Token())
				err = u.verify(ctx, op.Token())
				running.Add(-1)
				if err = errors.Join(err, op.End()); err != nil {
					return err
				}
				if !alone {
					return errors.New("two operations overlapped")
				}
			}
			return nil
		})
	}
	require.NoError(t, all.Wait())
	require.EqualValues(t, workers*rounds, last.Load())
}

func laneSelfRenewal[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	ana, bob := laneOpen(t, h), laneOpen(t, h)
	req := laneRequest("ana")
	req.StaleAfter = 20 * time.Second
	ana.claim(ctx, req)
	work, stopWork := context.WithCancel(ctx)
	op := ana.begin(work, req)
	stopWork() // it keeps the lane while it winds down
	for range 4 {
		h.Advance(landinglane.DefaultLease / 3)
		now := bob.status(ctx).Now
		bob.until(ctx, func(s landinglane.Status) bool {
			require.NotNil(t, s.Operation)
			return now.Sub(s.Operation.Owner.HeartbeatAt) < landinglane.DefaultLease/5
		})
	}
	require.NoError(t, op.End())
	bob.refused(ctx, laneRequest("bob"))
}

func laneCancelledByTakeover[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	op := laneOpen(t, h).begin(ctx, laneRequest("ana"))
	require.NoError(t, op.Err())
	bob := laneOpen(t, h)
	successor := bob.begin(ctx, laneForced("bob"))

	receive(ctx, t, op.Context().Done(), "the operation to be cancelled")
	require.ErrorIs(t, context.Cause(op.Context()), landinglane.ErrLost)
	require.ErrorContains(t, op.Err(), "urgent fix")
	require.ErrorIs(t, op.End(), landinglane.ErrLost)
	require.NoError(t, bob.verify(ctx, successor.Token()))
}

func laneCutOff[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	link := &laneLink[Tx]{Driver: h.Open(t)}
	op := laneUserOf(t, link, landinglane.Config{Lease: 3 * time.Second}).begin(ctx, laneRequest("ana"))
	link.cut.Store(true)
	receive(ctx, t, op.Context().Done(), "the operation to be cancelled")
	link.cut.Store(false)
	require.ErrorIs(t, context.Cause(op.Context()), landinglane.ErrLost)
	require.ErrorIs(t, op.End(), landinglane.ErrLost)
}

func laneOrder[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	users := []laneUser[Tx]{laneOpen(t, h), laneOpen(t, h)}
	op := users[0].begin(ctx, laneRequest("ana"))
	turns := make([]<-chan laneTurn, 5)
	for i := range turns {
		var told landinglane.ConflictError
		told, turns[i] = users[i%2].queue(ctx, laneRequest(laneSession(i)))
		require.Equal(t, i+1, told.Place)
		require.Equal(t, op.Token(), told.Record.Token)
	}
	for i, turn := range turns {
		waiters := users[0].status(ctx).Waiters
		require.Len(t, waiters, len(turns)-i)
		require.Equal(t, laneSession(i), waiters[0].WBSessionID)

		require.NoError(t, op.End())
		users[0].refused(ctx, laneRequest("latecomer"))
		op = laneServed(t, turn)
	}
}

func laneGivingUp[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	ana, bob := laneOpen(t, h), laneOpen(t, h)
	ana.claim(ctx, laneRequest("ana"))

	req := laneRequest("bob")
	req.Wait = 20 * time.Millisecond
	require.Equal(t, 1, bob.refused(ctx, req).Place)

	waiting, giveUp := context.WithCancel(ctx)
	_, turn := bob.queue(waiting, req)
	giveUp()
	require.ErrorIs(t, (<-turn).err, context.Canceled)
	require.Empty(t, ana.status(ctx).Waiters)
}

func laneDeadWaiters[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	u := laneOpen(t, h)
	u.claim(ctx, laneRequest("ana"))

	link := &laneLink[Tx]{Driver: h.Open(t)}
	gone := laneUserOf(t, link, landinglane.Config{})
	pid, kill := laneProcess(t)
	dying := laneRequest("dying")
	dying.Self = laneOwnerOf(ctx, u, pid)
	dying.Self.WBSessionID = "dying"
	gone.queue(ctx, dying)
	_, first := u.queue(ctx, laneRequest("first"))
	for i := range 3 {
		remote := laneRequest(laneSession(i))
		remote.Self.Host = "elsewhere"
		gone.queue(ctx, remote)
	}
	_, second := u.queue(ctx, laneRequest("second"))
	link.cut.Store(true)
	defer link.cut.Store(false)
	kill()
	require.Len(t, u.status(ctx).Waiters, 5)

	u.release(ctx, "ana")
	require.NoError(t, laneServed(t, first).End())
	h.Advance(5 * time.Second)
	laneServed(t, second)
	require.Empty(t, u.status(ctx).Waiters)
}

func laneUnderClaim[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	ana, bob := laneOpen(t, h), laneOpen(t, h)
	claim := ana.claim(ctx, laneRequest("ana"))
	told, bobsTurn := bob.queue(ctx, laneRequest("bob"))
	require.Equal(t, claim, told.Record)

	first := ana.begin(ctx, laneRequest("ana"))
	require.True(t, first.UnderClaim())
	require.Greater(t, first.Token(), claim.Token)
	told, anasTurn := ana.queue(ctx, laneRequest("ana"))
	require.Equal(t, 1, told.Place)
	require.NoError(t, first.End())
	second := laneServed(t, anasTurn)
	require.NoError(t, ana.verify(ctx, claim.Token), "the claim outlives an operation")

	ana.release(ctx, "ana")
	require.NoError(t, ana.verify(ctx, second.Token()), "an operation outlives the claim")
	require.NoError(t, second.End())
	third := laneServed(t, bobsTurn)
	require.False(t, third.UnderClaim())
	require.Equal(t, second.Token()+1, third.Token())
}
