package postgres_test

import (
	"context"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/driver"
	"github.com/wb-local/wb-local/driver/postgres"
	"github.com/wb-local/wb-local/engine"
	"github.com/wb-local/wb-local/internal/pgtest"
)

func TestManyFirstOpensMigrateOnceIntoOurSchema(t *testing.T) {
	url := pgtest.NewDatabase(t)
	config := postgres.Config{Schema: "ours", Migrations: []driver.Migrations{{Name: "app", Steps: []string{`CREATE TABLE ours.app ()`}}}}
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			if d, err := postgres.Open(t.Context(), url, config); assert.NoError(t, err) {
				assert.NoError(t, d.Close())
			}
		})
	}
	all.Wait()

	d, err := postgres.Open(t.Context(), url, config)
	require.NoError(t, err)
	defer d.Close()
	var strays int
	require.NoError(t, d.Pool().QueryRow(t.Context(), `SELECT count(*) FROM pg_tables WHERE schemaname = 'public'`).Scan(&strays))
	require.Zero(t, strays)

	config.Migrations[0].Steps = nil
	_, err = postgres.Open(t.Context(), url, config)
	require.ErrorIs(t, err, driver.ErrNewerDatabase)
}

func TestErrorsHoldNoPassword(t *testing.T) {
	for _, url := range []string{"postgres://u:hunter2@127.0.0.1:1/db", "postgres://u:hunter2%zz@127.0.0.1:1/db"} {
		_, err := postgres.Open(t.Context(), url, postgres.Config{})
		require.Error(t, err)
		require.NotContains(t, err.Error(), "hunter2")
		require.NotContains(t, err.Error(), "\n")
	}
}

func TestTryLockLeavesTheCallersLockTimeoutAlone(t *testing.T) {
	d, err := postgres.Open(t.Context(), pgtest.NewDatabase(t), postgres.Config{})
	require.NoError(t, err)
	defer d.Close()
	e, err := engine.New(d, engine.Config{})
	require.NoError(t, err)
	var timeout string
	require.NoError(t, d.Transact(t.Context(), func(ctx context.Context, tx pgx.Tx) error {
		_, err := tx.Exec(ctx, `SET LOCAL lock_timeout = '7s'`)
		require.NoError(t, err)
		require.NoError(t, e.TryLock(ctx, tx, engine.KeyID{Kind: "k", Key: "a"}))
		return tx.QueryRow(ctx, `SHOW lock_timeout`).Scan(&timeout)
	}))
	require.Equal(t, "7s", timeout)
}
