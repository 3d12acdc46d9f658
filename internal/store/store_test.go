package store_test

import (
	"context"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/driver"
	"github.com/wb-local/wb-local/internal/pgtest"
	"github.com/wb-local/wb-local/internal/store"
	"github.com/wb-local/wb-local/internal/store/storetest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func exec(t *testing.T, s *store.Store, statement string, args ...any) (changed int64) {
	t.Helper()
	require.NoError(t, s.Transact(t.Context(), func(ctx context.Context, tx store.Tx) (err error) {
		changed, err = tx.Exec(ctx, statement, args...)
		return err
	}))
	return changed
}

func TestTheSameSQLGivesTheSameRows(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s *store.Store) {
		exec(t, s, `CREATE TABLE wb.notes (id {{serial}}, name TEXT {{bytewise}}, body {{blob}}, at BIGINT)`)
		require.EqualValues(t, 2, exec(t, s,
			`INSERT INTO wb.notes (body, name, at) VALUES ($2, $1, {{now}}), ($2, 'wb.x', {{now}})`, "Z", []byte{0, 255}))

		rows, err := s.Query(t.Context(), `SELECT id, name, body, at FROM wb.notes ORDER BY name`)
		require.NoError(t, err)
		defer rows.Close()
		for i, wantName := range []string{"Z", "wb.x"} {
			var id, at int64
			var name string
			var body []byte
			require.True(t, rows.Next())
			require.NoError(t, rows.Scan(&id, &name, &body, &at))
			require.Equal(t, []any{int64(i + 1), wantName, []byte{0, 255}}, []any{id, name, body})
			require.WithinDuration(t, time.Now(), time.UnixMilli(at), 10*time.Minute)
		}
		require.False(t, rows.Next())
		require.NoError(t, rows.Err())

		require.ErrorIs(t, s.QueryRow(t.Context(), `SELECT id FROM wb.notes WHERE id = $1`, 3).Scan(new(int64)), store.ErrNoRows)
	})
}

func TestOurSQLTheDriverAndRiverShareOneTransaction(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s *store.Store) {
		exec(t, s, `CREATE TABLE wb.notes (id {{serial}}, name TEXT)`)
		keys := []driver.KeyID{{Kind: "note", Key: "a"}}
		river := s.River().Driver
		for stored, outcome := range []error{errors.New("roll back"), nil} {
			require.ErrorIs(t, s.Transact(t.Context(), func(ctx context.Context, tx store.Tx) error {
				tx = river.UnwrapTx(river.UnwrapExecutor(tx))
				_, err := tx.Exec(ctx, `INSERT INTO wb.notes (name) VALUES ('a')`)
				require.NoError(t, err)
				_, err = s.Writer(tx).LockKeys(ctx, keys, 1, driver.NoLimit)
				require.NoError(t, err)
				return outcome
			}), outcome)

			var notes int
			require.NoError(t, s.QueryRow(t.Context(), `SELECT count(*) FROM wb.notes`).Scan(&notes))
			require.Equal(t, stored, notes)
			rows, err := s.Keys(t.Context(), keys)
			require.NoError(t, err)
			require.Len(t, rows, stored)
		}
	})
}

func TestAnUnknownSchemeIsNotAFileName(t *testing.T) {
	_, err := store.Open(t.Context(), "postgress://127.0.0.1/wb")
	require.ErrorIs(t, err, store.ErrUnknownScheme)
}
