package testsuite

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/riverqueue/river/rivertype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/engine"
)

func signalFollowsTransaction[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	producer := newNode(ctx, t, h, engine.Config{})
	var tickets []engine.Ticket
	signalThen := func(result error) error {
		return producer.db.Transact(ctx, func(ctx context.Context, tx Tx) (err error) {
			tickets, err = producer.SignalTx(ctx, tx, thing("a"))
			require.NoError(t, err)
			return result
		})
	}
	require.ErrorIs(t, signalThen(errHandler), errHandler)
	require.Empty(t, producer.list(), "a rolled-back signal left a key")
	require.Empty(t, producer.jobs(rivertype.JobStateAvailable), "a rolled-back signal left a job")

	require.NoError(t, signalThen(nil))
	committed := tickets[0]
	require.EqualValues(t, 1, committed.Generation)
	require.ErrorIs(t, signalThen(errHandler), errHandler)

	worker := newNode(ctx, t, h, engine.Config{}).start(kind)
	worker.expect(committed).finish(nil)
	producer.wait(committed)
}

func noSignalLostInStorm[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	const keys, producers, rounds = 4, 6, 30
	var source, mirror, running [keys]atomic.Int64
	var nodes []*node[Tx]
	for range 2 {
		n := newNode(ctx, t, h, engine.Config{})
		n.Handle(kind, func(ctx context.Context, run *engine.Run[Tx]) error {
			i := run.Key[0] - '0'
			assert.EqualValues(t, 1, running[i].Add(1), "two runs of key %d at once", i)
			read := source[i].Load()
			_, _, err := n.Get(ctx, run.KeyID) // long enough for a signal to arrive
			mirror[i].Store(read)
			running[i].Add(-1)
			return err
		})
		nodes = append(nodes, n.start())
	}
	var storm sync.WaitGroup
	for p := range producers {
		n := nodes[p%len(nodes)]
		storm.Go(func() {
			for round := range rounds {
				i := (p + round) % keys
				source[i].Add(1)
				s := thing(fmt.Sprint(i)).On(engine.Queues()[round%3])
				var err error
				if p%3 == 0 {
					err = n.db.Transact(ctx, func(ctx context.Context, tx Tx) error {
						_, err := n.SignalTx(ctx, tx, s)
						return err
					})
				} else {
					_, err = n.Signal(ctx, s)
				}
				assert.NoError(t, err)
			}
		})
	}
	storm.Wait()
	require.NoError(t, nodes[0].WaitIdle(ctx, kind))
	for i := range keys {
		require.Equal(t, source[i].Load(), mirror[i].Load(), "key %d missed its last change", i)
	}
}

func coalesces[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	n := newNode(ctx, t, h, engine.Config{})
	storm := func() (last engine.Ticket) {
		for range 10 {
			ticket := n.signal(thing("a"))
			require.Greater(t, ticket.Generation, last.Generation)
			last = ticket
		}
		return last
	}
	waiting := storm()
	require.Len(t, n.jobs(rivertype.JobStateAvailable), 1)
	first := n.start(kind).expect(waiting)

	during := storm()
	require.Empty(t, n.jobs(rivertype.JobStateAvailable))
	n.end(first, nil)
	n.end(n.expect(during), nil)
	require.Equal(t, engine.Idle, n.status(during.KeyID).State)

	twice := n.signalAll(thing("a"), thing("b"), thing("a"))
	require.Equal(t, during.Generation+1, twice[0].Generation)
	require.Equal(t, twice[0], twice[2])
}

func flagsStayUntilSuccess[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	n := newNode(ctx, t, h, engine.Config{})
	flagged := func(flags engine.Flags) { n.signal(engine.Signal{Kind: kind, Key: "a", Flags: flags}) }
	flagged(0)
	flagged(1)
	flagged(0)
	run := n.start(kind).next()
	require.EqualValues(t, 1, run.Flags)
	flagged(2)
	run.finish(errHandler)

	run = n.next()
	require.EqualValues(t, 1|2, run.Flags, "a failure must not use up a flag")
	flagged(2)
	run.finish(nil)

	run = n.next()
	require.EqualValues(t, 2, run.Flags, "a success clears only the flags that it saw")
	n.end(run, nil)
	flagged(0)
	require.Zero(t, n.next().Flags)
}

func refusesBadKeys[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	n := newNode(ctx, t, h, engine.Config{})
	for cause, bad := range map[string]engine.Signal{
		"empty":    thing(""),
		"NUL":      thing("a\x00b"),
		"UTF-8":    thing("a\xffb"),
		"1024":     thing(strings.Repeat("k", engine.MaxKeyBytes+1)),
		"no queue": thing("a").On("urgent"),
		"kind":     {Kind: "two words", Key: "a"},
	} {
		_, err := n.Signal(ctx, thing("good"), bad)
		require.ErrorIs(t, err, engine.ErrInvalid)
		require.ErrorContains(t, err, cause)

		require.NoError(t, n.db.Transact(ctx, func(ctx context.Context, tx Tx) error {
			_, err := n.SignalTx(ctx, tx, thing("good"), bad)
			require.ErrorIs(t, err, engine.ErrInvalid)
			return nil
		}))
		args, opts := bad.Job()
		_, err = n.river().Insert(ctx, args, opts)
		require.ErrorContains(t, err, cause)
	}
	_, err := n.Signal(ctx, things(engine.MaxBatch+1)...)
	require.ErrorIs(t, err, engine.ErrInvalid)
	require.Empty(t, n.list())

	n.start(kind)
	for _, odd := range []string{strings.Repeat("é", engine.MaxKeyBytes/2), `'"\{},<&>`, "line\nbreak\u2028", " ", "NULL", "007", "7", "A", "a"} {
		ticket := n.signal(thing(odd))
		require.EqualValues(t, 1, ticket.Generation, "%q was taken for another key", odd)
		n.end(n.expect(ticket), nil)
	}
}

func waitsInAnotherProcess[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	waiter := newNode(ctx, t, h, engine.Config{})
	worker := newNode(ctx, t, h, engine.Config{MaxAttempts: 1}).start(kind)
	first := waiter.signal(thing("a"))
	run := worker.expect(first)
	second := waiter.signal(thing("a"))

	verdict := make(chan error, 1)
	go func() { verdict <- waiter.Wait(ctx, second) }()
	run.finish(nil)
	waiter.wait(first)

	worker.expect(second).finish(errHandler)
	var parked *engine.ParkedError
	require.ErrorAs(t, receive(ctx, t, verdict, "Wait"), &parked, "an older generation's success must not end the wait")
	require.Equal(t, errHandler.Error(), parked.Status.Error)
	waiter.wait(first)

	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	require.ErrorIs(t, waiter.Wait(cancelled, waiter.signal(engine.Signal{Kind: "unhandled", Key: "a"})), context.Canceled)
}

func parkedKeyEndsALongWait[Tx any](ctx context.Context, t *testing.T, h Harness[Tx]) {
	n := newNode(ctx, t, h, engine.Config{MaxAttempts: 1}).start("broken")
	unserved := n.signalAll(things(500)...)
	broken := n.signal(engine.Signal{Kind: "broken", Key: "a"})
	n.expect(broken).finish(errHandler)
	var parked *engine.ParkedError
	require.ErrorAs(t, n.Wait(ctx, append(unserved, broken)...), &parked)
	require.Equal(t, broken.KeyID, parked.Status.KeyID)
}
