package testsuite

import (
	"context"
	"testing"
	"time"

	"github.com/riverqueue/river/rivertype"
	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/engine"
)

func oneRunAcrossQueues[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	slow := newNode(ctx, t, h, serving(engine.QueueSweep)).start(kind)
	fast := newNode(ctx, t, h, serving(engine.QueueInteractive)).start(kind)
	running := slow.expect(slow.signal(thing("a").On(engine.QueueSweep)))

	second := fast.signal(thing("a").On(engine.QueueInteractive))
	behindIt := fast.signal(thing("b").On(engine.QueueInteractive))
	fast.end(fast.expect(behindIt), nil)

	running.finish(nil)
	fast.expect(second)
}

func unrenewedLeaseCancels[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	n := newNode(ctx, t, h, engine.Config{Lease: 2 * time.Second}).start(kind)
	ticket := n.signal(thing("a"))
	run := n.expect(ticket)
	n.db.cut.Store(true)
	receive(ctx, t, run.ctx.Done(), "the handler to be cancelled")

	run.finish(run.ctx.Err())
	n.db.cut.Store(false)
	require.Equal(t, 1, n.expect(ticket).Attempt, "the key was not at fault")
}

// A laptop that sleeps past its lease renews it without any error.
func lapsedLeaseCancels[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	n := newNode(ctx, t, h, engine.Config{Heartbeat: 20 * time.Millisecond}).start(kind)
	run := n.expect(n.signal(thing("a")))
	// Again and again, because a renewal under way may straddle one jump.
	n.until("the handler to be cancelled", func() bool {
		h.Advance(2 * never)
		return run.ctx.Err() != nil
	})
}

func takesOnlyKnownKinds[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	n := newNode(ctx, t, h, serving(engine.QueueEvent)).start(kind)
	foreign := n.signal(engine.Signal{Kind: "x", Key: "a"})
	n.end(n.expect(n.signal(thing("a"))), nil)
	require.Len(t, n.jobs(rivertype.JobStateAvailable), 1)

	require.Equal(t, 1, newNode(ctx, t, h, engine.Config{}).start("x").expect(foreign).Attempt)
}

func commitsAllOrNothing[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	n := newNode(ctx, t, h, engine.Config{}).start(kind)
	first := n.signal(thing("a").On(engine.QueueSweep))
	run := n.expect(first)
	newer := n.signal(thing("a"))
	kept, dropped := engine.Signal{Kind: "next", Key: "kept"}, engine.Signal{Kind: "next", Key: "dropped"}

	require.ErrorIs(t, run.Commit(ctx, func(ctx context.Context, tx Tx) error {
		run.Signal(dropped)
		require.NoError(t, n.write("failed")(ctx, tx))
		return errHandler
	}), errHandler)
	require.False(t, n.written("failed"))
	require.Zero(t, n.status(first.KeyID).Completed)

	run.Signal(kept)
	require.NoError(t, run.Commit(ctx, n.write("done")), "a newer signal must not void the run")
	require.True(t, n.written("done"))
	require.Equal(t, first.Generation, n.status(first.KeyID).Completed)
	require.Equal(t, engine.QueueSweep, n.status(kept.ID()).Queue)
	require.Zero(t, n.status(dropped.ID()))
	run.finish(nil)

	run = n.expect(newer)
	run.Signal(dropped)
	run.finish(errHandler)
	run = n.expect(newer)
	require.Equal(t, first.Generation, n.status(first.KeyID).Completed, "only success completes")
	run.Signal(kept)
	n.end(run, nil)
	require.EqualValues(t, 2, n.status(kept.ID()).Generation, "returning nil commits follow-ups too")
	require.Zero(t, n.status(dropped.ID()))
}

func replacedRunWritesNothing[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	frozen := newNode(ctx, t, h, serving(engine.QueueEvent)).start(kind)
	ticket := frozen.signal(thing("a"))
	zombie := frozen.expect(ticket)
	h.Advance(2 * never)
	heir := newNode(ctx, t, h, engine.Config{}).start(kind)
	successor := heir.expect(ticket)

	followUp := engine.Signal{Kind: "next", Key: "a"}
	zombie.Signal(followUp)
	require.ErrorIs(t, zombie.Commit(ctx, frozen.write("stale")), engine.ErrSuperseded)
	require.Equal(t, engine.Running, heir.status(ticket.KeyID).State)

	newer := heir.signal(thing("a"))
	successor.finish(nil)
	heir.end(heir.expect(newer), nil)
	require.True(t, frozen.end(zombie, nil).Superseded)

	require.Equal(t, newer.Generation, heir.status(ticket.KeyID).Completed, "completion went backwards")
	require.False(t, heir.written("stale"))
	require.Zero(t, heir.status(followUp.ID()))
}
