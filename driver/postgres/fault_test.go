package postgres_test

import (
	"context"
	"path"
	"slices"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/driver/postgres"
	"github.com/wb-local/wb-local/internal/faulttest"
	"github.com/wb-local/wb-local/internal/pgtest"
	"github.com/wb-local/wb-local/testsuite"
)

func TestFaultConformanceThroughPgBouncer(t *testing.T) {
	short := []string{"NoLostSignal", "Coalesces", "Fenced", "Waits", "OneOwner", "History"}
	testsuite.Run(t, func(t *testing.T) testsuite.Harness[pgx.Tx] {
		if promise := path.Base(path.Dir(t.Name())); !faulttest.Size(slices.Contains(short, promise), true) {
			t.Skip("in the long form only")
		}
		return &harness{url: pgtest.ThroughPgBouncer(t, pgtest.NewDatabase(t), 20)}
	})
}

func TestFaultMoreFirstOpensThanPgBouncerHasConnections(t *testing.T) {
	direct := pgtest.NewDatabase(t)
	url := pgtest.ThroughPgBouncer(t, direct, 2)
	var all sync.WaitGroup
	for range 6 {
		all.Go(func() {
			if d, err := postgres.Open(t.Context(), url, postgres.Config{}); assert.NoError(t, err) {
				assert.True(t, d.River().PollOnly)
				assert.NoError(t, d.Close())
			}
		})
	}
	all.Wait()
	require.False(t, open(t, direct).River().PollOnly)
}

func open(t *testing.T, url string) *postgres.Driver {
	t.Helper()
	d, err := postgres.Open(t.Context(), url, postgres.Config{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, d.Close()) })
	return d
}

// saveLane adds one to a lane's revision.
func saveLane(ctx context.Context, d *postgres.Driver) error {
	return d.Transact(ctx, func(ctx context.Context, tx pgx.Tx) error {
		if _, err := d.Writer(tx).LockLane(ctx, "lane"); err != nil {
			return err
		}
		return d.Writer(tx).SaveLane(ctx, "lane", 1, []byte("record"))
	})
}

func TestFaultACommitWithoutAnAnswerIsNeitherDeniedNorRepeated(t *testing.T) {
	proxy := pgtest.NewProxy(t, pgtest.NewDatabase(t))
	d := open(t, proxy.URL)
	proxy.CutAfterCommit(1)
	require.ErrorContains(t, saveLane(t.Context(), d), "it is not known whether the change was stored")
	require.NoError(t, saveLane(t.Context(), d))
	lane, err := d.Lane(t.Context(), "lane")
	require.NoError(t, err)
	require.EqualValues(t, 2, lane.Revision)
}

func TestFaultATransactionReplacesConnectionsThatEndedWhileIdle(t *testing.T) {
	url := pgtest.NewDatabase(t)
	admin, d := open(t, url), open(t, url+"&application_name=victim")
	_, err := admin.Pool().Exec(t.Context(), `
		SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'victim'`)
	require.NoError(t, err)
	require.NoError(t, saveLane(t.Context(), d))
}

func TestFaultASilentServerIsGivenUp(t *testing.T) {
	url := pgtest.NewDatabase(t)
	open(t, url) // migrates with full patience
	proxy := pgtest.NewProxy(t, url)
	d := open(t, proxy.URL+"&answer_timeout=3")
	require.ErrorContains(t, d.Transact(t.Context(), func(ctx context.Context, tx pgx.Tx) error {
		proxy.SetSilent(true)
		_, err := tx.Exec(ctx, `SELECT $1::int`, 1)
		proxy.SetSilent(false)
		return err
	}), "no answer came from Postgres for 3s")
	require.NoError(t, saveLane(t.Context(), d))

	_, err := postgres.Open(t.Context(), proxy.URL+"&answer_timeout=soon", postgres.Config{})
	require.ErrorContains(t, err, "whole number of seconds")
}
