package home

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

func newUser(t *testing.T) string {
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	t.Setenv("XDG_STATE_HOME", "")
	return dir
}

func use(t *testing.T, asked Place, gitDir string) Place {
	place, err := Find(asked, gitDir)
	require.NoError(t, err)
	require.NoError(t, place.Create())
	if !place.remote() {
		require.NoError(t, os.WriteFile(place.DB, nil, 0o600))
	}
	require.NoError(t, place.Remember(gitDir))
	return place
}

func TestTheStateDirectoryIsPrivate(t *testing.T) {
	user := newUser(t)
	byDefault := use(t, Place{}, t.TempDir())
	require.Equal(t, filepath.Join(user, ".local/state/wb-local/wb-local.db"), byDefault.DB)
	for _, place := range []Place{byDefault, use(t, Place{Dir: t.TempDir()}, t.TempDir())} {
		info, err := os.Stat(place.Dir)
		require.NoError(t, err)
		require.Equal(t, os.FileMode(0o700), info.Mode().Perm())
	}
}

func TestAnotherHomeFindsTheSameStoreOrFails(t *testing.T) {
	clone := t.TempDir()
	firstUser := newUser(t)
	first := use(t, Place{}, clone)

	newUser(t)
	require.Equal(t, first, use(t, Place{}, clone))

	other, err := Find(Place{Dir: t.TempDir()}, clone)
	require.NoError(t, err)
	require.ErrorContains(t, other.Admit(clone), "two stores would mean two owners")

	link := filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(first.Dir, link))
	require.Equal(t, first, use(t, Place{Dir: link}, clone))

	require.NoError(t, os.RemoveAll(first.Dir))
	_, err = Find(Place{}, clone)
	require.ErrorContains(t, err, "cannot be found from here")
	t.Setenv("HOME", firstUser)
	require.Equal(t, first, use(t, Place{}, clone))
}

func TestAPostgresCloneNeverFallsBackToSQLite(t *testing.T) {
	clone := t.TempDir()
	newUser(t)
	use(t, Place{DB: "postgres://ann:secret@127.0.0.1/wb?password=secret"}, clone)
	record, err := os.ReadFile(memoryFile(clone))
	require.NoError(t, err)
	require.NotContains(t, string(record), "secret")

	_, err = Find(Place{}, clone)
	require.ErrorContains(t, err, "uses the store postgres://127.0.0.1:5432/wb; set WB_LOCAL_DB")
	use(t, Place{DB: "postgresql://bob:other@127.0.0.1:5432/wb?sslmode=require"}, clone)
	require.Error(t, Place{DB: "postgres://127.0.0.1/another"}.Admit(clone))
}

func TestOneOfManyFirstCommandsWins(t *testing.T) {
	clone := t.TempDir()
	var winners atomic.Int32
	var commands sync.WaitGroup
	for i := range 16 {
		commands.Go(func() {
			if (Place{Dir: "/state", DB: fmt.Sprint("/state/", i)}).Remember(clone) == nil {
				winners.Add(1)
			}
		})
	}
	commands.Wait()
	require.EqualValues(t, 1, winners.Load())
}

func TestAnUnreadableRecordIsNotTakenForNone(t *testing.T) {
	clone := t.TempDir()
	require.NoError(t, os.WriteFile(memoryFile(clone), []byte("{"), 0o600))
	_, err := Find(Place{}, clone)
	require.ErrorContains(t, err, "cannot be read")
}
