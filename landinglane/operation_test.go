package landinglane_test

import (
	"context"
	"database/sql"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/driver/sqlite"
	"github.com/wb-local/wb-local/landinglane"
)

// lateDriver calls beforeAnswer between each commit and its answer.
type lateDriver struct {
	*sqlite.Driver
	beforeAnswer func()
}

func (d lateDriver) Transact(ctx context.Context, fn func(context.Context, *sql.Tx) error) error {
	defer d.beforeAnswer()
	return d.Driver.Transact(ctx, fn)
}

func TestBeginCancelledAfterASlowGrantLeavesTheLaneFree(t *testing.T) {
	db, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "lanes.db"), sqlite.Config{})
	require.NoError(t, err)
	defer db.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	lanes, err := landinglane.New(lateDriver{db, sync.OnceFunc(func() {
		time.Sleep(lease / 2)
		cancel()
	})}, landinglane.Config{Lease: lease})
	require.NoError(t, err)

	if op, err := lanes.Begin(ctx, landinglane.AcquireRequest{Repository: "r", Target: "main"}); err == nil {
		require.Error(t, op.Err())
		_ = op.End() // on a slow machine, it reports the lease as lost
	}
	history, err := lanes.History(t.Context(), "r", "main", 1)
	require.NoError(t, err)
	require.Equal(t, landinglane.Released, history[0].Action)
}
