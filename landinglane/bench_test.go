package landinglane_test

import (
	"context"
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/wb-local/wb-local/internal/store"
	"github.com/wb-local/wb-local/internal/store/storetest"
	"github.com/wb-local/wb-local/landinglane"
)

var size = flag.Int("size", 20, "how many lanes, past claims and waiters the benchmarks have")

func request(target string) landinglane.AcquireRequest {
	return landinglane.AcquireRequest{Repository: "r", Target: target, Self: landinglane.Owner{WBSessionID: "s"}}
}

func errorOf[T any](_ T, err error) error { return err }

func BenchmarkCalls(b *testing.B) {
	storetest.Bench(b, func(b *testing.B, s *store.Store) {
		ctx := b.Context()
		lanes, err := landinglane.New(s.Driver, landinglane.Config{})
		require.NoError(b, err)
		claimAndRelease := func(target string) error {
			if _, err := lanes.Acquire(ctx, request(target)); err != nil {
				return err
			}
			return errorOf(lanes.Release(ctx, "r", target, "s"))
		}
		for i := range *size {
			require.NoError(b, claimAndRelease(fmt.Sprint(i)))
			require.NoError(b, claimAndRelease("free"))
		}
		held, err := lanes.Acquire(ctx, request("held"))
		require.NoError(b, err)

		measure := func(name string, call func() error) {
			b.Run(name, func(b *testing.B) {
				for b.Loop() {
					require.NoError(b, call())
				}
			})
		}
		measure("History", func() error { return errorOf(lanes.History(ctx, "r", "free", 0)) })
		measure("List", func() error { return errorOf(lanes.List(ctx)) })
		measure("Read", func() error { return errorOf(lanes.Read(ctx, "r", "held")) })
		measure("Heartbeat", func() error { return errorOf(lanes.Heartbeat(ctx, "r", "held", "s")) })
		measure("VerifyTx", func() error {
			return s.Transact(ctx, func(ctx context.Context, tx store.Tx) error {
				return lanes.VerifyTx(ctx, tx, "r", "held", held.Token)
			})
		})
		measure("Acquire+Release", func() error { return claimAndRelease("free") })
		measure("Begin+End", func() error {
			op, err := lanes.Begin(ctx, request("free"))
			if err != nil {
				return err
			}
			return op.End()
		})
	})
}

// BenchmarkLine times a full line of waiters from the holder's end to the last one's.
func BenchmarkLine(b *testing.B) {
	storetest.Bench(b, func(b *testing.B, s *store.Store) {
		lanes, err := landinglane.New(s.Driver, landinglane.Config{})
		require.NoError(b, err)
		for b.Loop() {
			b.StopTimer()
			holder, err := lanes.Begin(b.Context(), request("main"))
			require.NoError(b, err)
			line, ctx := errgroup.WithContext(b.Context())
			for range *size {
				joined, inLine := context.WithCancel(ctx)
				req := request("main")
				req.Wait, req.OnWait = landinglane.Forever, func(*landinglane.ConflictError) { inLine() }
				line.Go(func() error {
					op, err := lanes.Begin(ctx, req)
					if err != nil {
						return err
					}
					return op.End()
				})
				<-joined.Done()
			}
			b.StartTimer()
			require.NoError(b, holder.End())
			require.NoError(b, line.Wait())
		}
		b.ReportMetric(float64(b.Elapsed())/float64(time.Millisecond)/float64(b.N**size), "ms/handover")
	})
}
