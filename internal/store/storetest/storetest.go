// Package storetest runs a test on both kinds of store. The package's TestMain
// must call pgtest.Main.
package storetest

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/internal/pgtest"
	"github.com/wb-local/wb-local/internal/store"
)

// EachLocation runs test in two parallel subtests, with the location of a new
// SQLite file and of a new Postgres database.
func EachLocation(t *testing.T, test func(t *testing.T, location string)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) {
		t.Parallel()
		test(t, filepath.Join(t.TempDir(), "wb-local.db"))
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		test(t, pgtest.NewDatabase(t))
	})
}

// Each is EachLocation with the store open.
func Each(t *testing.T, test func(t *testing.T, s *store.Store)) {
	t.Helper()
	EachLocation(t, func(t *testing.T, location string) { test(t, Open(t, location)) })
}

// Open opens a store until t ends.
func Open(t testing.TB, location string) *store.Store {
	t.Helper()
	s, err := store.Open(t.Context(), location)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

// Bench runs bench on a new store of each kind, one after the other.
func Bench(b *testing.B, bench func(b *testing.B, s *store.Store)) {
	b.Helper()
	b.Run("sqlite", func(b *testing.B) { bench(b, Open(b, filepath.Join(b.TempDir(), "wb-local.db"))) })
	b.Run("postgres", func(b *testing.B) { bench(b, Open(b, pgtest.NewDatabase(b))) })
}
