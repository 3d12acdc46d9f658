package sqlite_test

import (
	"context"
	"database/sql"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/driver/sqlite"
	"github.com/wb-local/wb-local/landinglane"
	"github.com/wb-local/wb-local/testsuite"
)

const addOne = `UPDATE counter SET n = n + 1`

func TestFaultAFullDiskStoresNoPartOfATransaction(t *testing.T) {
	d := openCounter(t, filepath.Join(t.TempDir(), "wb.db"))
	_, err := d.DB().ExecContext(t.Context(), `CREATE TABLE big (b blob); PRAGMA max_page_count = 200`)
	require.NoError(t, err)
	require.ErrorContains(t, d.Transact(t.Context(), func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, addOne)
		require.NoError(t, err)
		_, err = tx.ExecContext(ctx, `INSERT INTO big VALUES (zeroblob(2000000))`)
		require.ErrorContains(t, err, "free some space")
		_, _ = tx.ExecContext(ctx, addOne) // a careless caller goes on
		return nil
	}), "none of it was stored")
	require.Zero(t, count(t, d))

	_, err = d.DB().ExecContext(t.Context(), addOne)
	require.NoError(t, err)
	require.Equal(t, 1, count(t, d))
}

func TestFaultAnOutsidersLockStopsWritesOnly(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "wb.db")
	d := openCounter(t, path)
	outsider, err := sql.Open("sqlite", path+"?_txlock=immediate")
	require.NoError(t, err)
	defer outsider.Close()
	lock, err := outsider.BeginTx(t.Context(), nil)
	require.NoError(t, err)

	_, err = d.DB().ExecContext(t.Context(), addOne)
	require.ErrorContains(t, err, "end the other program's transaction")
	require.Zero(t, count(t, openCounter(t, path)))

	require.NoError(t, lock.Rollback())
	_, err = d.DB().ExecContext(t.Context(), addOne)
	require.NoError(t, err)
}

func TestFaultATruncatedFileIsRefused(t *testing.T) {
	for _, size := range []int64{0, 50, 4096, 10000} {
		path := filepath.Join(t.TempDir(), "wb.db")
		require.NoError(t, openCounter(t, path).Close())
		require.NoError(t, os.Truncate(path, size))
		_, err := sqlite.Open(t.Context(), path, withSteps(counter))
		require.ErrorContains(t, err, "move", "cut to %d bytes", size)
		require.NoError(t, os.Remove(path))
		openCounter(t, path)
	}
}

// To the store, a sleep past the lease is a step forwards.
func TestFaultClockStepsLeaveOneOwner(t *testing.T) {
	var clock testsuite.Clock
	d, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "wb.db"), sqlite.Config{ClockOffset: clock.Offset})
	require.NoError(t, err)
	defer d.Close()
	lanes, err := landinglane.New(d, landinglane.Config{})
	require.NoError(t, err)
	request := landinglane.AcquireRequest{Repository: "r", Target: "main"}
	first, err := lanes.Begin(t.Context(), request)
	require.NoError(t, err)

	clock.Advance(-time.Hour)
	_, err = lanes.Begin(t.Context(), request)
	require.ErrorAs(t, err, new(*landinglane.ConflictError))

	var second *landinglane.Operation
	for second == nil { // the owner may wake first, and renew
		clock.Advance(2 * time.Hour)
		if second, err = lanes.Begin(t.Context(), request); err != nil {
			require.ErrorAs(t, err, new(*landinglane.ConflictError))
		}
	}
	require.Greater(t, second.Token(), first.Token())

	clock.Advance(-clock.Offset()) // which must not revive the old lease
	require.ErrorIs(t, d.Transact(t.Context(), func(ctx context.Context, tx *sql.Tx) error {
		return lanes.VerifyTx(ctx, tx, "r", "main", first.Token())
	}), landinglane.ErrLost)
	<-first.Context().Done()
	require.ErrorIs(t, first.End(), landinglane.ErrLost)
	require.NoError(t, second.End())
}
