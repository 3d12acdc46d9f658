package engine_test

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivertype"
	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/internal/faulttest"
	"github.com/wb-local/wb-local/internal/store"
	"github.com/wb-local/wb-local/internal/store/storetest"
)

func TestFaultGrowthIsBoundedWithoutADaemon(t *testing.T) {
	t.Parallel()
	storetest.EachLocation(t, func(t *testing.T, location string) {
		const signalsPerKey = 4
		s, config := storetest.Open(t, location), faulttest.Size(engine.Config{KeptJobs: 50}, engine.Config{})
		rounds, keys := faulttest.Size(4, 100), faulttest.Size(40, 2500)
		for round := 1; round <= rounds; round++ {
			for range signalsPerKey {
				signalThings(t, s, keys)
			}
			workUntilIdle(t, s, config, "thing")
			require.LessOrEqual(t, countJobs(t, s), cmp.Or(config.KeptJobs, 10_000))
			if file, err := os.Stat(location); err == nil && round%25 == 0 {
				t.Logf("after %d rounds the file has %d kB", round, file.Size()/1000)
			}
		}
		require.Equal(t, keys, countRows(t, s, "wb.keys WHERE kind = 'thing'"))
		require.LessOrEqual(t, countRows(t, s, "wb.keys"), keys+1, "one more row is repair's cursor")
		require.LessOrEqual(t, countRows(t, s, "wb.workers"), 1)
		t.Logf("%d signals and %d workers left %d jobs and %d keys", rounds*keys*signalsPerKey, rounds, countJobs(t, s), keys)
	})
}

func TestFaultAWorkerThatStopsAtOnceStillPrunes(t *testing.T) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, s *store.Store) {
		signalThings(t, s, 50)
		workUntilIdle(t, s, engine.Config{}, "thing")
		require.Equal(t, 50, countJobs(t, s))

		tomorrow := func() time.Time { return time.Now().Add(24 * time.Hour) }
		workUntilIdle(t, s, engine.Config{Retention: time.Microsecond, Now: tomorrow}, "other")
		require.Zero(t, countJobs(t, s))
		require.Zero(t, countRows(t, s, "wb.keys"))
	})
}

type invoice struct{}

func (invoice) Kind() string { return "invoice" }

func TestFaultKeptJobsSparesTheApplicationsJobs(t *testing.T) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, s *store.Store) {
		e, err := engine.New(s.Driver, engine.Config{KeptJobs: 1})
		require.NoError(t, err)
		client, err := e.River()
		require.NoError(t, err)
		for range 3 {
			inserted, err := client.Insert(t.Context(), invoice{}, &river.InsertOpts{MaxAttempts: 1})
			require.NoError(t, err)
			require.NoError(t, errorOf(client.JobCancel(t.Context(), inserted.Job.ID)))
		}
		require.NoError(t, errorOf(e.Prune(t.Context())))
		require.Equal(t, 3, countJobs(t, s))
	})
}

func signalThings(t *testing.T, s *store.Store, keys int) {
	e, err := engine.New(s.Driver, engine.Config{})
	require.NoError(t, err)
	signals := make([]engine.Signal, keys)
	for i := range signals {
		signals[i] = engine.Signal{Kind: "thing", Key: fmt.Sprint(i)}
	}
	require.NoError(t, errorOf(e.Signal(t.Context(), signals...)))
}

// workUntilIdle makes the calls of `wb-local work --until-idle`.
func workUntilIdle(t *testing.T, s *store.Store, config engine.Config, kind engine.Kind) {
	e, err := engine.New(s.Driver, config)
	require.NoError(t, err)
	e.Handle(kind, func(context.Context, *engine.Run[store.Tx]) error { return nil })
	require.NoError(t, e.Start(t.Context()))
	require.NoError(t, cmp.Or(e.WaitIdle(t.Context(), kind), e.Stop(t.Context())))
}

func countJobs(t *testing.T, s *store.Store) (total int) {
	for _, state := range rivertype.JobStates() {
		n, err := s.River().Driver.GetExecutor().JobCountByState(t.Context(), &riverdriver.JobCountByStateParams{State: state, Schema: s.River().Schema})
		require.NoError(t, err)
		total += n
	}
	return total
}

func countRows(t *testing.T, s *store.Store, table string) (n int) {
	require.NoError(t, s.QueryRow(t.Context(), `SELECT count(*) FROM `+table).Scan(&n))
	return n
}
