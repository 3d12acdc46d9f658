package sqlite_test

import (
	"context"
	"database/sql"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/driver"
	"github.com/wb-local/wb-local/driver/sqlite"
)

func withSteps(steps ...string) sqlite.Config {
	return sqlite.Config{Migrations: []driver.Migrations{{Name: "app", Steps: steps}}}
}

const counter = `CREATE TABLE counter (n integer); INSERT INTO counter VALUES (0)`

func openCounter(t *testing.T, path string) *sqlite.Driver {
	t.Helper()
	d, err := sqlite.Open(t.Context(), path, withSteps(counter))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, d.Close()) })
	return d
}

func count(t *testing.T, d *sqlite.Driver) (n int) {
	t.Helper()
	require.NoError(t, d.DB().QueryRowContext(t.Context(), `SELECT sum(n) FROM counter`).Scan(&n))
	return n
}

func TestManyFirstOpensAndWritersAllSucceed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "what? #1 at 100%.db")
	var all sync.WaitGroup
	for range 16 {
		all.Go(func() {
			d, err := sqlite.Open(t.Context(), path, withSteps(counter))
			if !assert.NoError(t, err) {
				return
			}
			defer d.Close()
			for range 10 {
				_, err = d.DB().ExecContext(t.Context(), `UPDATE counter SET n = n + 1`)
				assert.NoError(t, err)
			}
		})
	}
	all.Wait()
	require.FileExists(t, path)
	require.Equal(t, 160, count(t, openCounter(t, path)))
}

func TestWhatCannotBeOpenedIsLeftUntouched(t *testing.T) {
	newer := filepath.Join(t.TempDir(), "wb.db")
	d, err := sqlite.Open(t.Context(), newer, withSteps(counter, `DROP TABLE counter`))
	require.NoError(t, err)
	require.NoError(t, d.Close())
	notes := filepath.Join(t.TempDir(), "notes.txt")
	require.NoError(t, os.WriteFile(notes, []byte("These are my notes, and they are no database at all."), 0o600))

	for path, cause := range map[string]string{newer: driver.ErrNewerDatabase.Error(), notes: "not a database"} {
		before, _ := os.ReadFile(path)
		siblings, _ := filepath.Glob(path + "*")
		_, err := sqlite.Open(t.Context(), path, withSteps(counter))
		require.ErrorContains(t, err, cause)
		after, _ := os.ReadFile(path)
		require.Equal(t, before, after)
		siblingsAfter, _ := filepath.Glob(path + "*")
		require.Equal(t, siblings, siblingsAfter)
	}
}

func TestNewFilesArePrivate(t *testing.T) {
	dir := t.TempDir()
	openCounter(t, filepath.Join(dir, "wb.db"))
	files, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, files, 5, "the database, its log and index, and two locks")
	for _, file := range files {
		info, err := file.Info()
		require.NoError(t, err)
		require.EqualValues(t, 0o600, info.Mode().Perm(), file.Name())
	}
}

func TestCommitsAreSynced(t *testing.T) {
	d := openCounter(t, filepath.Join(t.TempDir(), "wb.db"))
	for pragma, want := range map[string]string{"journal_mode": "wal", "synchronous": "2", "fullfsync": "1"} {
		var got string
		require.NoError(t, d.DB().QueryRowContext(t.Context(), `PRAGMA `+pragma).Scan(&got))
		require.Equal(t, want, got, pragma)
	}
}

func TestReadsDoNotWaitForAWriterAndCannotWrite(t *testing.T) {
	d := openCounter(t, filepath.Join(t.TempDir(), "wb.db"))
	require.NoError(t, d.Transact(t.Context(), func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `UPDATE counter SET n = 1`)
		require.Zero(t, count(t, d))
		return err
	}))
	tx, err := d.DB().BeginTx(t.Context(), &sql.TxOptions{ReadOnly: true})
	require.NoError(t, err)
	_, err = tx.ExecContext(t.Context(), `UPDATE counter SET n = 2`)
	require.ErrorContains(t, err, "readonly")
	require.NoError(t, tx.Rollback())

	_, err = d.DB().ExecContext(t.Context(), `/* by hand */ begin`)
	require.ErrorContains(t, err, "BeginTx")
}

func TestAnAbandonedWaitPassesTheGateOn(t *testing.T) {
	path := filepath.Join(t.TempDir(), "wb.db")
	holder, waiter := openCounter(t, path), openCounter(t, path)
	ctx, cancel := context.WithCancel(t.Context())
	require.ErrorIs(t, holder.Transact(ctx, func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `UPDATE counter SET n = 100`)
		require.NoError(t, err)
		brief, stop := context.WithTimeout(ctx, 20*time.Millisecond)
		defer stop()
		_, err = waiter.DB().ExecContext(brief, `UPDATE counter SET n = 200`)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		cancel()
		return nil
	}), context.Canceled)

	for _, d := range []*sqlite.Driver{holder, waiter} {
		_, err := d.DB().ExecContext(t.Context(), `UPDATE counter SET n = n + 1`)
		require.NoError(t, err)
	}
	require.Equal(t, 2, count(t, holder))
}

func TestAStatementCanRunWhileItsRowsAreOpen(t *testing.T) {
	d := openCounter(t, filepath.Join(t.TempDir(), "wb.db"))
	const query = `SELECT ?1 UNION ALL SELECT ?1 + 1`
	require.NoError(t, d.Transact(t.Context(), func(ctx context.Context, tx *sql.Tx) error {
		rows, err := tx.QueryContext(ctx, query, 1)
		require.NoError(t, err)
		defer rows.Close()
		var got []int
		for rows.Next() {
			var outer, inner int
			require.NoError(t, rows.Scan(&outer))
			require.NoError(t, tx.QueryRowContext(ctx, query, 10*outer).Scan(&inner))
			got = append(got, outer, inner)
		}
		require.Equal(t, []int{1, 10, 2, 20}, got)
		return rows.Err()
	}))
}
