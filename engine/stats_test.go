package engine_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/internal/store"
	"github.com/wb-local/wb-local/internal/store/storetest"
)

func TestStatsCountsEachQueue(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s *store.Store) {
		ctx := t.Context()
		e := must(engine.New(s.Driver, engine.Config{MaxAttempts: 1}))
		started := make(chan struct{})
		e.Handle("done", func(context.Context, *engine.Run[store.Tx]) error { return nil })
		e.Handle("broken", func(context.Context, *engine.Run[store.Tx]) error { return errors.New("no") })
		e.Handle("slow", func(ctx context.Context, _ *engine.Run[store.Tx]) error {
			close(started)
			<-ctx.Done()
			return ctx.Err()
		})
		tickets := must(e.Signal(ctx,
			engine.Signal{Kind: "done", Key: "a"},
			engine.Signal{Kind: "broken", Key: "a", Queue: engine.QueueSweep},
			engine.Signal{Kind: "slow", Key: "a", Queue: engine.QueueInteractive},
			engine.Signal{Kind: "done", Key: "later", Queue: engine.QueueDrift, ScheduledAt: time.Now().Add(time.Hour)},
			engine.Signal{Kind: "x", Key: "unserved"},
		))
		require.NoError(t, e.Start(ctx))
		defer func() { require.NoError(t, e.Stop(ctx)) }()
		<-started
		require.NoError(t, e.Wait(ctx, tickets[0]))
		require.ErrorAs(t, e.Wait(ctx, tickets[1]), new(*engine.ParkedError))

		stats := must(e.Stats(ctx))
		require.Positive(t, stats[1].OldestDue)
		require.Equal(t, []engine.QueueStats{
			{Queue: engine.QueueInteractive, Running: 1},
			{Queue: engine.QueueEvent, Waiting: 1, OldestDue: stats[1].OldestDue},
			{Queue: engine.QueueBulk},
			{Queue: engine.QueueSweep, Parked: 1},
			{Queue: engine.QueueReconcile},
			{Queue: engine.QueueDrift, Waiting: 1},
			{Queue: engine.QueuePruner},
		}, stats)
	})
}

func TestStatsSeesPastABacklog(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s *store.Store) {
		e := must(engine.New(s.Driver, engine.Config{}))
		signals := []engine.Signal{{Kind: "a_urgent", Key: "k", Queue: engine.QueueInteractive}}
		for i := range 2500 {
			signals = append(signals, engine.Signal{Kind: "a", Key: fmt.Sprint(i), Queue: engine.QueueBulk})
		}
		must(e.Signal(t.Context(), signals...))

		stats := must(e.Stats(t.Context()))
		require.True(t, stats[2].Approximate)
		require.Equal(t, 2500, stats[2].Waiting)
		require.Equal(t, 1, stats[0].Waiting)
		require.Positive(t, stats[0].OldestDue)
	})
}
