package testsuite

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/engine"
)

// once fails a transaction that is run again, since a driver may hide a
// deadlock by retrying.
func once[Tx any](fn func(context.Context, Tx) error) func(context.Context, Tx) error {
	var ran atomic.Bool
	return func(ctx context.Context, tx Tx) error {
		if ran.Swap(true) {
			return errors.New("the transaction deadlocked")
		}
		return fn(ctx, tx)
	}
}

func overlappingBatches[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	nodes := []*node[Tx]{newNode(ctx, t, h, engine.Config{}), newNode(ctx, t, h, engine.Config{})}
	race := func(signals []engine.Signal, use func(*node[Tx], Tx, []engine.Signal) error) {
		var both sync.WaitGroup
		for _, n := range nodes {
			signals = slices.Clone(signals)
			slices.Reverse(signals)
			batch := signals
			both.Go(func() {
				assert.NoError(t, n.db.Transact(ctx, once(func(_ context.Context, tx Tx) error { return use(n, tx, batch) })))
			})
		}
		both.Wait()
	}
	race(things(engine.MaxBatch), func(n *node[Tx], tx Tx, batch []engine.Signal) error {
		return n.Lock(ctx, tx, keysOf(batch)...)
	})
	mixed := append(things(50), thing("Z"), thing("a"), thing("é"), thing("_"))
	for range 3 {
		race(mixed, func(n *node[Tx], tx Tx, batch []engine.Signal) error {
			_, err := n.SignalTx(ctx, tx, batch...)
			return err
		})
	}
	require.EqualValues(t, 6, nodes[0].status(thing("é").ID()).Generation)
	require.Len(t, nodes[0].list(engine.Waiting), len(mixed))
}

func crossedFollowUps[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	n := newNode(ctx, t, h, engine.Config{}).start(kind)
	n.signalAll(thing("a"), thing("b"))
	for range 10 {
		var both sync.WaitGroup
		for _, run := range []*call[Tx]{n.next(), n.next()} {
			both.Go(func() {
				run.Signal(thing("b"), thing("a"))
				assert.NoError(t, run.Commit(ctx, once(func(context.Context, Tx) error { return nil })))
				run.finish(nil)
			})
		}
		both.Wait()
	}
}

func openTransaction[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	holder, n := newNode(ctx, t, h, engine.Config{}), newNode(ctx, t, h, serving(engine.QueueEvent))
	held, unborn := n.signal(thing("held")), thing("unborn").ID()
	tryLock := func(id engine.KeyID) error {
		return n.db.Transact(ctx, func(ctx context.Context, tx Tx) error { return n.TryLock(ctx, tx, thing("free").ID(), id) })
	}
	var open atomic.Bool
	blocked := make(chan error, 1)
	require.NoError(t, holder.db.Transact(ctx, func(ctx context.Context, tx Tx) error {
		require.NoError(t, holder.Lock(ctx, tx, held.KeyID, unborn))
		open.Store(true)
		defer open.Store(false)
		go func() {
			_, err := n.Signal(ctx, thing("held"))
			assert.False(t, open.Load(), "a locked key was signalled")
			blocked <- err
		}()
		if !h.ConcurrentWriters() {
			brief, cancel := context.WithTimeout(ctx, hung/200)
			defer cancel()
			require.Error(t, n.db.Transact(brief, n.write("out of turn")))
			return nil
		}
		require.ErrorIs(t, tryLock(held.KeyID), engine.ErrRefreshGenerationContention)
		require.ErrorIs(t, tryLock(unborn), engine.ErrRefreshGenerationContention)
		// The locked key is ahead in the queue, and there is one worker.
		other := n.start(kind).signal(thing("other"))
		n.expect(other).finish(nil)
		n.wait(other)
		return nil
	}))
	require.NoError(t, receive(ctx, t, blocked, "the blocked signal"))
	require.NoError(t, tryLock(unborn))
	require.Zero(t, n.status(unborn), "a lock is no signal")
	if !h.ConcurrentWriters() {
		n.start(kind)
	}
	require.Equal(t, held.KeyID, n.next().KeyID)
}

// Signals that wait for one key must not use up the connections that other keys,
// and the lease, need.
func crowdAtLockedKey[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	const crowd = 40
	holder, n := newNode(ctx, t, h, engine.Config{}), newNode(ctx, t, h, engine.Config{})
	var blocked sync.WaitGroup
	defer blocked.Wait()
	require.NoError(t, holder.db.Transact(ctx, func(ctx context.Context, tx Tx) error {
		require.NoError(t, holder.Lock(ctx, tx, thing("held").ID()))
		for range crowd {
			blocked.Go(func() {
				_, err := n.Signal(n.ctx, thing("held"))
				assert.NoError(t, err)
			})
			if h.ConcurrentWriters() {
				n.signal(thing("other"))
			}
		}
		return nil
	}))
	blocked.Wait()
	require.Equal(t, engine.Waiting, n.status(thing("held").ID()).State)
}
