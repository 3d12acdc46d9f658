package landing

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyALogInTheStateDirectoryIsRead(t *testing.T) {
	home, outside := t.TempDir(), filepath.Join(t.TempDir(), "other.log")
	own, key, link := filepath.Join(home, "a.log"), filepath.Join(home, "key"), filepath.Join(home, "link.log")
	for _, path := range []string{own, key, outside} {
		require.NoError(t, os.WriteFile(path, []byte("one\ntwo\n"), 0o600))
	}
	require.NoError(t, os.Symlink(outside, link))
	require.Equal(t, "two", LogTail(home, own, 1))
	for _, path := range []string{key, outside, link, ""} {
		require.Empty(t, LogTail(home, path, 1), path)
	}
}
