package engine_test

import (
	"context"
	"flag"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/internal/store"
	"github.com/wb-local/wb-local/internal/store/storetest"
)

var size = flag.Int("size", 100, "how many keys a benchmark's large batch has")

func errorOf[T any](_ T, err error) error { return err }

func BenchmarkCalls(b *testing.B) {
	storetest.Bench(b, func(b *testing.B, s *store.Store) {
		ctx := b.Context()
		e, err := engine.New(s.Driver, engine.Config{})
		require.NoError(b, err)
		measure := func(name string, call func() error) {
			b.Run(name, func(b *testing.B) {
				for b.Loop() {
					require.NoError(b, call())
				}
			})
		}
		inTx := func(fn func(context.Context, store.Tx) error) func() error {
			return func() error { return s.Transact(ctx, fn) }
		}
		signals, ids := make([]engine.Signal, *size), make([]engine.KeyID, *size)
		for i := range signals {
			signals[i] = engine.Signal{Kind: "page", Key: fmt.Sprint(i)}
			ids[i] = signals[i].ID()
		}
		require.NoError(b, errorOf(e.Signal(ctx, signals...)))
		for _, n := range []int{1, *size} {
			of := fmt.Sprint("/", n)
			measure("Signal"+of, func() error { return errorOf(e.Signal(ctx, signals[:n]...)) })
			measure("SignalTx"+of, inTx(func(ctx context.Context, tx store.Tx) error { return errorOf(e.SignalTx(ctx, tx, signals[:n]...)) }))
			measure("Lock"+of, inTx(func(ctx context.Context, tx store.Tx) error { return e.Lock(ctx, tx, ids[:n]...) }))
			measure("TryLock"+of, inTx(func(ctx context.Context, tx store.Tx) error { return e.TryLock(ctx, tx, ids[:n]...) }))
			measure("Retry"+of, func() error { return errorOf(e.Retry(ctx, ids[:n]...)) })
			served := make([]engine.Ticket, n)
			for i := range served {
				served[i].KeyID = ids[i]
			}
			measure("Wait"+of, func() error { return e.Wait(ctx, served...) })
		}
		measure("Get", func() error { _, _, err := e.Get(ctx, ids[0]); return err })
		measure("WaitIdle", func() error { return e.WaitIdle(ctx, "other") })
		measure("List", func() error {
			for _, err := range e.List(ctx, "") {
				if err != nil {
					return err
				}
			}
			return nil
		})
		measure("Repair", func() error { return errorOf(e.Repair(ctx, engine.RepairOptions{})) })
		measure("Prune", func() error { return errorOf(e.Prune(ctx)) })
		measure("Start+Stop", func() error {
			w, err := engine.New(s.Driver, engine.Config{})
			if err != nil {
				return err
			}
			w.Handle("other", func(context.Context, *engine.Run[store.Tx]) error { return nil })
			if err := w.Start(ctx); err != nil {
				return err
			}
			return w.Stop(ctx)
		})
	})
}
